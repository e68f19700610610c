"""Reopening once_per periods."""

from typing import Any

from pgsched._client.operations import Key, filters, find_job
from pgsched._db.statements import Script, call, sql
from pgsched._model.periods import check_whom_to_reopen, read_period
from pgsched._values.attribution import attribution


def reopen(
    job: str,
    period: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    everyone: bool = False,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    # What is refused here does not spoil the caller's transaction.
    known = yield from find_job(job)
    period = read_period(job, known.policy.once_per, period)
    check_whom_to_reopen(tenant_id, everyone)
    given = filters(key, tenant_id) | attribution(by, reason)
    (row,) = yield call("reopen", job=job, period=period, everyone=everyone, **given)
    lanes: int = row["answer"]
    return lanes


def reopen_and_run(
    job: str,
    period: str,
    key: Key,
    tenant_id: str | None,
    *,
    everyone: bool,
    by: str | None = None,
    reason: str | None = None,
) -> Script[tuple[int, list[int]]]:
    """Also runs each lane that is open for the instant that it had. Gives the requests' ids too."""
    lanes = yield from reopen(
        job, period, key, tenant_id=tenant_id, everyone=everyone, by=by, reason=reason
    )
    known = yield from find_job(job)
    period = read_period(job, known.policy.once_per, period)
    given = filters(key, tenant_id) | attribution(by, reason)
    return lanes, (yield from run_reopened(job=known.first_name, period=period, **given))


def run_reopened(**given: Any) -> Script[list[int]]:
    """Takes the parameters of trigger_reopened.sql, and gives the requests' ids."""
    ids = [row["id"] for row in (yield sql("client/trigger_reopened")(**given))]
    yield sql("client/keep_to_no_tenant")(ids=ids)
    return ids
