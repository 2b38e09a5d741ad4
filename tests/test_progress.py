from types import SimpleNamespace

from fitsweep.core import progress


def capture_progress(monkeypatch, capsys, seconds_per_step):
    clock = (seconds_per_step * step for step in range(99))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.report_progress("Seeds", 1000) as advance:
        for _ in range(10):
            advance(100)
    return capsys.readouterr().err.splitlines()


def test_long_run_reports_remaining_time_periodically(monkeypatch, capsys):
    assert capture_progress(monkeypatch, capsys, 2) == ["Seeds: 10%", "Seeds: 60%, 0:00:08 left"]


def test_short_run_prints_nothing(monkeypatch, capsys):
    assert capture_progress(monkeypatch, capsys, 0.1) == []
