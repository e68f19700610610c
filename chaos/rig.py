"""Everything that one seed runs on: the servers, the proxies and the workers."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from chaos import sabotage
from chaos.bouncer import PgBouncer
from chaos.cluster import Cluster, Server
from chaos.fleet import Place
from chaos.given import GivenServer
from chaos.mix import BYSTANDER, HELD, MIX
from chaos.proxy import HOST, Proxy
from chaos.waiting import RigError, happens
from pgsched import SyncClient
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from tools.given_server import borrow_database

ROLE = "chaos_worker"
# A suspended worker may begin a run long after its claim, so a hold is judged on the claims.
_NOTE_HELD_CLAIMS = f"""
    create table holds (since timestamptz, until timestamptz);
    create table held_claims (at timestamptz);
    create function note_claim() returns trigger language plpgsql as
    $$ begin insert into public.held_claims values (new.started_at); return null; end $$;
    create trigger note_claim after update of attempt on pgsched._occurrences for each row
        when (new.job = '{HELD}' and new.attempt > old.attempt) execute function note_claim();"""

# On Citus the directory and the exactly-once writes are on the data nodes.
_DISTRIBUTED_DIRECTORY = "public.tenants"
_DISTRIBUTE = f"""
    create table {_DISTRIBUTED_DIRECTORY} (id bigint primary key);
    grant select on {_DISTRIBUTED_DIRECTORY} to {ROLE};
    select create_distributed_table('{_DISTRIBUTED_DIRECTORY}', 'id', shard_count => 4);
    select create_distributed_table('writes', 'key', shard_count => 4)"""


@dataclass(frozen=True)
class Setup:
    workers: int = 3
    tenants: int = 3_000
    pgbouncer: bool = False
    sabotage: str = ""
    server: str = ""  # the URL of an existing one


@dataclass
class Rig:
    setup: Setup
    folder: Path
    cluster: Server
    bouncer: PgBouncer | None
    places: list[Place]

    @property
    def private(self) -> Cluster:
        if not isinstance(self.cluster, Cluster):
            raise RigError("This fault needs the rig's own server.")
        return self.cluster

    @property
    def directory(self) -> str:
        return _DISTRIBUTED_DIRECTORY if self.cluster.has_citus else "pgsched.tenants"

    def gather_writes(self) -> None:
        """Brings them to the coordinator, where the checker joins them to its own tables."""
        if self.cluster.has_citus:
            self.cluster.value("select recover_prepared_transactions()")
            self.cluster.value("select undistribute_table('writes')")

    def now(self) -> float:
        return float(self.cluster.value("select extract(epoch from clock_timestamp())"))


@contextmanager
def build(setup: Setup, folder: Path, env: Mapping[str, str] = {}) -> Iterator[Rig]:
    """The workers' role has only what ``migrate --grant`` gives, and the application's table."""
    with ExitStack() as stack:
        cluster: Server
        if setup.server:
            password = stack.enter_context(borrow_database(setup.server, ROLE))
            cluster = GivenServer(setup.server)
        else:
            cluster, password = stack.enter_context(Cluster(folder)), secrets.token_hex(12)
            cluster.value(f"create role {ROLE} login password '{password}'")
        migrate(Dsn.parse(cluster.url), grant=ROLE)
        cluster.value(
            f"""create table writes (job text, key text, scheduled_at timestamptz, attempt integer);
            create table paged (key text);
            {_NOTE_HELD_CLAIMS}
            grant insert on writes, held_claims to {ROLE};
            {sabotage.IN_DATABASE.get(setup.sabotage, "")}"""
        )
        rig = Rig(setup, folder, cluster, None, [])
        if cluster.has_citus:
            cluster.value(_DISTRIBUTE)
            env = {"CHAOS_DIRECTORY": rig.directory, **env}
        cluster.value(f"insert into {rig.directory} select generate_series(1, {setup.tenants})")
        database = quote(cluster.value("select current_database()"), safe="")
        host, targets = cluster.host, cluster.ports
        if setup.pgbouncer:
            rig.bouncer = stack.enter_context(PgBouncer(targets[0], ROLE, password, host))
            host, targets = HOST, [rig.bouncer.port]
        for number in range(setup.workers):
            proxy = stack.enter_context(Proxy(*targets, host=host))
            hosts = ",".join(f"{HOST}:{port}" for port in proxy.ports)
            url = f"postgresql://{ROLE}:{password}@{hosts}/{database}?sslmode=disable"
            own = {"PGSCHED_DATABASE_URL": url, "CHAOS_SABOTAGE": setup.sabotage, **env}
            rig.places.append(stack.enter_context(Place(f"worker{number}", folder, proxy, own)))
        happens(lambda: all(place.ready or place.surprises for place in rig.places), 120)
        for place in rig.places:
            if not place.ready:
                raise RigError(f"A worker did not start. {' '.join(place.surprises[:1])}")
        _store_schedules(cluster.url)
        yield rig


def _store_schedules(url: str) -> None:
    with SyncClient(url) as client:
        for job, entry in MIX.items():
            for key in range(1, entry.keys + 1):
                client.schedule(job, str(key), every=entry.period)
        for key in range(8):
            client.schedule(HELD, str(key), every=1)
        for name in ("corrupt", "held"):
            client.schedule(BYSTANDER, name, every=1)
