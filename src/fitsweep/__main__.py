from fitsweep.cli.main import start

start()
