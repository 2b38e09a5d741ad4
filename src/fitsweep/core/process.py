"""Process setup for a command, and conversion of exceptions to messages and exit codes."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fitsweep.core.errors import InputError

_EXIT_ERROR, _EXIT_SIGINT, _EXIT_SIGPIPE = 2, 130, 141
_INTERRUPT_MESSAGE = "Interrupted. No partially written file was kept."


@contextmanager
def configure_process() -> Iterator[None]:
    """Set up signals, BLAS threads and encoding. Wraps a whole command, including its imports."""
    is_interrupted = False

    def handle_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    def handle_unraisable(event: "sys.UnraisableHookArgs") -> None:
        # Python would print and then ignore a KeyboardInterrupt that is raised in a callback.
        if is_interrupted:
            _print_error(_INTERRUPT_MESSAGE)
            os._exit(_EXIT_SIGINT)
        sys.__unraisablehook__(event)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle_interrupt)
        sys.unraisablehook = handle_unraisable
    # The matrices are too small for BLAS threads, which would only compete with the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection during imports would take a sixth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Column names may hold characters that the locale's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    with exit_on_error():
        try:
            yield
        except Exception as error:
            # A library that is interrupted during import may raise another exception instead.
            if is_interrupted:
                raise KeyboardInterrupt from error
            raise


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with a one-line message, not a traceback, on any error that the user can correct."""
    try:
        from concurrent.futures import BrokenExecutor  # a slow import, which Ctrl-C may interrupt

        yield
    except KeyboardInterrupt:
        _exit_with_message(_INTERRUPT_MESSAGE, _EXIT_SIGINT)
    except InputError as error:
        _exit_with_message(str(error))
    except BrokenPipeError:
        # A reader such as `head` closed the pipe. Flushing stdout at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_EXIT_SIGPIPE)
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        _exit_with_message(f"{location}{error.strerror or error}. Fix that and rerun the command.")
    except MemoryError:
        _exit_with_message("Out of memory. Use fewer seeds, cells or rows, or a larger machine.")
    except BrokenExecutor:
        _exit_with_message("A worker was killed, possibly out of memory. Retry with workers=1.")


def _exit_with_message(message: str, exit_code: int = _EXIT_ERROR) -> None:
    _print_error(message)
    sys.exit(exit_code)


def _print_error(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr, flush=True)
