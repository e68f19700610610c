"""archive= on a real database."""

import json
import signal

import pytest

from pgsched import DeclarationError, Job, Scheduler
from support import eventually, wait_for

pytestmark = pytest.mark.slow

LIKE_RUNS = "create table analytics.job_runs (like pgsched.runs)"
BILL = """
    @scheduler.job("shop.bill", cron="0 0 1 1 *")
    async def bill():
        pass
"""


async def nothing():
    pass


def job():
    return Job("shop.bill", nothing, cron="0 0 1 1 *")


def ids_in(db, table):
    return db.column(f"select id from {table} order by id")


def warning(db):
    return db.value("select warning from pgsched.job_status")


def test_history_moves_to_a_partitioned_archive_while_workers_are_killed(
    db, app, worker, archive, add_runs
):
    module = app(BILL, "retention='2s', poll_interval=0.1")
    # The last row of each batch stalls, so that a worker dies with rows both deleted and copied.
    db.execute(f"""
        create function stall() returns trigger language plpgsql as
            'begin perform pg_advisory_xact_lock(1); return new; end';
        create trigger stall before insert on {archive}
            for each row when (new.id % 10000 = 0) execute function stall()""")
    ids = add_runs("shop.bill", 25_000, tenant_id="acme")
    everywhere = f"select id from pgsched.runs union all select id from {archive} order by id"
    stalled = "select pid from pg_locks where locktype = 'advisory' and objid = 1 and not granted"
    db.execute("select pg_advisory_lock(1)")
    for env in ({"PGSCHED_ARCHIVE": archive}, {}):
        process = worker(module, env=env)
        session = wait_for(lambda: db.value(stalled), 60)
        process.signal(signal.SIGKILL)
        assert db.column(everywhere) == ids
        db.execute("select pg_advisory_unlock(1); select pg_advisory_lock(1)")
        alive = "select count(*) from pg_stat_activity where pid = %s"
        wait_for(lambda pid=session, query=alive: not db.value(query, pid))
        assert db.column(everywhere) == ids
    db.execute("select pg_advisory_unlock(1)")

    first, _ = worker(module), worker(module)
    wait_for(lambda: db.value(f"select count(*) from {archive}"), 60)
    first.signal(signal.SIGKILL)
    wait_for(lambda: not db.value("select count(*) from pgsched.runs"), 60)
    assert ids_in(db, archive) == ids
    assert db.value(f"select count(distinct tableoid) from {archive}") == 2


async def test_rows_arrive_whole_whatever_the_order_of_the_columns(db, start, add_runs):
    db.execute("""
        create table "Job runs" (note text default 'mine', like pgsched.runs including all);
        alter table "Job runs" drop column error, add column error text""")
    add_runs("shop.bill", result="null", args=json.dumps({"a": [1.10, "é\n"]}), error='(,"\\')
    add_runs("shop.bill", duration="1 day 2.000001 s", error="")
    whole = "select to_jsonb(r) - 'note' as run, result is null as none from {} r order by id"
    before = db.rows(whole.format("pgsched.runs"))
    await start(job(), archive=' "Job runs" ')
    await eventually(lambda: not ids_in(db, "pgsched.runs"))
    assert db.rows(whole.format('"Job runs"')) == before


@pytest.mark.parametrize(
    "mistake",
    [
        "select",
        f"{LIKE_RUNS}; alter table analytics.job_runs drop result, alter error type varchar(9),"
        " alter tenant_id set not null",
        f"{LIKE_RUNS}; alter table pgsched.runs add column added_later text",
        f"{LIKE_RUNS}; alter table analytics.job_runs set unlogged",
        f"{LIKE_RUNS}; revoke all on analytics.job_runs from app;"
        " revoke all on schema analytics from app",
    ],
    ids=["no table", "wrong columns", "runs gains a column", "unlogged", "no rights"],
)
async def test_the_fix_in_the_warning_works_and_nothing_is_lost(mistake, db, start, add_runs):
    db.execute(f"create schema analytics; {mistake}")
    ids = add_runs("shop.bill", 3)
    await start(job(), archive="Analytics.Job_Runs", retention="2s")
    fix = (await eventually(lambda: warning(db))).partition("Run: ")[2].partition(" Or ")[0]
    assert ids_in(db, "pgsched.runs") == ids
    db.execute(fix)
    await eventually(lambda: not warning(db))
    assert (ids_in(db, "pgsched.runs"), ids_in(db, "analytics.job_runs")) == ([], ids)


async def test_a_missing_partition_is_reported_everywhere(
    db, start, archive, add_runs, cli, caplog
):
    db.execute("drop table analytics.job_runs_new")
    ids = add_runs("shop.bill", 2_000)
    await start(job(), archive=archive, retention="2s")
    assert "needs a partition" in await eventually(lambda: warning(db))
    await eventually(lambda: "scheduled from 2019-12-31 to 2020-01-01" in caplog.text)
    plain, strict = cli("health"), cli("health", "--strict")
    assert (plain.returncode, strict.returncode) == (0, 1)
    assert "needs a partition" in plain.stdout
    assert (ids_in(db, "pgsched.runs"), ids_in(db, archive)) == (ids, [])
    db.execute(f"create table analytics.rest partition of {archive} default")
    await eventually(lambda: ids_in(db, archive) == ids)


@pytest.mark.parametrize(
    ("name", "setup", "words"),
    [
        ("pgsched.runs", "select", "own schema"),
        ("v", "create view v as select * from pgsched.runs", "is not a table"),
        ("t", "create table t (like pgsched.runs, mine text not null)", '"mine"'),
        (
            "t",
            """create table t (like pgsched.runs);
            create function lose() returns trigger language plpgsql as 'begin return null; end';
            create trigger lose before insert on t for each row execute function lose()""",
            "did not keep them all",
        ),
    ],
    ids=["the history", "a view", "a needed column", "a trigger"],
)
async def test_a_table_that_would_lose_rows_gets_none(name, setup, words, db, start, add_runs):
    db.execute(setup)
    ids = add_runs("shop.bill", 3)
    await start(job(), archive=name)
    assert words in await eventually(lambda: warning(db))
    assert ids_in(db, "pgsched.runs") == ids


async def test_it_holds_for_every_worker_until_one_says_none(db, start, declare, archive, add_runs):
    await declare(job(), archive=archive)
    ids = add_runs("shop.bill", 3)
    await start(job(), retention="2s")
    await eventually(lambda: ids_in(db, archive) == ids)
    await declare(archive="None")
    add_runs("shop.bill")
    await eventually(lambda: not ids_in(db, "pgsched.runs"))
    assert ids_in(db, archive) == ids


async def test_a_released_worker_archives_too_and_leaves_an_erasure_alone(
    url, db, declare, start, archive, add_runs, app, released, client, finished
):
    await declare(archive=archive)
    ids = add_runs("shop.bill", 3, tenant_id="shop-50")
    erasure = await client.erase_tenant("shop-50")
    process = released.start(url, "worker", app(BILL, "retention='2s'"))
    await eventually(lambda: ids_in(db, archive) == ids, 60)
    assert (await finished(await client.trigger("shop.bill"))).planned == 1
    assert (await client.get(erasure)).state == "pending"
    await start()
    assert (await finished(erasure)).planned == 3
    assert "will try again" not in process.output


@pytest.mark.parametrize("name", ["", "a.b.c", "job-runs", "runs; drop table x", 3, True])
def test_what_is_no_tables_name_is_refused(name):
    with pytest.raises(DeclarationError, match=r'such as "analytics\.job_runs"'):
        Scheduler(archive=name)
