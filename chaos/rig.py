"""Everything that one seed runs on: the servers, the proxies and the workers."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from chaos import sabotage
from chaos.bouncer import PgBouncer
from chaos.cluster import Cluster, Server
from chaos.fleet import Place, Program, released
from chaos.given import GivenServer
from chaos.mix import BEAT, BYSTANDER, CROWD, HELD, MISTYPED_KEY, MIX, TYPED
from chaos.proxy import HOST, Proxy
from chaos.receiver import Receiver, receiving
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

_TABLES_OF_FEATURES = f"""
    create table bills (
        occurrence_id bigint, attempt integer, tenant bigint, day date, ahead boolean);
    create table billing_triggers (at timestamptz, asked_at timestamptz default now());
    create table leavers (id bigint, joined_at timestamptz default now(), request bigint);
    create table archive (like pgsched.runs);
    create index on archive (id);
    create view all_runs as table pgsched.runs union all table archive;
    grant insert on bills to {ROLE};
    grant select, insert, update, delete on archive to {ROLE};"""
_STORE_TYPED = "select pgsched.schedule(%s, %s, args => %s::jsonb, every => %s * interval '1 s')"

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
    features: bool = True  # two more workers bill, alerts are sent, and tenants are erased
    released: bool = True  # one more worker is of the last release, and some of those that bill
    backlog: int = 0  # two more workers drain fan-outs to so many tenants, one after another
    rest: float = 0.5  # the longest pause between two faults of one worker, in seconds


@dataclass
class Rig:
    setup: Setup
    folder: Path
    cluster: Server
    receiver: Receiver
    stack: ExitStack  # closed when the rig is taken down
    env: dict[str, str]  # of every worker
    login: str
    bouncer: PgBouncer | None = None
    places: list[Place] = field(default_factory=list)

    @property
    def mended(self) -> Path:
        """One job fails until this file exists."""
        return self.folder / "mended"

    def add_place(self, name: str, programs: Sequence[Program]) -> Place:
        """Behind a proxy of its own."""
        host, targets = self.cluster.host, self.cluster.ports
        if self.bouncer is not None:
            host, targets = HOST, [self.bouncer.port]
        proxy = self.stack.enter_context(Proxy(*targets, host=host))
        hosts = ",".join(f"{HOST}:{port}" for port in proxy.ports)
        database = quote(self.cluster.value("select current_database()"), safe="")
        url = f"postgresql://{self.login}@{hosts}/{database}?sslmode=disable"
        env = {"PGSCHED_DATABASE_URL": url, **self.env}
        self.places.append(self.stack.enter_context(Place(name, self.folder, proxy, programs, env)))
        return self.places[-1]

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
            create table drains (at timestamptz);
            create table {CROWD} (id bigint primary key);
            insert into {CROWD} select generate_series(1, {setup.backlog});
            grant select on {CROWD} to {ROLE};
            {_NOTE_HELD_CLAIMS}
            {_TABLES_OF_FEATURES}
            grant insert on writes, held_claims to {ROLE};
            {sabotage.IN_DATABASE.get(setup.sabotage, "")}"""
        )
        receiver = stack.enter_context(receiving())
        rig = Rig(setup, folder, cluster, receiver, stack, dict(env), f"{ROLE}:{password}")
        rig.env |= {"CHAOS_SABOTAGE": setup.sabotage, "CHAOS_MENDED": str(rig.mended)}
        if cluster.has_citus:
            cluster.value(_DISTRIBUTE)
            rig.env["CHAOS_DIRECTORY"] = rig.directory
        cluster.value(f"insert into {rig.directory} select generate_series(1, {setup.tenants})")
        if setup.pgbouncer:
            bouncer = PgBouncer(cluster.ports[0], ROLE, password, cluster.host)
            rig.bouncer = stack.enter_context(bouncer)
        for name, programs in _fleet(rig).items():
            rig.add_place(name, programs)
        happens(lambda: all(place.ready or place.surprises for place in rig.places), 120)
        for place in rig.places:
            if not place.ready:
                raise RigError(f"A worker did not start. {' '.join(place.surprises[:1])}")
        _store_schedules(cluster)
        yield rig


def _fleet(rig: Rig) -> dict[str, list[Program]]:
    """Two places each keep one name of the renamed job. The others deploy it and roll it back."""
    setup = rig.setup
    env = {"PGSCHED_ARCHIVE": "public.archive"}  # the checker needs the runs that retention takes
    if setup.features:
        env["PGSCHED_ALERT_URL"] = rig.receiver.url
    names = [Program("chaos.app", env), Program("chaos.app", env | {"CHAOS_RENAMED": "1"})]
    fleet = {f"worker{n}": names[n : n + 1] or names for n in range(setup.workers)}
    if setup.features:
        fleet |= _pair(rig, "biller", "chaos.billing_app")
    if setup.backlog:
        fleet |= _pair(rig, "drainer", "chaos.draining_app")
    if setup.released:
        fleet["released"] = [released("chaos.released_app", rig.folder)]
    return fleet


def _pair(rig: Rig, name: str, app: str) -> dict[str, list[Program]]:
    """The second place alternates between the last release and this version."""
    older = [released(app, rig.folder)] if rig.setup.released else []
    return {f"{name}0": [Program(app)], f"{name}1": [*older, Program(app)]}


def _store_schedules(cluster: Server) -> None:
    with SyncClient(cluster.url) as client:
        for job, entry in MIX.items():
            for key in range(1, entry.keys + 1):
                if job != TYPED:
                    client.schedule(job, str(key), every=entry.period)
                    continue
                # Through SQL, as the client would refuse the arguments that do not fit.
                args = {"number": key, "due": "soon" if str(key) == MISTYPED_KEY else "2030-01-02"}
                cluster.value(_STORE_TYPED, job, str(key), json.dumps(args), entry.period)
        for key in range(8):
            client.schedule(HELD, str(key), every=BEAT)
        for name in ("corrupt", "held"):
            client.schedule(BYSTANDER, name, every=BEAT)
