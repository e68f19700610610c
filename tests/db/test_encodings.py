"""Databases that are not UTF8. No run's text may hold up another run."""

import secrets
from urllib.parse import urlsplit

import psycopg
import pytest

from pgsched import (
    Client,
    DatabaseError,
    InvalidRequestError,
    Scheduler,
    SyncClient,
    Tenant,
    TenantTable,
)
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, eventually, with_parts

TEXT = "é € 日本"
STORED = {
    "SQL_ASCII": TEXT,
    "LATIN1": r"é \u20ac \u65e5\u672c",
    "WIN1252": r"é € \u65e5\u672c",
    "EUC_JP": r"é \u20ac 日本",
}


@pytest.fixture(params=STORED)
def encoding(request):
    return request.param


@pytest.fixture
def url(postgres, encoding):
    name = f"encoded_{secrets.token_hex(4)}"
    with Database(postgres.url) as admin:
        admin.execute(f"create database {name} encoding '{encoding}' template template0")
        url = with_parts(postgres.url, database=name)
        migrate(Dsn.parse(url))
        yield url
        admin.execute(f"drop database {urlsplit(url).path[1:]} with (force)")


@pytest.fixture
def db(url):
    with Database(f"{url}?client_encoding=UTF8") as database:
        yield database


async def runs_of(client, job, count=1):
    async def recorded():
        return len(runs := await client.runs(job)) >= count and runs

    return await eventually(recorded)


async def test_errors_results_and_progress_hold_up_no_other_run(url, encoding, client, caplog):
    scheduler = Scheduler(url, poll_interval=0.1)

    @scheduler.job("t.error")
    async def error():
        raise ValueError(TEXT)

    @scheduler.job("t.progress")
    async def progress(execution):
        await execution.save_progress(TEXT)

    scheduler.job("t.result")(lambda: TEXT)
    scheduler.job("t.accent")(lambda: "é")
    jobs = ("t.error", "t.progress", "t.result", "t.accent")
    async with scheduler:
        for job in jobs:
            await client.trigger(job)
        failed, saved, odd, accent = [(await runs_of(client, job))[0] for job in jobs]
        assert scheduler.health().ok
    assert failed.error == f"ValueError: {STORED[encoding]}"
    assert (accent.outcome, accent.result, odd.outcome) == ("succeeded", "é", "succeeded")
    if encoding == "SQL_ASCII":
        assert (odd.result, saved.outcome) == (TEXT, "succeeded")
    else:
        assert (odd.result, saved.outcome) == (None, "failed")
        assert f"encoding, {encoding}, lacks" in caplog.text
        assert "or a UTF8 database" in saved.error


async def test_a_tenant_id_that_cannot_be_stored_fails_alone(url, encoding, client):
    class Directory:
        async def tenants(self):
            return [Tenant("é"), Tenant(TEXT), Tenant("zoned", time_zone=TEXT)]

    scheduler = Scheduler(url, tenants=Directory(), poll_interval=0.1)
    scheduler.job("t.job", tenancy="per-tenant", cron="0 0 1 1 *", time_zone="tenant")(lambda: 1)
    async with scheduler:
        await client.trigger("t.job")
        runs = await runs_of(client, "t.job", 3)
    succeeded = {run.tenant_id for run in runs if run.outcome == "succeeded"}
    assert succeeded == ({"é", TEXT} if encoding == "SQL_ASCII" else {"é"})
    assert {run.error_code for run in runs} == {None, "INVALID_TENANT"}


async def test_accents_pass_through_definitions_keys_and_arguments(url, client, tenants):
    tenants("é")
    directory = TenantTable("pgsched.tenants", where="id <> 'à'")
    scheduler = Scheduler(url, tenants=directory, poll_interval=0.1)

    @scheduler.job("t.job", tenancy="per-tenant")
    async def job(execution):
        return [execution.tenant_id, execution.args]

    async with scheduler:
        with SyncClient(url) as blocking, psycopg.connect(url) as own:
            blocking.schedule("t.job", "clé", tenant_id="é", args="à", cron="0 0 1 1 *", on=own)
        await client.trigger("t.job", "clé", tenant_id="é")
        (run,) = await runs_of(client, "t.job")
    assert (run.schedule_key, run.result) == ("clé", ["é", "à"])


@pytest.mark.parametrize("encoding", ["SQL_ASCII"])
async def test_bytes_that_are_not_utf8_never_reach_a_claim(url, db, client):
    latin1 = r"convert_from('caf\351', 'SQL_ASCII')"
    db.execute(
        f"insert into pgsched.tenants values ('good'), ({latin1}), ('x' || repeat('é', 300))"
    )
    scheduler = Scheduler(url, poll_interval=0.1)
    scheduler.job("t.job", tenancy="per-tenant")(lambda: None)
    async with scheduler:
        with pytest.raises(psycopg.Error, match="not UTF-8"):
            db.execute(f"select pgsched.trigger('t.job', args => to_jsonb({latin1}))")
        await client.trigger("t.job")
        runs = await runs_of(client, "t.job", 3)
    assert {run.tenant_id: run.error_code for run in runs} == {
        "good": None,
        r"caf\351": "INVALID_TENANT",
        "x" + "é" * 49: "INVALID_TENANT",
    }


@pytest.mark.parametrize("encoding", ["LATIN1"])
async def test_a_client_is_told_why_its_text_is_refused(url):
    scheduler = Scheduler(url)
    scheduler.job("t.job")(lambda: None)
    async with scheduler, Client(url) as client:
        with pytest.raises(DatabaseError, match="or a UTF8 database"):
            await client.trigger("t.job", args=TEXT)
        with psycopg.connect(url) as own, pytest.raises(InvalidRequestError, match="'€'"):
            await client.trigger("t.job", args=TEXT, on=own)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
async def test_kept_logs_and_reasons_are_stored_as_the_encoding_allows(url, encoding):
    scheduler = Scheduler(url, keep_logs="all")
    scheduler.job("t.job")(lambda execution: execution.logger.info(TEXT))
    async with scheduler, Client(url) as client:
        await scheduler.run_now("t.job")
        await client.pause("t.job", reason=TEXT)
    with psycopg.connect(url, client_encoding="UTF8") as own:
        stored = own.execute("select message, reason from pgsched.run_logs, pgsched.audit")
        assert stored.fetchall() == [(STORED[encoding], STORED[encoding])]
