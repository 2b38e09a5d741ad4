"""python client.py ADDRESS SCRIPT [ARGUMENT...]: run a script in a fork of the server."""

import marshal
import os
import socket
import sys

if __name__ == "__main__":
    _, address, *arguments = sys.argv
    if not arguments or arguments[0].startswith("-"):  # options need a new interpreter
        os.execv(sys.executable, [sys.executable, *arguments])
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        connection.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        connection.shutdown(socket.SHUT_WR)
        sys.exit(connection.recv(1)[0])
