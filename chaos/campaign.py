"""One seed's run: rounds of faults, a timed kill after each, and then the check."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

import psycopg

from chaos import ledger
from chaos.checker import Period, Violation, check
from chaos.faults import BETWEEN_PAGES, OF_ALL, OF_ONE_WORKER
from chaos.fleet import Place
from chaos.mix import BROKEN, BYSTANDER, HELD, MIX, PAGED, POISON, SMALL_FAN_OUT
from chaos.rig import Rig
from chaos.waiting import RigError, happens

_ROUND = 60
_PATIENCE = 90
_STEADY = """
    select array(select pid from pgsched.workers order by 1) = %s::int[]
        and not exists (select from pgsched.workers where seen_at < now() - interval '1.5 s')
        and not exists (select from pgsched.occurrences where job = %s)
        and not exists (select from pgsched._requests where done_at is null)"""
_BUSIEST = """
    select pid from pgsched.occurrences o join pgsched.workers w on w.id = o.worker
    where job = 'chaos.slow' group by 1 order by count(*) desc"""
_SETTLED = """
    select count(*) = 0 from (
        select job, scheduled_at from pgsched.occurrences
        union all select job, scheduled_at from pgsched._pages
        union all select job, scheduled_at from pgsched.waits
        union all select job, next_due_at from pgsched.schedules) owed
    where scheduled_at <= to_timestamp(%s) and job = any (%s)"""
# A run on its last start after crashes takes its turn, one a worker, and is left out.
_RESTARTS = """
    select count(*), max(extract(epoch from next.started_at)::float8 - killed.at)
    from unnest(%s::text[], %s::float8[]) killed (worker, at)
    join pgsched.runs lost on lost.worker = killed.worker and lost.error_code = 'WORKER_LOST'
        and lost.finished_at > to_timestamp(killed.at) and lost.attempt < 3
    join pgsched.runs next
        on next.occurrence_id = lost.occurrence_id and next.attempt = lost.attempt + 1"""
_TWO_CLAIMS = """
    select job, schedule_key, tenant_id from pgsched.occurrences where state = 'running'
    group by 1, 2, 3 having count(*) > 1"""


@dataclass
class Result:
    faults: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    exactly_once_writes: int = 0
    violations: list[Violation] = field(default_factory=list)
    restarts: int = 0
    longest_restart: float = 0

    def add(self, other: "Result") -> None:
        longest = max(self.longest_restart, other.longest_restart)
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)
        self.longest_restart = longest


class Campaign:
    """The seed fixes the order of the faults. Where each lands depends on the machine's timing."""

    def __init__(self, rig: Rig, seed: int, kinds: Collection[str]) -> None:
        self._rig, self._seed, self._result = rig, seed, Result()
        if rig.setup.tenants <= SMALL_FAN_OUT and not (kinds := set(kinds) - {BETWEEN_PAGES}):
            raise RigError(f"{BETWEEN_PAGES} needs more than {SMALL_FAN_OUT:,} tenants.")
        self._of_one = _deal(OF_ONE_WORKER, kinds, Random(f"{seed} one"))
        self._of_all = _deal(OF_ALL, kinds, Random(f"{seed} all"))
        self._randoms = {place: Random(f"{seed} {n}") for n, place in enumerate(rig.places)}
        self._random = Random(seed)
        self._dealing = threading.Lock()
        self._kills: dict[str, float] = {}

    def run(self, faults: int, runs: int, say: Callable[[str], object]) -> Result:
        rig, result = self._rig, self._result
        since = rig.now()
        with self._watching_claims():
            while (left := faults - result.faults.total()) > 0 or result.runs < runs:
                self._storm(min(left, _ROUND) if left > 0 else _ROUND // 3)
                self._time_a_kill()
                result.runs = rig.cluster.value("select count(started_at) from pgsched.runs")
                say(f"seed {self._seed}: {result.faults.total():,} faults, {result.runs:,} runs")
            period = self._settle(since)
        for place in rig.places:
            place.close()
            for surprise in place.surprises:
                self._violated("no leader", "a worker gave up", surprise)
        rig.gather_writes()
        with rig.cluster.connect() as connection:
            ledger.load(connection, rig.folder)
            result.violations += check(connection, period, rig.setup.tenants)
            self._count(connection)
        return result

    def _storm(self, size: int) -> None:
        goal = self._result.faults.total() + size
        over = threading.Event()

        def strike(target: Any, deck: Iterator[Any], random: Random, rest: float) -> None:
            try:
                while not over.wait(random.uniform(0, rest)):
                    if isinstance(target, Place) and not happens(lambda: target.ready, 1):
                        continue
                    with self._dealing:
                        kind, fault = next(deck, (None, None))
                    if fault is None:
                        return
                    struck = fault(target, random)
                    with self._dealing:
                        self._result.faults[kind or ""] += struck
                        if self._result.faults.total() >= goal:
                            over.set()
            except BaseException:
                over.set()
                raise

        with ThreadPoolExecutor(len(self._randoms) + 1) as threads:
            jobs = [threads.submit(strike, self._rig, self._of_all, self._random, 10)]
            jobs += [
                threads.submit(strike, p, self._of_one, r, 1) for p, r in self._randoms.items()
            ]
            try:
                for job in jobs:
                    job.result()
            finally:
                over.set()

    def _time_a_kill(self) -> None:
        """The bound on a restart holds where the database and another worker are well."""
        rig = self._rig
        for place in rig.places:
            place.proxy.thaw()
        if not self._calm():
            return
        happens(lambda: rig.cluster.value(_BUSIEST), 10, 0.2)
        pid = rig.cluster.value(_BUSIEST)
        for place in rig.places:
            if place.process.pid == pid:
                worker = rig.cluster.value("select id from pgsched.workers where pid = %s", pid)
                place.send(signal.SIGKILL)
                self._kills[worker] = time.time()
                self._result.faults["timed kill"] += 1
                held = "select count(*) = 0 from pgsched.occurrences where worker = %s"
                happens(lambda: rig.cluster.value(held, worker), _PATIENCE, 0.5)  # noqa: B023
                time.sleep(2)  # the rest of the bound

    def _calm(self) -> bool:
        def steady() -> Any:
            pids = sorted(place.process.pid for place in self._rig.places)
            ready = all(place.ready for place in self._rig.places)
            return ready and self._rig.cluster.value(_STEADY, pids, POISON)

        if not (calm := happens(steady, _PATIENCE, 0.25)):
            self._violated("no leader", "the workers did not recover", f"in {_PATIENCE} s")
        return calm

    def _settle(self, since: float) -> Period:
        """Lets all that is due end, beside a corrupt schedule and a user's open transaction."""
        cluster = self._rig.cluster
        change = "update pgsched._schedules set {} where job = %s and key = %s"
        cluster.value(change.format("timing = '{\"cron\": 7}'"), BYSTANDER, "corrupt")
        with cluster.connect() as user, user.transaction():
            user.execute(change.format("args = '1'").encode(), (BYSTANDER, "held"))
            blocked = self._rig.now()
            well = """select count(distinct job) = %s from pgsched.runs where outcome = 'succeeded'
                and job = any (%s) and scheduled_at > to_timestamp(%s)"""
            jobs = [job for job in MIX if job != BROKEN]
            happens(lambda: cluster.value(well, len(jobs), jobs, blocked), _PATIENCE, 0.5)
            until = self._rig.now()
            happens(lambda: cluster.value(_SETTLED, until, [*MIX, PAGED, HELD]), _PATIENCE, 0.5)
        return Period(since, blocked, until)

    @contextmanager
    def _watching_claims(self) -> Iterator[None]:
        """The ledger cannot see a second claim whose handler never started."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(0.25):
                with suppress(psycopg.OperationalError), self._rig.cluster.connect() as connection:
                    while not over.wait(0.25):
                        if lane := connection.execute(_TWO_CLAIMS).fetchone():
                            self._violated("one at a time", "a lane had two claims", str(lane))
                            return

        with ThreadPoolExecutor(1) as thread:
            watching = thread.submit(watch)
            try:
                yield
            finally:
                over.set()
            watching.result()

    def _violated(self, promise: str, what: str, example: str) -> None:
        self._result.violations.append(Violation(promise, what, 1, example))

    def _count(self, connection: "psycopg.Connection[Any]") -> None:
        result = self._result
        ((result.runs,),) = connection.execute("select count(*) from ledger")
        ((result.exactly_once_writes,),) = connection.execute("select count(*) from writes")
        outcomes = "select coalesce(error_code, outcome), count(*) from pgsched.runs group by 1"
        result.outcomes.update(dict(connection.execute(outcomes).fetchall()))
        kills = list(self._kills), list(self._kills.values())
        ((result.restarts, longest),) = connection.execute(_RESTARTS, kills)
        result.longest_restart = longest or 0


def _deal(
    faults: Mapping[str, tuple[Any, int]], kinds: Collection[str], random: Random
) -> Iterator[tuple[str, Any]]:
    """From a shuffled deck, so that no kind is left out for long."""
    deck = [(kind, f) for kind, (f, cards) in faults.items() if kind in kinds for _ in range(cards)]
    while deck:
        random.shuffle(deck)
        yield from deck
