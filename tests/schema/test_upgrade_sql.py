"""What the migration from the last release does to a database, run directly or printed."""

import pytest

from pgsched._db.dsn import Dsn
from pgsched._db.schema import SCHEMA_VERSION, migrate
from support import Database, wait_for
from tools import released as last_release

FROM_THE_RELEASE = "migrate", "--sql", "--from", last_release.SCHEMA_VERSION
HISTORY = """
insert into pgsched.runs (occurrence_id, attempt, job, tenant_id, scheduled_at, origin, outcome)
select n, 1, 'shop.report', n % 50, now() - n / 50 * interval '1 hour', 'schedule',
    case n % 7 when 0 then 'failed' else 'succeeded' end
from generate_series(1, 2000) n
"""
FILES_OF_THE_HISTORY = """
select relname, relfilenode from pg_class
where oid = 'pgsched.runs'::regclass
    or oid in (select indexrelid from pg_index where indrelid = 'pgsched.runs'::regclass)
order by 1
"""
WORK_ON_THE_HISTORY = """
select seq_scan, seq_tup_read, n_tup_ins, n_tup_upd, n_tup_del,
    -- Looking up the highest id reads a few entries, whatever the size of the history.
    (select sum(idx_tup_read) > 20 from pg_stat_user_indexes where relid = t.relid) as scanned
from pg_stat_user_tables t where relid = 'pgsched.runs'::regclass
"""
OTHER_SESSIONS = """
select count(*) from pg_stat_activity
where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


def footprint(db):
    """The history's files, and the work done on it. A session reports its work as it ends."""
    wait_for(lambda: db.value(OTHER_SESSIONS) == 0)
    return db.rows(FILES_OF_THE_HISTORY), db.rows(WORK_ON_THE_HISTORY)


@pytest.fixture
def with_history(released_url, psql):
    assert psql(released_url, HISTORY).returncode == 0
    with Database(released_url) as db:
        yield db


def test_migrating_neither_rewrites_nor_scans_nor_indexes_the_history(with_history):
    before = footprint(with_history)
    assert before[1][0]["n_tup_ins"] == 2000
    assert migrate(Dsn.parse(with_history.url)) is True
    assert footprint(with_history) == before


@pytest.mark.parametrize(
    "costly",
    [
        "alter table pgsched.runs add column drawn float8 default random()",
        "alter table pgsched.runs add check (attempt > 0)",
        "create index on pgsched.runs (worker)",
        "set enable_seqscan = off; select count(*) from pgsched.runs where outcome <> 'succeeded'",
    ],
)
def test_a_costly_step_would_be_noticed(with_history, psql, costly):
    before = footprint(with_history)
    assert psql(with_history.url, costly).returncode == 0
    assert footprint(with_history) != before


def test_the_printed_upgrade_makes_the_same_schema_as_migrating(
    guest, url, released_url, current, psql, dump
):
    printed = current.cli(None, *FROM_THE_RELEASE, "--grant", guest["user"])
    assert printed.returncode == 0, printed.stderr
    applied = psql(released_url, printed.stdout)
    assert applied.returncode == 0, applied.stderr
    migrate(Dsn.parse(url), grant=guest["user"])
    assert dump(released_url) == dump(url)
    assert migrate(Dsn.parse(released_url)) is False


def test_the_printed_upgrade_is_refused_on_another_version(url, empty_url, current, psql, dump):
    script, before = current.cli(None, *FROM_THE_RELEASE).stdout, dump(url)
    refusal = psql(url, script)
    assert refusal.returncode != 0
    assert f"the database has version {SCHEMA_VERSION}" in refusal.stderr
    assert dump(url) == before
    assert psql(empty_url, script).returncode != 0
    with Database(empty_url) as empty:
        assert empty.value("select to_regnamespace('pgsched')") is None


@pytest.mark.parametrize("version", [SCHEMA_VERSION, 99, -1])
def test_no_upgrade_is_printed_from_a_version_that_has_none(current, version):
    done = current.cli(None, "migrate", "--sql", f"--from={version}")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert str(version) in done.stderr
