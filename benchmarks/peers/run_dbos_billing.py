"""DBOS: a workflow for each tenant, whose one step commits with the invoice."""

import threading

from dbos import DBOS, SQLAlchemyDatasource

from benchmarks.billing_work import AT_ONCE, PERIOD, insert_invoice, open_engine
from benchmarks.inside import COUNT, URL, await_instant, stamp

DBOS(config={"name": "bench", "system_database_url": URL})
invoices = SQLAlchemyDatasource.create(URL, engine=open_engine())


@invoices.transaction(isolation_level="READ COMMITTED")
def write_invoice(tenant: str) -> None:
    insert_invoice(invoices.sql_session(), tenant, PERIOD)


@DBOS.workflow()
def bill(tenant: str) -> None:
    stamp(int(tenant))
    write_invoice(tenant)


DBOS.launch()
# With no slot yet, it takes nothing while the jobs are enqueued.
queue = DBOS.register_queue("bench", worker_concurrency=0, polling_interval_sec=0.01)
for number in range(COUNT):
    queue.enqueue(bill, str(number))
await_instant()
queue.set_worker_concurrency(AT_ONCE)
threading.Event().wait()
