"""Steady load and no faults: does each worker and table level off, or grow only as stated?"""

import os
import signal
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from chaos import business
from chaos.fleet import Place, Program
from chaos.mix import DEPLOYED, MIX, ONE_OFF
from chaos.rig import Rig, Setup, build

_MB = 1 << 20
_RETENTION = 30
_MOST_SAMPLES = 120
_DEPLOY_EVERY = 3.0
_RETENTION_LAG = 35  # until a round of retention has passed, and then a new worker's first
_MOST_BYTES_A_ROW = 2_000
_SIZES = """
    select relname, pg_table_size(oid), pg_indexes_size(oid)
    from pg_class where relnamespace = 'pgsched'::regnamespace and relkind = 'r'"""
_RUNS = """
    select n_tup_ins from pg_stat_user_tables where relid = 'pgsched.runs'::regclass"""
_ACT = f"""
    select pgsched.schedule('{ONE_OFF}', gen_random_uuid()::text, at => now() + interval '1 s'),
        pgsched.pause('{DEPLOYED}'), pgsched.resume('{DEPLOYED}')"""
_JOBS = "(select count(*) from pgsched._jobs)"


class Growth(NamedTuple):
    statement: str
    most_rows: str  # in SQL, from what the load has done


STATED = {
    "_periods": Growth("a row for each period that is done", "select count(*) from bills"),
    "_schedules": Growth(
        "a row for each schedule, fired one-offs included",
        f"select {_JOBS} + {sum(entry.keys for entry in MIX.values()) + 10} + %(rounds)s",
    ),
    "audit": Growth(
        "a row for each action and deploy, for 400 days",
        f"select 2 * {_JOBS} + 2 * %(rounds)s + %(deploys)s + count(request) from leavers",
    ),
    "_alerts": Growth(
        "a row for each alert, for 30 days after it resolves", f"select {_JOBS} + %(alerts)s"
    ),
    "_definitions": Growth(
        "a job's newest 50, and those within its retention",
        f"select 2 * {_JOBS} + least(%(deploys)s, 50 + %(recent_deploys)s)",
    ),
    "_former_workers": Growth(
        "a row for each worker that has gone, for 7 days",
        "select %(deploys)s + 20",  # a worker that stalls past its lease joins anew
    ),
    "_requests": Growth(
        "a row for each erasure, and other requests within their retention",
        "select count(*) + 6 from leavers",
    ),
}


def peaks(samples: Sequence[int]) -> list[int]:
    """Of each third. Peaks, because vacuum makes a saw of the sizes."""
    return [max(third) for third in _thirds(samples)]


def levels_off(name: str, samples: Sequence[int]) -> bool:
    """The first third warms up.

    A table that grew steadily from nothing would add half again. A worker is large from its start,
    so its leak is a small share of it. Rows show a leak that is too slow to show in bytes: their
    lowest count would double.
    """
    if name.endswith("rows"):
        *earlier, last = map(min, _thirds(samples))
        return last <= max(earlier) * 1.5 + 10  # one sample may find a busy table nearly empty
    _, middle, last = peaks(samples)
    return last <= middle * (1.01 if name.endswith("memory") else 1.1) + _MB // 4


def grows_as_stated(rows: int, most_rows: int, size: int) -> bool:
    return rows <= most_rows and size <= 4 * _MB + rows * _MOST_BYTES_A_ROW


def soak(setup: Setup, folder: Path, seconds: float, say: Callable[[str], object]) -> bool:
    env = {"PGSCHED_RETENTION": f"{_RETENTION}s", "CHAOS_LEDGER": os.devnull}
    series: dict[str, list[int]] = defaultdict(list)
    samples = max(3, min(_MOST_SAMPLES, int(seconds)))
    with build(setup, folder, env) as rig, business.going_on(rig):
        places = list(rig.places)
        first = [place.process for place in places]
        load, began = _Load(rig), time.monotonic()
        for sample in range(1, samples + 1):
            load.go_on(until=began + seconds * sample / samples)
            for number, place in enumerate(places):
                series[f"worker {number} memory"].append(place.memory)
            with rig.cluster.connect() as connection:
                for name, value in _measure(connection).items():
                    series[name].append(value)
            if sample % 10 == 0:
                rows = rig.cluster.value(_RUNS)
                memory = ", ".join(f"{place.memory / _MB:.1f}" for place in places)
                say(f"{time.monotonic() - began:.0f} s: {rows:,} runs; workers of {memory} MB")
        survived = all(process.poll() is None for process in first)
        most_rows = load.most_rows()
    level = _judge_levels({k: v for k, v in series.items() if k.split()[0] not in STATED}, say)
    as_stated = _judge_growth({name: values[-1] for name, values in series.items()}, most_rows, say)
    if not survived:
        say("A worker exited.")
    return survived and level and as_stated


class _Load:
    """Adds what only the soak needs: one-offs, actions for the audit, and deploys."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._rounds = rig, 0
        self._deployer: Place = rig.add_place("deployer", [Program("chaos.deployed_app")])
        self._deploys = deque([time.monotonic()])

    def go_on(self, until: float) -> None:
        while (now := time.monotonic()) < until:
            if self._deployer.ready:  # so its job is known
                self._rig.cluster.value(_ACT)
                self._rounds += 1
                if now > self._deploys[-1] + _DEPLOY_EVERY:
                    self._deployer.send(signal.SIGTERM)
                    self._deploys.append(now)
            time.sleep(min(1, until - now))

    def most_rows(self) -> dict[str, int]:
        since = time.monotonic() - _RETENTION - _RETENTION_LAG
        done = {
            "rounds": self._rounds,
            "deploys": self._deployer.lives,
            "recent_deploys": sum(at > since for at in self._deploys),
            "alerts": len({id for id, _ in self._rig.receiver.heard}),
        }
        with self._rig.cluster.connect() as connection:
            return {
                table: connection.execute(growth.most_rows.encode(), done).fetchall()[0][0]
                for table, growth in STATED.items()
            }


def _thirds(samples: Sequence[int]) -> list[Sequence[int]]:
    size = len(samples)
    return [samples[size * third // 3 : size * (third + 1) // 3] for third in range(3)]


def _measure(connection: "psycopg.Connection[Any]") -> dict[str, int]:
    measures: dict[str, int] = {}
    for name, table, indexes in connection.execute(_SIZES).fetchall():
        ((rows,),) = connection.execute(f"select count(*) from pgsched.{name}")
        measures |= {f"{name} table": table, f"{name} indexes": indexes, f"{name} rows": rows}
    return measures


def _judge_levels(series: dict[str, list[int]], say: Callable[[str], object]) -> bool:
    say(f"\n{'Peak in each third, in MB':<32}{'first':>9}{'second':>9}{'last':>9}")
    for name, samples in sorted(series.items()):
        is_level = levels_off(name, samples)
        if name.endswith("rows"):
            if not is_level:
                figures = "".join(f"{min(third):9,}" for third in _thirds(samples))
                say(f"{name + ', fewest':<32}{figures}  GROWING")
        elif max(samples) > _MB // 8:
            figures = "".join(f"{peak / _MB:9.1f}" for peak in peaks(samples))
            say(f"{name:<32}{figures}  {'level' if is_level else 'GROWING'}")
    return all(map(levels_off, series, series.values()))


def _judge_growth(
    last: dict[str, int], most_rows: dict[str, int], say: Callable[[str], object]
) -> bool:
    say(f"\n{'Stated growth':<32}{'rows':>9}{'at most':>9}{'MB':>9}")
    passed = True
    for table, most in most_rows.items():
        rows, size = last[f"{table} rows"], last[f"{table} table"] + last[f"{table} indexes"]
        passed &= (holds := grows_as_stated(rows, most, size))
        verdict = "as stated" if holds else "MORE THAN STATED"
        say(f"{table:<32}{rows:9,}{most:9,}{size / _MB:9.1f}  {verdict}: {STATED[table].statement}")
    return passed
