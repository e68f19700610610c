"""The answers and the costs of docs/how-to/query-the-history.md."""

import re
from pathlib import Path

from pgsched import Job

JOB = "billing.send-invoices"
PAGE = (Path(__file__).parents[2] / "docs/how-to/query-the-history.md").read_text()
QUERIES = dict(re.findall(r"(?ms)^## ([^\n]+)\n.*?^```sql\n(.*?)^```", PAGE))
# Two jobs fan out to 25 tenants each hour, for 1,000 hours.
HISTORY = """
insert into pgsched.runs (job, tenant_id, scheduled_at, attempt, origin, outcome)
select job, tenant, date_trunc('hour', now()) - hour * interval '1 hour', 1, 'schedule',
    case when (hour + tenant) % 50 = 0 then 'failed' else 'succeeded' end
from generate_series(1000, 1, -1) hour, unnest('{billing.send-invoices,a.other}'::text[]) job,
    generate_series(31, 55) tenant;
set default_statistics_target = 200;  -- every row, so that no plan depends on a sample
analyze pgsched.runs
"""


async def test_a_repaired_failure_is_told_from_one_that_remains(past, db, run):
    broken = {"41", "42"}

    async def send(execution):
        if execution.tenant_id in broken:
            raise ValueError("no card")
        return {"invoices": 3}

    def ask(question, *columns):
        return [tuple(row[column] for column in columns) for row in db.rows(QUERIES[question])]

    db.execute("insert into pgsched.tenants values ('41'), ('42'), ('43')")
    stage = await past(Job(JOB, send, tenancy="per-tenant"))
    run(f"trigger {JOB}")
    await stage.plan()
    assert ask("What is under way?", "state", "count") == [("pending", 3)]
    await stage.tick()
    broken.remove("41")
    run(f"rerun {JOB} --since 1h --tenant 41")
    await stage.tick()

    assert ask("Did it run for every tenant?", "succeeded", "failed") == [(2, 1)]
    assert ask("Which tenants are failing now?", "tenant_id") == [("42",)]
    assert ask("Which failures are still to repair?", "tenant_id") == [("42",)]
    assert ask("Which errors are the most common?", "error", "runs") == [("ValueError: no card", 2)]
    assert "no card" in ask("What was the latest traceback?", "traceback")[0][0]
    assert ask("What happened for one tenant?", "outcome") == [("failed",)]
    assert ask("What did not succeed, in any job?", "outcome", "runs") == [("failed", 2)]
    assert ask("What did it produce?", "invoices") == [(6,)]
    assert ask("Which jobs need attention?", "job", "failing") == [(JOB, 1)]


def rows_read(plan):
    here = 0
    if plan.get("Relation Name") == "runs":
        here = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return here + sum(map(rows_read, plan.get("Plans", [])))


async def test_no_query_reads_more_than_a_day_of_a_long_history(past, db):
    await past(Job(JOB, lambda: None), Job("a.other", lambda: None))
    db.execute(HISTORY)
    read = {
        question: rows_read(db.value(f"explain (analyze, format json) {query}")[0]["Plan"])
        for question, query in QUERIES.items()
    }
    assert 0 < max(read.values()) <= 24 * 2 * 25, read
