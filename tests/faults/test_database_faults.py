"""PostgreSQL fails under a worker that has only what ``migrate --grant`` gives."""

import shutil
import signal
import tempfile
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from chaos import faults
from chaos.cluster import Cluster
from chaos.rig import ROLE
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from support import Database, wait_for

WAITS_TO_BE_RELEASED = """
    @scheduler.job("t.long")
    async def long(execution):
        print("holding")
        while not (HERE / "released").exists():
            await asyncio.sleep(0.05)
        await execution.save_progress(1)
"""


@pytest.fixture(scope="module")
def cluster():
    folder = Path(tempfile.mkdtemp(prefix="pgsched-", dir="/tmp"))
    folder.chmod(0o711)
    with Cluster(folder) as cluster:
        cluster.value(f"create role {ROLE} login password 'secret'")
        migrate(Dsn.parse(cluster.primary.url), grant=ROLE)
        yield cluster
    shutil.rmtree(folder)


@pytest.fixture
def url(cluster):
    cluster.primary.start()
    cluster.value("truncate pgsched.runs, pgsched._occurrences, pgsched._workers")
    hosts = ",".join(f"127.0.0.1:{port}" for port in cluster.ports)
    return f"postgresql://{ROLE}:secret@{hosts}/postgres"


@pytest.mark.parametrize(
    "kind",
    ["restart", "crash", "terminate-backends", "no-free-connections", "read-only", "failover"],
)
def test_a_fault_shorter_than_the_lease_interrupts_no_run(
    kind, cluster, app, start, endings, goes_on, tmp_path
):
    app(WAITS_TO_BE_RELEASED)
    worker = start(lease="2m")
    cluster.value("select pgsched.trigger('t.long')")
    wait_for(lambda: "holding" in worker.output)
    fault, _ = faults.OF_ALL[kind]
    assert fault(SimpleNamespace(cluster=cluster, private=cluster, bouncer=None), Random(1))
    (tmp_path / "released").touch()
    with Database(cluster.primary.url) as db:
        assert endings("t.long", db) == ["succeeded"]
        goes_on(db)
        assert db.value("select count(*) from pgsched.runs where outcome = 'failed'") == 0
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0


def test_an_outage_longer_than_the_lease_aborts_the_run_and_buries_nobody(
    cluster, app, start, endings
):
    app("""
        @scheduler.job("t.long")
        async def long(execution):
            if execution.attempt == 1:
                print("holding")
                await execution.signal.wait()
                print(execution.signal.reason)
    """)
    workers = start(lease=5), start(lease=5)
    everyone = "select array_agg(id order by id) from pgsched.workers"
    before = cluster.value(everyone)
    cluster.value("select pgsched.trigger('t.long')")
    wait_for(lambda: any("holding" in worker.output for worker in workers))
    cluster.primary.stop()
    wait_for(lambda: any("lease-lost" in worker.output for worker in workers))
    cluster.primary.start()
    with Database(cluster.primary.url) as db:
        assert endings("t.long", db) == ["WORKER_LOST", "succeeded"]
    assert cluster.value(everyone) == before


def test_a_worker_waits_for_a_database_that_is_down_as_it_starts(cluster, app, worker, goes_on):
    app()
    cluster.primary.stop()
    process = worker("app.py", env={"PGSCHED_START_TIMEOUT": "2m"})
    wait_for(lambda: "will try again" in process.output, 60)
    cluster.primary.start()
    with Database(cluster.primary.url) as db:
        goes_on(db)


def test_a_worker_gives_up_on_a_database_that_stays_down(cluster, app, worker):
    app()
    cluster.primary.stop()
    process = worker("app.py", env={"PGSCHED_START_TIMEOUT": "300ms"})
    assert process.wait() == 1
    assert "Cannot reach the database" in process.output
    assert "secret" not in process.output


def test_a_worker_stops_on_sigterm_while_the_database_is_down(cluster, app, start):
    app()
    worker = start()
    cluster.primary.stop()
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
