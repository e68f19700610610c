import json
import signal
import sys

from pgsched import Job
from pgsched._client.tail import Tail
from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from support import Database, free_port, wait_for, with_parts

JOB = "billing.send"
RECORD = """
insert into pgsched.runs (job, scheduled_at, origin, outcome, tenant_id)
select 'billing.send', now(), 'manual', %s, %s from generate_series(1, %s)
"""


async def fine():
    pass


async def broken():
    raise ValueError("no card")


async def test_health_fails_once_two_instants_pass_with_no_worker(past, run):
    stage = await past(Job(JOB, fine, cron="0 7 * * *"))
    await stage.tick("2025-03-01 07:00")
    await stage.leave()
    said = run("health", status=1).stdout
    assert said.startswith(f"{JOB} is overdue: it last succeeded") and "no worker" in said
    report = json.loads(run("health --json", status=1).stdout)
    assert (report["ok"], [problem["job"] for problem in report["problems"]]) == (False, [JOB])
    run(f"pause {JOB}")
    assert run("health").stdout.startswith("ok")


async def test_health_says_how_many_jobs_it_looked_at(past, run):
    assert run("health").stdout == "ok: no worker has declared a job yet\n"
    stage = await past(Job(JOB, fine))
    await stage.plan()
    assert run("health").stdout == "ok: the only job is neither overdue nor in error\n"
    await stage.deploy("2025-03-02 00:00", Job(JOB, fine), Job("billing.export", fine))
    await stage.plan()
    assert run("health").stdout == "ok: none of the 2 jobs is overdue or in error\n"


async def test_one_failure_fails_only_a_strict_health(past, run):
    stage = await past(Job(JOB, broken))
    run(f"trigger {JOB}")
    await stage.tick()
    run("health")
    assert run("health --strict", status=1).stdout == f"{JOB} is failing in 1 lane\n"


async def test_health_names_a_stored_schedule_that_cannot_be_planned(past, run, db):
    stage = await past(Job(JOB, fine))
    db.execute("select pgsched.schedule(%s, 'weekly', cron => '61 * * * *')", JOB)
    await stage.plan()
    assert f'{JOB} is in error: Schedule "weekly"' in run("health", status=1).stdout


def test_health_fails_without_a_database_and_keeps_the_password(cli, url, empty_url):
    done = cli("health", "--database-url", with_parts(url, port=free_port(), password="s3cret"))
    assert done.returncode == 1
    assert "s3cret" not in done.stderr and "Traceback" not in done.stderr
    done = cli("health", "--database-url", empty_url)
    assert done.returncode == 1 and "pgsched migrate" in done.stderr


def test_follow_prints_what_matches_once_through_a_lost_connection(url, db, spawn):
    for tenant in ("older", "old"):
        db.execute(RECORD, "failed", tenant, 1)
    words = "runs", "--follow", "--json", "--outcome", "failed", "--limit", 1
    process = spawn(sys.executable, "-m", "pgsched", *words, env={"PGSCHED_DATABASE_URL": url})

    def tenants():
        lines = process.output.splitlines()
        return [json.loads(line)["tenant_id"] for line in lines if line.endswith("}")]

    wait_for(tenants)
    db.execute(RECORD, "succeeded", "other", 1)
    db.execute(RECORD, "failed", "new", 1)
    wait_for(lambda: "new" in tenants())
    assert db.value(
        "select pg_terminate_backend(pid) from pg_stat_activity "
        "where datname = current_database() and application_name like 'pgsched%'"
    )
    db.execute(RECORD, "failed", "after", 1)
    wait_for(lambda: "after" in tenants())
    process.signal(signal.SIGINT)
    assert (process.wait(), tenants()) == (0, ["old", "new", "after"])


def test_follow_refuses_an_unknown_job(cli):
    assert cli("runs", "no.such", "--follow").returncode == 2


def follower(url):
    connection, tail = BlockingConnection(Dsn.parse(url), "test"), Tail(None, 10)
    return lambda: [run.tenant_id for run in connection.run(tail.read())]


def test_a_run_that_commits_late_is_still_followed(url, db):
    with Database(url) as slow, Database(url) as slower:
        slower.execute("begin")
        slower.execute(RECORD, "succeeded", "before the start", 1)
        db.execute(RECORD, "succeeded", "first", 1)
        read = follower(url)
        assert read() == ["first"]
        slow.execute("begin")
        slow.execute(RECORD, "succeeded", "late", 1)
        db.execute(RECORD, "succeeded", "quick", 25_000)
        assert sum(map(len, iter(read, []))) == 25_000
        slow.execute("commit")
        slower.execute("commit")
    assert (read(), read()) == (["before the start", "late"], [])


def test_a_read_that_fails_loses_nothing(url, db):
    connection, tail = BlockingConnection(Dsn.parse(url), "test"), Tail(None, 10)
    assert connection.run(tail.read()) == []
    db.execute(RECORD, "succeeded", "a", 1)
    script = tail.read()
    script.send(connection.fetch(next(script)))  # and then the connection is lost
    assert [run.tenant_id for run in connection.run(tail.read())] == ["a"]
