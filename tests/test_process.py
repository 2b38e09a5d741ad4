"""SIGINT at any point of start-up exits with a message and no traceback."""

import pytest
from projects import run_shell

INTERRUPTED_ON_IMPORT = """
import os, signal, sys, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)

def send_sigint(*_):
    signal.raise_signal(signal.SIGINT)

def interrupt_library():
    try:
        send_sigint()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

def interrupt_callback():
    reference = weakref.ref(lambda: 0, send_sigint)

sys.addaudithook(lambda event, args: event == "import" and args[0] == "{module}" and {trigger}())
from fitsweep.cli.main import start
start()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "trigger"),
    [
        ("click", "send_sigint"),
        ("numpy", "send_sigint"),
        ("numpy", "interrupt_library"),
        ("numpy", "interrupt_callback"),
    ],
)
def test_interrupt_during_startup_prints_one_line(tmp_path, module, trigger):
    (tmp_path / "main.py").write_text(INTERRUPTED_ON_IMPORT.format(module=module, trigger=trigger))
    output = run_shell("python main.py run sine_ridge", tmp_path, status=130)
    assert output == "Error: Interrupted. No partially written file was kept.\n"
