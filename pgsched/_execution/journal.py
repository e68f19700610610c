"""The log that a person reads: a summary for each instant, and each failure, up to a limit."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pgsched._execution import telemetry
from pgsched._execution.attempt import Attempt
from pgsched._model.records import JobRun

MAX_FAILURE_LINES = 100
_LONGEST = 30.0

logger = logging.getLogger("pgsched")


@dataclass
class _Tally:
    """What a job has done in this worker since its last summary."""

    first: datetime
    last: datetime
    opened: float
    updated: float = 0.0
    outcomes: Counter[str] = field(default_factory=Counter)
    traced: set[str] = field(default_factory=set)


class Journal:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self._updated = 0.0

    def succeeded(self, attempts: Iterable[Attempt]) -> None:
        instants = Counter((attempt.job.name, attempt.scheduled_at) for attempt in attempts)
        for (job, instant), runs in instants.items():
            self._count(job, instant, "succeeded", runs)

    def ended(self, run: JobRun) -> None:
        tally = self._count(run.job, run.scheduled_at, run.outcome, 1)
        if run.outcome == "skipped-overlap" and tally.outcomes[run.outcome] == 1:
            logger.warning("%s: skipped, as the previous run is not over.", _subject(run))
        if run.outcome != "failed" or tally.outcomes["failed"] > MAX_FAILURE_LINES:
            return
        kind = (run.error or "").partition(":")[0]
        trace = f"\n{run.traceback.rstrip()}" if run.traceback and kind not in tally.traced else ""
        tally.traced.add(kind)
        names = ("job", "tenant_id", "scheduled_at", "correlation_id", "error_code")
        logger.log(
            logging.WARNING if run.will_retry else logging.ERROR,
            "%s: failed%s, %s. %s%s",
            _subject(run),
            " and will start again" if run.will_retry else "",
            run.error_code,
            run.error,
            trace if run.error_code == "UNEXPECTED_ERROR" else "",
            extra={name: getattr(run, name) for name in names},
        )

    def never_started(self, group: Mapping[str, Any]) -> None:
        """A row of summarise_runs.sql."""
        job, outcome, count = group["job"], group["outcome"], group["runs"]
        telemetry.count_runs(job, outcome, count)
        what = f"{count:,} {outcome}"
        if outcome == "missed":
            what = f"{group['instants']:,} missed"
        why = group["error"] or "The previous run is not over."
        if outcome == "failed":
            why = f"{group['error_code']}, such as tenant {group['tenant_id']!r}: {why}"
        logger.log(
            {"failed": logging.ERROR, "cancelled": logging.INFO}.get(outcome, logging.WARNING),
            "%s %s: %s. %s",
            job,
            _period(group["first"], group["last"]),
            what,
            why,
            extra={"job": job, "scheduled_at": group["last"]},
        )

    def flush(self, busy: Collection[str] | None = None) -> None:
        """Summarise the jobs that have gone quiet, or with no ``busy`` all of them."""
        now = time.monotonic()
        lull = now - self._updated > 0.1  # writing thousands of lines would delay a burst's runs
        for job, tally in list(self._tallies.items()):
            age = now - tally.opened
            quiet = job not in (busy or ()) and now - tally.updated > 0.1 and (lull or age > 2)
            if busy is None or quiet or age > _LONGEST:
                self._summarise(job)

    def _count(self, job: str, instant: datetime, outcome: str, runs: int) -> _Tally:
        now = self._updated = time.monotonic()
        tally = self._tallies.get(job)
        if tally is not None and instant > tally.last and now - tally.opened > 0.5:
            self._summarise(job)
            tally = None
        if tally is None:
            tally = self._tallies[job] = _Tally(instant, instant, now)
        tally.first, tally.last = min(tally.first, instant), max(tally.last, instant)
        tally.updated = now
        tally.outcomes[outcome] += runs
        telemetry.count_runs(job, outcome, runs)
        return tally

    def _summarise(self, job: str) -> None:
        tally = self._tallies.pop(job)
        counts = ", ".join(f"{runs:,} {outcome}" for outcome, runs in tally.outcomes.most_common())
        unlisted = tally.outcomes["failed"] - MAX_FAILURE_LINES
        logger.info(
            "%s %s: %s%s",
            job,
            _period(tally.first, tally.last),
            counts,
            f" ({unlisted:,} more failures are in pgsched.runs)" if unlisted > 0 else "",
            extra={"job": job, "scheduled_at": tally.last},
        )


def _subject(run: JobRun) -> str:
    key = f" key {run.schedule_key!r}" if run.schedule_key else ""
    tenant = f" tenant {run.tenant_id!r}" if run.tenant_id else ""
    return f"{run.job} {_period(run.scheduled_at, run.scheduled_at)}{key}{tenant}"


def _period(first: datetime, last: datetime) -> str:
    start, end = (f"{instant:%Y-%m-%dT%H:%M:%SZ}" for instant in (first, last))
    return f"at {start}" if start == end else f"from {start} to {end}"
