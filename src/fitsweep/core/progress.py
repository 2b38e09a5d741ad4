"""Progress reports on stderr. A run shorter than `_INITIAL_DELAY` prints nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

# In seconds.
_INITIAL_DELAY, _TERMINAL_INTERVAL, _LOG_INTERVAL = 2.0, 0.2, 10.0


@contextmanager
def report_fraction_done(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction of the work, from 0 to 1.

    Parameters
    ----------
    label : str
        The prefix of each progress line.
    """
    is_terminal = sys.stderr.isatty()
    next_report_time, line_width = time.monotonic() + _INITIAL_DELAY, 0
    first_update: tuple[float, float] | None = None

    def update_progress(fraction: float) -> None:
        nonlocal next_report_time, line_width, first_update
        now = time.monotonic()
        # The rate is measured from the first update, which excludes the workers' start-up.
        start_time, start_fraction = first_update = first_update or (now, fraction)
        if now >= next_report_time and 0 < fraction < 1:
            line = f"{label}: {int(100 * fraction)}%"
            if now - start_time >= 1 and fraction > start_fraction:
                remaining = (now - start_time) * (1 - fraction) / (fraction - start_fraction)
                line += f", {timedelta(seconds=round(remaining))} left"
            line = line.ljust(line_width)
            print(line, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            next_report_time = now + (_TERMINAL_INTERVAL if is_terminal else _LOG_INTERVAL)
            line_width = len(line)

    try:
        yield update_progress
    finally:
        if is_terminal and line_width:
            print(" " * line_width, end="\r", file=sys.stderr, flush=True)


@contextmanager
def report_progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes each increment of completed work.

    Parameters
    ----------
    label : str
        The prefix of each progress line.
    total : float
        The sum of all increments.
    """
    completed = 0.0

    def add_progress(increment: float) -> None:
        nonlocal completed
        completed += increment
        update_progress(completed / total)

    with report_fraction_done(label) as update_progress:
        yield add_progress
