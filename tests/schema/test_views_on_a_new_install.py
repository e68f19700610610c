"""Compiling a query takes far longer than reading a new install's tables."""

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
