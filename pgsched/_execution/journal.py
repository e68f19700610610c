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
from pgsched._values.errors import OWN_CODES

MAX_FAILURE_LINES = 100
_QUIET_SECONDS = 0.1  # without a run, after which a job's summary is written
_BURST_SECONDS = 2.0  # for which other jobs' runs may put that off
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.5, 30.0  # that a busy job's summary covers
_REPEAT_SECONDS = 10.0  # between two lines about the same kind of event
# The first run of each of these outcomes in a summary gets a line with its reason, at this level.
_EXPLAINED = {
    "skipped": logging.INFO,
    "deferred": logging.INFO,
    "skipped-upstream": logging.WARNING,
}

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


@dataclass
class _Repeats:
    """The rows of one kind that never started, summed up since the last line about them."""

    due: float
    total: dict[str, Any] | None = None

    def add(self, group: Mapping[str, Any]) -> None:
        if self.total is None:
            self.total = dict(group)
            return
        total = self.total
        total["runs"] += group["runs"]
        total["instants"] = (total["instants"] or 0) + (group["instants"] or 0)
        total["first"] = min(total["first"], group["first"])
        total["last"] = max(total["last"], group["last"])


class Journal:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self._repeats: dict[tuple[str, str, str | None], _Repeats] = {}
        self._dropped: Counter[tuple[str, str]] = Counter()  # hook calls, by job and cause
        self._dropped_due = 0.0
        self._updated = 0.0

    def succeeded(self, attempts: Iterable[Attempt]) -> None:
        instants = Counter(
            (attempt.job._declared_name, attempt.scheduled_at) for attempt in attempts
        )
        for (job, instant), runs in instants.items():
            self._count(job, instant, "succeeded", runs)

    def ended(self, run: JobRun) -> None:
        tally = self._count(run.job, run.scheduled_at, run.outcome, 1)
        if run.outcome == "skipped-overlap" and tally.outcomes[run.outcome] == 1:
            logger.warning("%s: skipped, as the previous run is not over.", _subject(run))
        elif run.outcome in _EXPLAINED and tally.outcomes[run.outcome] == 1:
            why = f" {run.error}" if run.error else ""
            logger.log(_EXPLAINED[run.outcome], "%s: %s.%s", _subject(run), run.outcome, why)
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
            trace if _was_raised(run) else "",
            extra={name: getattr(run, name) for name in names},
        )

    def never_started(self, group: Mapping[str, Any]) -> None:
        """Log a row of summarise_runs.sql. More of its kind that follow soon are summed up."""
        telemetry.count_runs(group["job"], group["outcome"], group["runs"])
        reason = group["error_code"] if group["outcome"] == "failed" else group["error"]
        kind = group["job"], group["outcome"], reason
        if (repeats := self._repeats.get(kind)) is None:
            self._repeats[kind] = _Repeats(time.monotonic() + _REPEAT_SECONDS)
            _log_unstarted(group)
        else:
            repeats.add(group)

    def hook_calls_dropped(self, job: str, runs: int, cause: str) -> None:
        """Count recorded runs that the hooks will never hear of."""
        if runs:
            telemetry.count_dropped_hook_calls(job, runs)
            self._dropped[job, cause] += runs

    def flush(self, busy: Collection[str] | None = None) -> None:
        """Summarise the jobs that have gone quiet, or with no ``busy`` all of them."""
        now = time.monotonic()
        # Writing thousands of lines in the middle of a burst would delay its runs.
        all_quiet = now - self._updated > _QUIET_SECONDS
        for job, tally in list(self._tallies.items()):
            age = now - tally.opened
            quiet = job not in (busy or ()) and now - tally.updated > _QUIET_SECONDS
            is_due = quiet and (all_quiet or age > _BURST_SECONDS)
            if busy is None or is_due or age > _LONGEST_SECONDS:
                self._summarise(job)
        self._log_repeats(now, all_of_them=busy is None)
        if self._dropped and (busy is None or now > self._dropped_due):
            self._dropped_due = now + _REPEAT_SECONDS
            self._log_dropped()

    def _log_dropped(self) -> None:
        for (job, cause), runs in self._dropped.items():
            logger.error(
                "%s, so the hook calls for %s runs of %s were dropped. They are in pgsched.runs.",
                *(cause, f"{runs:,}", job),
                extra={"job": job},
            )
        self._dropped.clear()

    def _log_repeats(self, now: float, all_of_them: bool) -> None:
        for kind, repeats in list(self._repeats.items()):
            if all_of_them or now > repeats.due:
                del self._repeats[kind]
                if repeats.total is not None:
                    self._repeats[kind] = _Repeats(now + _REPEAT_SECONDS)
                    _log_unstarted(repeats.total)

    def _count(self, job: str, instant: datetime, outcome: str, runs: int) -> _Tally:
        now = self._updated = time.monotonic()
        tally = self._tallies.get(job)
        if tally is not None and instant > tally.last and now - tally.opened > _SHORTEST_SECONDS:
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


def _log_unstarted(group: Mapping[str, Any]) -> None:
    job, outcome = group["job"], group["outcome"]
    count = (group["instants"] or group["runs"]) if outcome == "missed" else group["runs"]
    why = group["error"] or "The previous run is not over."
    if outcome == "failed":
        why = f"{group['error_code']}, such as tenant {group['tenant_id']!r}: {why}"
    logger.log(
        {"failed": logging.ERROR, "cancelled": logging.INFO}.get(outcome, logging.WARNING),
        "%s %s: %s. %s",
        job,
        _period(group["first"], group["last"]),
        f"{count:,} {outcome}",
        why,
        extra={"job": job, "scheduled_at": group["last"]},
    )


def _was_raised(run: JobRun) -> bool:
    return run.error_code == "UNEXPECTED_ERROR" or run.error_code not in OWN_CODES


def _subject(run: JobRun) -> str:
    key = f" key {run.schedule_key!r}" if run.schedule_key else ""
    tenant = f" tenant {run.tenant_id!r}" if run.tenant_id else ""
    return f"{run.job} {_period(run.scheduled_at, run.scheduled_at)}{key}{tenant}"


def _period(first: datetime, last: datetime) -> str:
    start, end = (f"{instant:%Y-%m-%dT%H:%M:%SZ}" for instant in (first, last))
    return f"at {start}" if start == end else f"from {start} to {end}"
