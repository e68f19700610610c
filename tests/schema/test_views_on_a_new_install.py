"""Compiling a query takes far longer than reading a new install's tables."""

import pytest

from pgsched import Job

VIEWS = "select viewname from pg_views where schemaname = 'pgsched' and viewname !~ '^_'"


def test_no_public_view_is_costly_enough_for_jit_before_the_first_analysis(db):
    threshold = float(db.value("show jit_above_cost"))
    costs = {
        view: db.value(f"explain (format json) select * from pgsched.{view}")[0]["Plan"][
            "Total Cost"
        ]
        for view in db.column(VIEWS)
    }
    assert "job_status" in costs
    assert {view: cost for view, cost in costs.items() if cost >= threshold} == {}


@pytest.mark.slow
async def test_nor_is_the_status_of_a_thousand_jobs(declare, db):
    db.execute("alter table pgsched._jobs set (autovacuum_enabled = off)")
    await declare(*(Job(f"jobs.n{n}", lambda: None, cron="0 0 29 2 *") for n in range(1_000)))
    (explained,) = db.value("explain (format json) select * from pgsched.job_status")
    assert explained["Plan"]["Total Cost"] < float(db.value("show jit_above_cost"))
