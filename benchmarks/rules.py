"""Stored schedules with a rule or a business calendar, beside those with a cron expression."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks import ours
from benchmarks.trial import Bench, Figures, Trial
from pgsched import SyncClient

KINDS = ("cron", "rule", "calendar")
_SEEDS = 1000
_COPY_SCHEDULES = """
insert into pgsched._schedules (
    job, key, timing, checkpoint, next_due_at, following_at, wake_at, calendars)
select job, key || '-' || n, timing, checkpoint, next_due_at, following_at, wake_at, calendars
from pgsched._schedules, generate_series(2, %s::integer) n where key is not null
"""
_UNVISITED = "select count(*) from pgsched._schedules where key is not null and wake_at <= now()"


def among_stored(bench: Bench, kind: str, total: int, due: int) -> Figures:
    """All the schedules are of one kind. Each rule began on a day of its own, years ago."""
    template, due = _filled(bench, kind, total - due), bench.sized(due)
    with bench.trial(template) as trial:
        _start(trial, *ours.TUNED)
        instant = trial.instant(4 + due / 500)
        _store(trial, _schedules(kind, datetime.fromtimestamp(instant, UTC), due))
        return ours._measure(trial, due, instant, "job = 'bench.stored'")


def _filled(bench: Bench, kind: str, count: int) -> str:
    name = f"stored_{kind}"
    if name not in bench.templates:
        with bench.trial(ours.migrated(bench), keep_as=name) as trial:
            _start(trial)
            later = datetime.now(UTC) + timedelta(hours=3)
            _store(trial, _schedules(kind, later, bench.sized(_SEEDS), "later-"))
            ours.stop(trial)
            trial.db.execute(_COPY_SCHEDULES, [count // _SEEDS])
            trial.db.execute("vacuum (analyze, freeze) pgsched._schedules")
    return name


def _start(trial: Trial, *flags: str) -> None:
    ours.start(trial, *flags, mode="stored", calendar=True)


def _store(trial: Trial, schedules: Iterator[dict[str, Any]]) -> None:
    with SyncClient(trial.url) as client:
        client.schedule_many("bench.stored", schedules)
    trial.wait("the planner had seen them", lambda: not trial.value(_UNVISITED))


def _schedules(kind: str, at: datetime, count: int, prefix: str = "") -> Iterator[dict[str, Any]]:
    for number in range(count):
        timing: dict[str, Any] = {"cron": f"{at:%S %M %H} * * *"}
        if kind == "rule":
            timing = {"rrule": "FREQ=DAILY", "starts_at": at - timedelta(days=3_650 - number)}
        elif kind == "calendar":
            timing |= {"calendar": "bench", "roll": "preceding"}
        yield {"key": f"{prefix}{number}", **timing}
