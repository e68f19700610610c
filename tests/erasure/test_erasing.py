"""erase_tenant on a real database."""

import asyncio
import json
import os
import pty
import signal
import subprocess
import sys

import psycopg
import pytest

from pgsched import InvalidRequestError, Job, Tenant, TenantTable
from support import eventually, wait_for

pytestmark = pytest.mark.slow

GONE = "shop-50"
UUID = "6f1c2a9e-0b7d-4c55-9a3e-2f4f6b8d1e01"
KEEP = {"retention": None}
SAMPLES = {
    "text": "'x'",
    "text[]": "'{}'",
    "jsonb": "'[]'",
    "boolean": "true",
    "timestamp with time zone": "'2100-01-01Z'",
}
# Where a sample of the column's type would not do.
SPECIAL = {
    ("_requests", "kind"): "'trigger'",
    ("_changes", "kind"): "'paused'",
    ("_occurrences", "state"): "'pending'",
}


async def nothing():
    pass


def job(name="shop.bill", handler=nothing, **options):
    return Job(name, handler, **{"cron": "0 0 1 1 *", "tenancy": "per-tenant", **options})


def tenants_in_history(db):
    return db.column("select distinct tenant_id from pgsched.runs order by 1")


class Directory:
    def __init__(self, *ids):
        self.ids = list(ids)

    async def tenants(self):
        return [Tenant(id) for id in self.ids]


async def test_every_table_with_a_tenant_column_is_covered(db, start, erase, dumped):
    """If this fails for a new table, add it to PLACES in pgsched/_worker/erasure_places.py."""
    columns = db.rows("""
        select relname as table, attname as name, format_type(atttypid, null) as type,
            attnotnull and not atthasdef and attidentity = '' as is_needed
        from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
        where relnamespace = 'pgsched'::regnamespace and relkind in ('r', 'p')
            and attgenerated = '' and relname <> '_erasures'""")
    holders = {
        (c["table"], c["name"]): f"array['{GONE}']" if c["type"] == "text[]" else f"'{GONE}'"
        for c in columns
        if "tenant" in c["name"] and c["type"] in ("text", "text[]", "jsonb", "character varying")
    } | {("_rate_starts", "scope"): f"'tenant {GONE}'"}
    tables = {table for table, _ in holders}
    assert {"runs", "_pages", "_periods", "_rate_starts", "audit", "_alerts"} <= tables
    for table in tables:
        needed = (c for c in columns if c["table"] == table and c["is_needed"])
        row = {c["name"]: SAMPLES.get(c["type"], "1") for c in needed}
        row |= {name: value for (of, name), value in (SPECIAL | holders).items() if of == table}
        db.execute(
            f"insert into pgsched.{table} ({', '.join(row)}) values ({', '.join(row.values())})"
        )
    assert {table for table, _ in dumped(GONE)} == {f"pgsched.{table}" for table in tables}

    await start(job())
    assert (await erase(GONE)).error is None
    assert dumped(GONE) == []


async def test_a_tenant_that_is_still_listed_is_refused_and_loses_nothing(
    db, start, tenants, add_runs, client, erase
):
    tenants(GONE)
    await start(job(), **KEEP)
    add_runs("shop.bill", tenant_id=GONE)
    await client.schedule("shop.bill", "extra", tenant_id=GONE, cron="@yearly")

    refused = await erase(GONE)
    assert "pgsched.tenants still lists the tenant. Remove it there" in refused.error
    assert tenants_in_history(db) == [GONE]
    assert len(await client.schedules(tenant_id=GONE)) == 1

    db.execute("update pgsched.tenants set enabled = false")
    done = await erase(GONE, by="Data protection", reason=f"{GONE} asked")
    assert (done.kind, done.error, done.planned) == ("erase", None, 3)
    assert db.value("select count(*) from pgsched.tenants") == 0
    audit = db.rows("select * from pgsched.audit where action = 'erase' order by id")
    assert [(row["actor"], row["tenant_id"], row["reason"], row["details"]) for row in audit] == [
        ("app", None, None, {"outcome": "refused"}),
        ("Data protection", None, "*** asked", {"outcome": "erased"}),
    ]


@pytest.mark.parametrize("kind", ["table", "code"])
async def test_another_applications_directory_is_asked_too(kind, db, start, add_runs, erase):
    db.execute(f"create table customers as select '{GONE}' as id")
    await start(job(), tenants=Directory(), poll_interval=0.02, **KEEP)
    theirs = TenantTable("customers") if kind == "table" else Directory(GONE)
    await start(job("crm.sync"), tenants=theirs, poll_interval=0.5, **KEEP)
    add_runs("shop.bill", tenant_id=GONE)
    assert "still lists the tenant" in (await erase(GONE)).error
    assert tenants_in_history(db) == [GONE]


async def test_it_waits_for_a_directory_that_no_worker_can_read(
    db, start, declare, add_runs, client, finished
):
    db.execute("create table customers (id text)")
    await declare(job("crm.sync"), tenants=TenantTable("customers"))
    await start(job(), **KEEP)
    add_runs("shop.bill", tenant_id=GONE)
    id = await client.erase_tenant(GONE)
    db.execute("update pgsched._erasures set step_began_at = now() - interval '1 minute'")

    async def error():
        return (await client.get(id)).error

    assert "pgsched forget crm.sync" in await eventually(error)
    assert tenants_in_history(db) == [GONE]
    await client.forget("crm.sync")
    assert (await finished(id)).error is None
    assert tenants_in_history(db) == []


async def test_it_commits_with_the_deletion_of_the_customer(url, db, start, add_runs, finished):
    db.execute("create table customers as select 42 as id")
    scheduler = await start(job(), tenants=TenantTable("customers"), **KEEP)
    add_runs("shop.bill", tenant_id="42")
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await scheduler.erase_tenant(42, on=connection)
        await connection.rollback()
        assert db.value("select count(*) from pgsched._erasures") == 0
        id = await scheduler.erase_tenant(42, on=connection)
        await connection.execute("delete from customers")
    assert (await finished(id)).error is None
    assert tenants_in_history(db) == []


async def test_what_an_open_transaction_has_written_is_erased_too(
    url, db, start, client, finished, dumped
):
    await start(job())
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await client.schedule("shop.bill", "late", tenant_id=GONE, cron="@yearly", on=connection)
        id = await client.erase_tenant(GONE)
        await eventually(lambda: db.value("select awaited from pgsched._erasures"))
    assert (await finished(id)).error is None
    assert dumped(GONE) == []


async def test_a_tenant_that_comes_back_stops_its_erasure_and_keeps_its_periods(
    url, db, start, client, tenants, finished
):
    await start(job())
    db.execute(f"insert into pgsched._periods values ('shop.bill', '', '{GONE}', '2026-01')")
    with psycopg.connect(url) as holder:
        holder.execute("select from pgsched._periods for update")
        id = await client.erase_tenant(GONE)
        await eventually(lambda: db.value("select awaited from pgsched._erasures"))
        tenants(GONE)
        await start(job())
        assert "lists the tenant again" in (await finished(id)).error
    assert db.column("select tenant_id from pgsched.periods") == [GONE]


async def test_a_backfill_that_loses_its_only_tenant_still_finishes(
    db, start, declare, client, erase
):
    await declare(job("shop.idle"))
    request = db.value("""insert into pgsched._requests (kind, job, retry_at)
                          values ('backfill', 'shop.idle', 'infinity') returning id""")
    for ids, request_id in (([GONE], request), ([GONE, "shop-500"], None)):
        db.execute(
            """insert into pgsched._pages (job, key, scheduled_at, listed, tenants, by_zone,
                   spelling, origin, time_zone, request_id, exclusive, when_busy, jitter)
               values ('shop.idle', '', now(), true, %s, false, '', 'manual', 'UTC', %s, true,
                   'wait', 0)""",
            *(ids, request_id),
        )
    await start(job())
    assert (await erase(GONE)).error is None
    assert db.column("select tenants from pgsched._pages") == [["shop-500"]]
    assert (await client.get(request)).state == "finished"


@pytest.mark.parametrize(
    "id",
    [GONE, 'O\'Neil "&" (Söhne) \\ 100%', "name", UUID, ".*a"],
)
async def test_the_id_is_blanked_in_the_errors_and_results_of_others(
    id, db, start, add_runs, erase
):
    await start(job(), **KEEP)
    said = {id: [f"one\n{id}\n{id}", f"{id}0", "\name"]}
    add_runs("shop.sum", error=f"{id}, {id} and {id}0 failed", result=json.dumps(said))
    add_runs("shop.bill", tenant_id=f"{id}0", error=f"{id}0 took over from {id}.")
    add_runs("shop.bill", tenant_id=f"{id}-eu", error=f"{id}-eu failed")
    add_runs("shop.bill", tenant_id=id)
    assert (await erase(id)).error is None
    assert db.rows("select error, result from pgsched.runs order by id") == [
        {
            "error": f"***, *** and {id}0 failed",
            "result": {"***": ["one\n***\n***", f"{id}0", "\name"]},
        },
        {"error": f"{id}0 took over from ***.", "result": None},
        {"error": f"{id}-eu failed", "result": None},
    ]


@pytest.mark.parametrize("more", [0, 60])
@pytest.mark.parametrize("kind", ["table", "code"])
async def test_a_listed_tenant_whose_id_holds_this_one_stays_whole(
    kind, more, db, start, tenants, add_runs, erase
):
    others = [f"{GONE}-eu", f"old_{GONE}", *(f"{GONE}-n{number}" for number in range(more))]
    if kind == "table":
        tenants(*others)
    await start(job(), **KEEP, **({"tenants": Directory(*others)} if kind == "code" else {}))
    said = [*others, GONE, f"report-{GONE}.csv"]
    add_runs("shop.sum", error=" ".join(said), result=json.dumps(said))
    add_runs("shop.sum", schedule_key=f"for-{GONE}-eu")
    assert (await erase(GONE)).error is None
    left = [*others, "***", "report-***.csv"]
    assert db.rows("select error, result, schedule_key as key from pgsched.runs order by id") == [
        {"error": " ".join(left), "result": left, "key": None},
        {"error": None, "result": None, "key": f"for-{GONE}-eu"},
    ]


@pytest.mark.parametrize(
    ("stored", "typed", "is_gone"),
    [
        ([UUID], UUID.upper(), False),
        ([UUID, UUID.upper()], UUID, False),
        ([GONE], " Shop-50\r", False),
        ([GONE, GONE.upper()], GONE, True),
    ],
)
async def test_an_id_in_another_spelling_is_not_called_erased(
    stored, typed, is_gone, db, start, add_runs, erase
):
    await start(job(), **KEEP)
    for id in stored:
        add_runs("shop.bill", tenant_id=id)
    error = (await erase(typed)).error
    assert error is None if is_gone else "only in capitals or spaces" in error
    assert tenants_in_history(db) == [id for id in stored if id != typed]
    outcome = db.value("select details ->> 'outcome' from pgsched.audit where action = 'erase'")
    assert outcome == ("erased" if is_gone else "id-left")


async def test_one_that_has_stood_still_for_a_day_fails_strict_health(db, declare, client, cli):
    await declare(job())
    id = await client.erase_tenant(GONE)
    assert cli("health", "--strict").returncode == 0
    db.execute("update pgsched._erasures set step_began_at = now() - interval '25 hours'")
    health = cli("health", "--strict")
    assert health.returncode == 1
    assert f"request {id}," in health.stdout


async def test_a_number_is_blanked_only_where_it_is_called_a_tenant(db, start, add_runs, erase):
    await start(job(), **KEEP)
    result = {"tenant_id": 500, "total": 500, "note": 'tenant "500"', "tenant": 500.5}
    add_runs("shop.sum", error="HTTP 500 for tenant 500, tenant 5000", result=json.dumps(result))
    assert (await erase(500)).error is None
    assert db.rows("select error, result from pgsched.runs") == [
        {
            "error": "HTTP 500 for tenant ***, tenant 5000",
            "result": result | {"tenant_id": None, "note": 'tenant "null"'},
        }
    ]


async def test_what_others_run_by_is_never_changed_and_is_reported(
    db, start, client, add_runs, erase
):
    await start(job(), job("shop.report", tenancy="global"), **KEEP)
    args = {"how": "weekly"}
    await client.schedule("shop.bill", "weekly", tenant_id="shop-1", cron="@yearly", args=args)
    await client.schedule("shop.report", "weekly", cron="@yearly", args=args)
    await client.pause("shop.report", "weekly", hold=True)
    add_runs("shop.bill", tenant_id="shop-1", schedule_key="weekly", result=json.dumps(args))
    add_runs("shop.report", schedule_key="weekly")
    kept = (
        "select * from pgsched.runs order by id",
        "select * from pgsched.pauses",
        "select key, args from pgsched._schedules order by id",
    )
    before = [db.rows(query) for query in kept]
    add_runs("shop.bill", tenant_id="weekly")

    error = (await erase("weekly")).error
    assert 'a stored schedule of "shop.bill"; the history of "shop.bill"' in error
    assert [db.rows(query) for query in kept] == before


async def test_a_key_that_names_the_tenant_goes_once_its_schedule_is_removed(
    start, client, finished, erase, dumped
):
    await start(job("shop.report", tenancy="global"), **KEEP)
    key = f"report-{GONE}"
    await client.schedule("shop.report", key, cron="@yearly", args={"shop": GONE})
    await finished(await client.trigger("shop.report", key))
    await client.pause("shop.report", key)
    assert 'a stored schedule of "shop.report"' in (await erase(GONE)).error
    await client.unschedule("shop.report", key)
    assert (await erase(GONE)).error is None
    assert dumped(GONE) == []


async def test_earlier_archives_and_those_without_an_index_are_erased_from(
    db, start, declare, archive, add_runs, erase
):
    db.execute('create table analytics."Old $runs %" (like pgsched.runs)')
    db.execute(f"create table analytics.orders as select 1 as id, '{GONE}' as tenant_id")
    await declare(archive="analytics.orders")  # a mistake
    for name in ('analytics."Old $runs %"', archive):
        await declare(archive=name)
        add_runs("shop.bill", tenant_id=GONE)
        add_runs("shop.bill", tenant_id="shop-500")
        db.execute("delete from pgsched.runs")
    await start(job())
    assert (await erase(GONE)).planned == 2
    for name in ('analytics."Old $runs %"', archive):
        assert db.column(f"select tenant_id from {name}") == ["shop-500"]
    assert db.column("select tenant_id from analytics.orders") == [GONE]


async def test_it_does_not_finish_while_the_archive_is_closed_to_it(
    db, start, archive, client, finished
):
    await start(job(), archive=archive)
    db.execute(f"revoke delete on {archive} from app")
    id = await client.erase_tenant(GONE)

    async def error():
        return (await client.get(id)).error

    db.execute((await eventually(error)).partition("Run: ")[2])
    assert (await finished(id)).error is None


def test_another_worker_finishes_what_a_killed_one_began(db, app, worker, add_runs):
    module = app("", "retention=None, poll_interval=0.05")
    for tenant in ("shop-500", GONE) * 3:
        add_runs("shop.bill", 10_000, tenant_id=tenant)
    id = db.value("select pgsched.erase_tenant(%s)", GONE)
    first = worker(module)
    wait_for(lambda: db.value("select counted from pgsched._requests where id = %s", id))
    first.signal(signal.SIGKILL)
    first.wait()
    assert tenants_in_history(db) == [GONE, "shop-500"]
    worker(module)
    assert wait_for(lambda: db.value("select planned from pgsched._requests")) == 30_000
    assert db.value("select count(*) from pgsched.runs where tenant_id = 'shop-500'") == 30_000
    assert tenants_in_history(db) == ["shop-500"]


@pytest.mark.parametrize("id", [None, "", "x" * 513, "a\0b"])
async def test_what_is_no_tenant_id_is_refused(id, either_client):
    with pytest.raises(InvalidRequestError, match="tenant"):
        await either_client.erase_tenant(id)


@pytest.mark.parametrize("id", [None, ""])
def test_sql_refuses_what_is_no_tenant_id(id, db):
    with pytest.raises(psycopg.Error, match="needs a tenant id"):
        db.value("select pgsched.erase_tenant(%s)", id)


async def test_the_command_waits_and_says_how_it_went(start, cli, tenants, add_runs):
    tenants("shop-500")
    await start(job(), **KEEP)
    add_runs("shop.bill", 2, tenant_id=GONE)
    done, again, listed = [
        await asyncio.to_thread(cli, "erase-tenant", id, "--wait")
        for id in (GONE, GONE, "shop-500")
    ]
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Erased 2 rows.")
    assert "No row belonged to that tenant" in again.stdout
    assert listed.returncode == 1
    assert "still lists the tenant" in listed.stderr


@pytest.mark.parametrize(("typed", "requests"), [(b"n\n", 0), (b"y\n", 1)])
def test_the_command_asks_first_at_a_terminal(typed, requests, url, db):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [sys.executable, "-m", "pgsched", "erase-tenant", GONE, "--database-url", url]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert "It cannot be undone." in done.stderr
    assert db.value("select count(*) from pgsched._erasures") == requests
