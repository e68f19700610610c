"""Steady load and no faults: do the workers' memory and the tables level off?"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from chaos.rig import Setup, build

_MB = 1 << 20
_SIZES = """
    select relname || ' ' || part, bytes
    from pg_class, lateral (
        values ('table', pg_table_size(oid)), ('indexes', pg_indexes_size(oid))) sizes (part, bytes)
    where relnamespace = 'pgsched'::regnamespace and relkind = 'r'"""
_RUNS = """
    select n_tup_ins from pg_stat_user_tables where relid = 'pgsched.runs'::regclass"""


def peaks(samples: Sequence[int]) -> list[int]:
    """Of each third. Peaks, because vacuum makes a saw of the sizes."""
    size = len(samples)
    return [max(samples[size * third // 3 : size * (third + 1) // 3]) for third in range(3)]


def levels_off(name: str, samples: Sequence[int]) -> bool:
    """The first third warms up.

    A table that grew steadily from nothing would add half again. A worker is large from its start,
    so its leak is a small share of it.
    """
    _, middle, last = peaks(samples)
    return last <= middle * (1.01 if name.endswith("memory") else 1.1) + _MB // 4


def soak(setup: Setup, folder: Path, seconds: float, say: Callable[[str], object]) -> bool:
    series: dict[str, list[int]] = defaultdict(list)
    with build(setup, folder, {"PGSCHED_RETENTION": "30s", "CHAOS_LEDGER": os.devnull}) as rig:
        first = [place.process for place in rig.places]
        began = time.monotonic()
        for sample in range(1, 121):
            time.sleep(max(0, began + seconds * sample / 120 - time.monotonic()))
            for number, place in enumerate(rig.places):
                series[f"worker {number} memory"].append(place.memory)
            with rig.cluster.connect() as connection:
                for name, size in connection.execute(_SIZES):
                    series[name].append(size)
            if sample % 10 == 0:
                rows = rig.cluster.value(_RUNS)
                memory = ", ".join(f"{place.memory / _MB:.1f}" for place in rig.places)
                say(f"{time.monotonic() - began:.0f} s: {rows:,} runs; workers of {memory} MB")
        survived = all(process.poll() is None for process in first)
    say(f"\n{'Peak in each third, in MB':<32}{'first':>9}{'second':>9}{'last':>9}")
    for name, samples in sorted(series.items()):
        if max(samples) > _MB // 8:
            figures = "".join(f"{peak / _MB:9.1f}" for peak in peaks(samples))
            say(f"{name:<32}{figures}  {'level' if levels_off(name, samples) else 'GROWING'}")
    if not survived:
        say("A worker exited.")
    return survived and all(map(levels_off, series, series.values()))
