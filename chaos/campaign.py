"""One seed's run: rounds of faults, a timed kill after each, and then the check."""

import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from random import Random
from typing import Any

import psycopg

from chaos import backlog, business, ledger
from chaos.checker import Period, Violation, check
from chaos.faults import BETWEEN_PAGES, OF_ALL, OF_ONE_WORKER
from chaos.fleet import Place
from chaos.mix import (
    BEAT,
    BILLING,
    BROKEN,
    BYSTANDER,
    DRAINED,
    HELD,
    MIX,
    NEW_NAME,
    OLD_NAME,
    PAGED,
    POISON,
    RATED,
    SMALL_FAN_OUT,
)
from chaos.rig import Rig
from chaos.totals import Result
from chaos.waiting import RigError, happens

_ROUND = 200  # faults between two timed kills
_MORE_REST = 7.5  # seconds, for faults that stop all workers: they must get some work done
_PATIENCE = 90
_STEADY = """
    select array(select pid from pgsched.workers order by 1) = %s::int[]
        and not exists (select from pgsched.workers where seen_at < now() - interval '1.5 s')
        and not exists (select from pgsched.occurrences where job = %s)
        and not exists (select from pgsched._requests where done_at is null and kind <> 'erase')"""
_BUSIEST = """
    select pid from pgsched.occurrences o join pgsched.workers w on w.id = o.worker
    where job = 'chaos.slow' group by 1 order by count(*) desc"""
_OWED = """
    select count(*) from (
        select job, scheduled_at from pgsched.occurrences
        union all select job, scheduled_at from pgsched._pages
        union all select job, scheduled_at from pgsched.waits
        union all select job, next_due_at from pgsched.schedules) owed
    where scheduled_at <= to_timestamp(%s) and job = any (%s)"""
_COUNTED = [*MIX, NEW_NAME, PAGED, HELD, BILLING, DRAINED]
# Left out are a run on its last start after crashes, which takes its turn, and one that needs room
# in a rate.
_RESTARTS = f"""
    select count(*), max(extract(epoch from next.started_at)::float8 - killed.at)
    from unnest(%s::text[], %s::float8[]) killed (worker, at)
    join all_runs lost on lost.worker = killed.worker and lost.error_code = 'WORKER_LOST'
        and lost.finished_at > to_timestamp(killed.at) and lost.attempt < 3
        and lost.job <> '{RATED}'
    join all_runs next
        on next.occurrence_id = lost.occurrence_id and next.attempt = lost.attempt + 1"""
_TWO_CLAIMS = """
    select job, schedule_key, tenant_id from pgsched.occurrences where state = 'running'
    group by 1, 2, 3 having count(*) > 1"""
_EXERCISED = {
    "Exactly-once writes": "select count(*) from writes",
    "Bills": "select count(*) from bills",
    "  made while runs were claimed ahead": "select count(*) from bills where ahead",
    "Runs under a job's new name": f"select count(*) from all_runs where job = '{NEW_NAME}'",
    "Runs of the backlog": f"select count(*) from ledger where job = '{DRAINED}'",
    "Runs with kept logs": "select count(*) from pgsched._run_logs",
    "Alerts": "select count(*) from pgsched.alerts",
    "Archived runs": "select count(*) from archive",
    "Erasures": "select count(request) from leavers",
}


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
        self._saw_two_claims = False

    def run(self, faults: int, runs: int, say: Callable[[str], object]) -> Result:
        rig, result = self._rig, self._result
        since, features = rig.now(), rig.setup.features
        with rig.cluster.repeating(self._watch_claims, 0.25):
            with business.going_on(rig) if features else nullcontext():
                while (left := faults - result.faults.total()) > 0 or result.runs < runs:
                    with backlog.kept_up(rig) if rig.setup.backlog else nullcontext():
                        self._storm(min(left, _ROUND) if left > 0 else _ROUND // 4)
                    self._time_a_kill()
                    result.runs = rig.cluster.value("select count(started_at) from all_runs")
                    struck = result.faults.total()
                    say(f"seed {self._seed}: {struck:,} faults, {result.runs:,} runs")
                if features:
                    self._wait_for(business.HAS_DONE_EACH_THING)
            period = self._settle(since)
            if features:
                self._wait_for(business.HAS_NOTHING_UNDER_WAY)
        for place in rig.places:
            place.close()
            for surprise in place.surprises:
                self._violated("no leader", "a worker gave up", surprise)
        rig.gather_writes()
        with rig.cluster.connect() as connection:
            ledger.load(connection, rig.folder)
            rig.receiver.load(connection)
            result.violations += check(connection, period, rig.setup.tenants, features=features)
            self._count(connection)
        return result

    def _storm(self, size: int) -> None:
        goal = self._result.faults.total() + size
        over, rest = threading.Event(), self._rig.setup.rest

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
            jobs = [
                threads.submit(strike, self._rig, self._of_all, self._random, rest + _MORE_REST)
            ]
            jobs += [
                threads.submit(strike, p, self._of_one, r, rest) for p, r in self._randoms.items()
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
        happens(lambda: rig.cluster.value(_BUSIEST), 10 + BEAT, 0.2)
        pid = rig.cluster.value(_BUSIEST)
        for place in rig.places:
            if place.process.pid == pid:
                worker = rig.cluster.value("select id from pgsched.workers where pid = %s", pid)
                place.send(signal.SIGKILL)
                self._kills[worker] = time.time()
                self._result.faults["timed kill"] += 1
                held = "select count(*) = 0 from pgsched.occurrences where worker = %s"
                self._wait_for(held, worker)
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
        # First the queues: an open transaction holds back vacuum, so they would drain ever slower.
        self._wait_until_ended(self._rig.now())
        change = "update pgsched._schedules set {} where job = %s and key = %s"
        cluster.value(change.format("timing = '{\"cron\": 7}'"), BYSTANDER, "corrupt")
        with cluster.connect() as user, user.transaction():
            user.execute(change.format("args = '1'").encode(), (BYSTANDER, "held"))
            blocked = self._rig.now()
            well = """select count(distinct replace(job, %s, %s)) = %s from pgsched.runs
                where outcome = 'succeeded' and job = any (%s)
                    and scheduled_at > to_timestamp(%s)"""
            jobs = [job for job in MIX if job != BROKEN]
            self._wait_for(well, NEW_NAME, OLD_NAME, len(jobs), [*jobs, NEW_NAME], blocked)
            until = self._rig.now()
            self._wait_until_ended(until)
        return Period(since, blocked, until)

    def _wait_until_ended(self, due_by: float) -> None:
        self._wait_for(f"select ({_OWED}) = 0", due_by, _COUNTED)

    def _wait_for(self, condition: str, *parameters: object) -> None:
        """For as long as the backlog shrinks. After that, the checker says what is wrong."""
        value, began = self._rig.cluster.value, self._rig.now()
        owed = value(_OWED, began, _COUNTED)
        while not happens(lambda: value(condition, *parameters), _PATIENCE, 0.25):
            before, owed = owed, value(_OWED, began, _COUNTED)
            if owed >= before:
                return

    def _watch_claims(self, connection: "psycopg.Connection[Any]") -> None:
        """The ledger cannot see a second claim whose handler never started."""
        if not self._saw_two_claims and (lane := connection.execute(_TWO_CLAIMS).fetchone()):
            self._saw_two_claims = True
            self._violated("one at a time", "a lane had two claims", str(lane))

    def _violated(self, promise: str, what: str, example: str) -> None:
        self._result.violations.append(Violation(promise, what, 1, example))

    def _count(self, connection: "psycopg.Connection[Any]") -> None:
        result = self._result
        ((result.runs,),) = connection.execute("select count(*) from ledger")
        for name, count in _EXERCISED.items():
            ((result.exercised[name],),) = connection.execute(count.encode())
        result.exercised["Runs that released workers began"] = ledger.count_starts(
            path for place in self._rig.places for path in place.released_ledgers
        )
        outcomes = "select coalesce(error_code, outcome), count(*) from all_runs group by 1"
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
