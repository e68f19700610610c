"""Dismissing a problem that nobody is going to repair."""

from typing import Any

from pgsched._client.operations import Key, filters, find_job
from pgsched._db.statements import Script, call
from pgsched._values.attribution import attribution


def dismiss(
    job: str,
    key: Key = None,
    *,
    tenant_id: str | None = None,
    on: Any = None,
    by: str | None = None,
    reason: str | None = None,
) -> Script[int]:
    yield from find_job(job)  # refused here, it does not spoil the caller's transaction
    (row,) = yield call("dismiss", job=job, **filters(key, tenant_id), **attribution(by, reason))
    lanes: int = row["answer"]
    return lanes
