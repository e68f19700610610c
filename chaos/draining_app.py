"""Workers that only drain the backlog. The last release must be able to import it."""

from chaos.mix import CROWD, DRAINED
from chaos.process import ledger, new_scheduler
from pgsched import JobExecution

scheduler = new_scheduler(concurrency=1_000, table=CROWD)


@scheduler.job(DRAINED, tenancy="per-tenant")
async def drained(execution: JobExecution) -> None:
    with ledger.entry(execution):
        pass
