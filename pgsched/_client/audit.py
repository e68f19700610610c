"""Reading the audit and the kept logs, as scripts for any driver."""

import json
from datetime import datetime

from pgsched._client.operations import filters, is_pattern, jobs_matching
from pgsched._db.statements import Script, sql
from pgsched._model.audit import AuditEntry, LogLine
from pgsched._values.attribution import attribution
from pgsched._values.text import storable


def read_audit(
    *,
    job: str | None = None,
    key: str | None = None,
    tenant_id: str | None = None,
    action: str | None = None,
    actor: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    request_id: int | None = None,
    before: int | None = None,
    limit: int = 100,
) -> Script[list[AuditEntry]]:
    """Newest first. ``job`` may be a pattern. For the next page, give the last id as ``before``."""
    jobs = None
    if job is not None:
        jobs = (yield from jobs_matching(job)) if is_pattern(job) else [storable(job, 200)]
    rows = yield sql("audit/list_entries")(
        jobs=jobs,
        **filters(key, tenant_id),
        action=action and storable(action, 200),
        actor=attribution(actor, None)["by"],
        since=since,
        until=until,
        request_id=request_id,
        before=before,
        most=limit,
    )
    return [AuditEntry(**dict(row) | {"details": json.loads(row["details"])}) for row in rows]


def read_logs(run_id: int) -> Script[list[LogLine]]:
    return [LogLine(**row) for row in (yield sql("audit/list_log_lines")(run_id=run_id))]
