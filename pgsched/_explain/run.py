"""Everything about one run, for ``pgsched show``."""

from contextlib import suppress
from dataclasses import dataclass

from pgsched._client.audit import read_audit, read_logs
from pgsched._client.readings import page_of_runs
from pgsched._db.statements import Script, sql
from pgsched._explain.explanation import Answer
from pgsched._explain.inquiry import Runner, explain
from pgsched._model.audit import AuditEntry, LogLine
from pgsched._model.records import JobRun
from pgsched._values.errors import InvalidRequestError, UnknownJobError

MOST_ATTEMPTS = 100
_INSTANTS_EXPLAINED = 1_000  # why gives all those of the run's minute


@dataclass(frozen=True, kw_only=True)
class RunReport:
    run: JobRun
    attempts: list[JobRun]  # the newest of its lane and instant, re-runs included, oldest first
    logs: list[LogLine]
    asked: AuditEntry | None  # the action that asked for it
    standing: str | None  # what has become of its instant
    repair: str | None


def about_run(ask: Runner, id: int) -> RunReport:
    run = ask(_find(id))
    asked = [] if run.request_id is None else ask(read_audit(request_id=run.request_id, limit=1))
    answer = _explained(ask, run)
    return RunReport(
        run=run,
        attempts=ask(_attempts(run)),
        logs=ask(read_logs(id)),
        asked=asked[0] if asked else None,
        standing=answer.sentence if answer else None,
        repair=answer.repair if answer else None,
    )


def _find(id: int) -> Script[JobRun]:
    if not (found := (yield from page_of_runs([id]))):
        raise InvalidRequestError(
            f"No run has the id {id}. It may be past its retention. See the ids with: pgsched runs"
        )
    return found[0]


def _attempts(run: JobRun) -> Script[list[JobRun]]:
    rows = yield sql("audit/list_attempts")(
        job=run.job,
        key=run.schedule_key,
        tenant_id=run.tenant_id,
        at=run.scheduled_at,
        most=MOST_ATTEMPTS,
    )
    return (yield from page_of_runs([row["id"] for row in rows], limit=MOST_ATTEMPTS))[::-1]


def _explained(ask: Runner, run: JobRun) -> Answer | None:
    """What ``why`` says, so that the two never suggest different repairs."""
    with suppress(UnknownJobError):  # it has been forgotten
        answers = explain(
            ask,
            run.job,
            run.scheduled_at.isoformat(),
            key=run.schedule_key,
            tenant_id=run.tenant_id,
            zone=None,
            most=_INSTANTS_EXPLAINED,
        )
        for answer in answers:
            if (answer.scheduled_at, answer.schedule_key) == (run.scheduled_at, run.schedule_key):
                return answer
    return None
