"""Exactly-once billing: one insert for each tenant, in the transaction that completes its run."""

from typing import Any

from benchmarks import ours
from benchmarks.environments import python_for
from benchmarks.trial import Bench, Failed, Figures, Trial

AT_ONCE = 20
_INVOICES = """
create table invoices (
    id bigint generated always as identity primary key,
    tenant_id text not null, period text not null, cents integer not null)
"""
_BILLED = "select count(distinct tenant_id) from invoices"


def with_pgsched(bench: Bench, count: int, mode: str, limit: str = "worker") -> Figures:
    """``limit`` says whose concurrency keeps it to 20 at once: the worker's, or the job's."""
    count = bench.sized(count)
    with bench.trial(ours.migrated(bench)) as trial:
        trial.db.execute(_INVOICES)
        order: dict[str, Any] = {"mode": mode, "limit": limit, "at_once": AT_ONCE}
        figures = ours.fan_out(trial, count, app="benchmarks.billing_app", **order)
        _check_invoices(trial, count)
        return figures


def with_peer(bench: Bench, count: int, peer: str, mode: str) -> Figures:
    count = bench.sized(count)
    with bench.trial() as trial:
        trial.db.execute(_INVOICES)
        program = f"benchmarks.peers.run_{peer}_billing"
        trial.spawn(python_for(peer), "-m", program, mode=mode, count=count, at_once=AT_ONCE)
        trial.await_ready()
        trial.db.execute("vacuum analyze")
        trial.db.execute("checkpoint")
        due = trial.instant(1)
        trial.go(due)
        trial.approach(due)
        unfinished = f"select from invoices having count(*) < {count}"
        figures = trial.measure(count, due, unfinished=unfinished, recorded=_BILLED)
        _check_invoices(trial, count)
        return figures


def _check_invoices(trial: Trial, count: int) -> None:
    invoices, tenants = trial.value("select count(*) from invoices"), trial.value(_BILLED)
    if (invoices, tenants) != (count, count):
        raise Failed(f"Of {count:,} tenants, {tenants:,} were billed, with {invoices:,} invoices.")
