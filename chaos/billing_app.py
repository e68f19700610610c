"""Workers that only bill. A job is claimed ahead if it alone has a backlog, and slots are few."""

from datetime import UTC
from typing import Any

from chaos.mix import BILLING, BILLING_SLOTS, SOON_ARCHIVED
from chaos.process import AGAIN, IS_RELEASED, ledger, new_scheduler, transaction
from pgsched import JobExecution

_BILL = "insert into public.bills values ($1, $2, $3, $4, $5)"

scheduler = new_scheduler(concurrency=BILLING_SLOTS)


@scheduler.job(BILLING, tenancy="per-tenant", once_per="day", retry=AGAIN, retention=SOON_ARCHIVED)
async def bill(e: JobExecution) -> None:
    with ledger.entry(e):
        tenant, day = int(e.tenant_id or ""), e.scheduled_at.astimezone(UTC).date()
        row = e.occurrence_id, e.attempt, tenant, day, _claims_ahead()
    async with transaction("read committed") as connection:
        await connection.execute(_BILL, *row)
        await e.complete(on=connection)


def _claims_ahead() -> bool:
    """The report counts these bills, to show that the faults met that path."""
    private: Any = scheduler
    return not IS_RELEASED and bool(private._worker.claimer.ahead)
