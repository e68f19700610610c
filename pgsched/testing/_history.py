"""The history in memory: it writes the rows, and tells the log, the hooks and run_now of them."""

import asyncio
import contextvars
import json
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pgsched._execution.attempt import Attempt
from pgsched._execution.hooks import Hooks
from pgsched._execution.journal import Journal
from pgsched._execution.kept_logs import KeptLog
from pgsched._model import reasons
from pgsched._model.audit import LogLine
from pgsched._model.records import JobRun
from pgsched._values.mentions import Mentions
from pgsched.testing._clock import FixedClock
from pgsched.testing._memory import SharedState
from pgsched.testing._occurrence import Occurrence

_ANNOUNCING = contextvars.ContextVar("pgsched.testing.announcing", default=False)


class History:
    def __init__(
        self,
        runs: Callable[[], list[JobRun]],
        clock: FixedClock,
        hooks: Hooks,
        context_for: Callable[[Attempt | None], contextvars.Context],
        shared: SharedState,
    ) -> None:
        self._shared = shared
        self._runs = runs  # a function, because a test may give the scheduler a new list
        self._clock, self._hooks = clock, hooks
        self._journal = Journal()
        self._context_for = context_for
        self._announcing: set[asyncio.Task[None]] = set()

    def is_announcing(self) -> bool:
        return bool(self._announcing)

    def is_inside_hook(self) -> bool:
        return _ANNOUNCING.get()

    def whole_instant(self, job: str, instant: datetime, outcome: str, **fields: Any) -> None:
        """A row for all the lanes of an instant, or of several."""
        self._write(job=job, scheduled_at=instant, origin="schedule", outcome=outcome, **fields)

    def refused(self, occurrence: Occurrence, outcome: str, **fields: Any) -> None:
        """A row for one that never entered its lane, and so has no ``occurrence_id``."""
        self._write_for(occurrence, outcome=outcome, **fields)

    def missed(self, occurrence: Occurrence, reason: str) -> None:
        self._write_for(
            occurrence,
            occurrence_id=None if occurrence.is_local else occurrence.id,
            outcome="missed",
            error=reason,
            missed_from=occurrence.scheduled_at,
            missed_count=1,
        )

    def cancelled(self, occurrence: Occurrence, reason: str = reasons.CANCELLED) -> None:
        """For one that is not running."""
        id = None if occurrence.is_local else occurrence.id
        self._write_for(occurrence, occurrence_id=id, outcome="cancelled", error=reason)

    def ended(self, occurrence: Occurrence, attempt: Attempt, *, will_retry: bool) -> None:
        is_missed = attempt.outcome == "missed"  # deferred past expires_after
        self._write_ending(
            occurrence,
            attempt,
            missed_from=occurrence.scheduled_at if is_missed else None,
            missed_count=1 if is_missed else None,
            outcome=attempt.outcome,
            error_code=attempt.error_code,
            error=attempt.error,
            traceback=attempt.traceback,
            will_retry=will_retry,
        )

    def committed(self, occurrence: Occurrence, attempt: Attempt) -> None:
        """The handler called complete(). That success stands, however the handler then ended."""
        self._write_ending(occurrence, attempt, outcome="succeeded", in_transaction=True)

    def erase(self, mentions: Mentions) -> None:
        """Delete a tenant's rows and state, and blank its id in the other rows."""
        tenant, runs, blanked = mentions.tenant, self._runs(), mentions.blanked
        self._shared.erase(tenant)
        runs[:] = [run for run in runs if run.tenant_id != tenant]
        for place, run in enumerate(runs):
            if blanked(run.tenant_id) == run.tenant_id:  # shop-50-eu holds shop-50
                names = ["error", "traceback", *([] if run.tenant_id else ["args", "result"])]
                runs[place] = replace(run, **{name: blanked(getattr(run, name)) for name in names})

    def _write_ending(self, occurrence: Occurrence, attempt: Attempt, **fields: Any) -> None:
        if attempt.took is not None:
            took = timedelta(seconds=attempt.took)
            fields |= {"started_at": self._clock.now() - took, "duration": took}
        self._write_for(
            occurrence,
            ended=attempt,
            occurrence_id=occurrence.id,
            attempt=attempt.number,
            result=attempt.result and json.loads(attempt.result),
            correlation_id=attempt.correlation_id,
            trace_id=attempt.trace_id,
            **fields,
        )

    def _write_for(self, occurrence: Occurrence, **fields: Any) -> None:
        self._write(
            occurrence,
            job=occurrence.job.name,
            tenant_id=occurrence.tenant_id,
            scheduled_at=occurrence.scheduled_at,
            origin=occurrence.origin,
            time_zone=occurrence.time_zone,
            period=occurrence.period,
            request_id=occurrence.request_id,
            **fields,
        )

    def _write(
        self,
        occurrence: Occurrence | None = None,
        ended: Attempt | None = None,
        **fields: Any,
    ) -> None:
        runs = self._runs()
        id = (runs[-1].id or 0) + 1 if runs else 1
        run = stored = JobRun(id=id, finished_at=self._clock.now(), **fields)
        name = occurrence.job._declared_name if occurrence else self._shared.names.current[run.job]
        if name != stored.job:
            run = replace(stored, job=name)
        runs.append(run)
        if ended is not None and ended.log is not None and ended.log.is_wanted(run.outcome):
            self._shared.logs.append((run, _rows_of(ended.log, run)))
        if occurrence is not None:
            self._shared.record(stored, occurrence, self._clock.now())
            if not run.will_retry:
                occurrence.ended_at = run.finished_at
        elif run.outcome == "missed":
            self._shared.outcomes.record_gap(stored)
        if run.outcome != "succeeded":
            self._journal.ended(run)
        exception = ended.exception if ended else None
        if self._hooks.on_run or exception is not None:
            work = self._announce(run, exception, occurrence)
            task = asyncio.create_task(work, context=self._context_for(ended))
            self._announcing.add(task)
            task.add_done_callback(self._announcing.discard)
        elif occurrence is not None:
            occurrence.give_answer(run)

    async def _announce(
        self, run: JobRun, exception: BaseException | None, occurrence: Occurrence | None
    ) -> None:
        _ANNOUNCING.set(True)
        try:
            await self._hooks.announce(run, exception)
        finally:
            if occurrence is not None:
                occurrence.give_answer(run)


def _rows_of(log: KeptLog, run: JobRun) -> list[LogLine]:
    return [
        LogLine(
            run_id=run.id,
            at=datetime.fromtimestamp(at, UTC),
            level=level,
            logger=logger,
            message=message,
            line=number,
        )
        for number, (at, level, logger, message) in enumerate(log.lines, log.dropped + 1)
    ]
