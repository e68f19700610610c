"""Short runs of the rig, and the proof that its checker can fail."""

import shutil
import tempfile
from pathlib import Path

import pytest

from chaos.campaign import Campaign
from chaos.faults import KINDS
from chaos.rig import Setup, build
from chaos.soak import levels_off
from support import require_program

pytestmark = pytest.mark.timeout(400)


def campaign(faults, kinds=KINDS, seed=1, **setup):
    folder = Path(tempfile.mkdtemp(prefix="pgsched-chaos-", dir="/tmp"))
    folder.chmod(0o711)
    try:
        with build(Setup(workers=2, tenants=30, **setup), folder) as rig:
            return Campaign(rig, seed, kinds).run(faults, 1, print)
    finally:
        shutil.rmtree(folder)


@pytest.mark.parametrize("pgbouncer", [False, True], ids=["direct", "pgbouncer"])
def test_a_short_seeded_run_breaks_no_promise(pgbouncer):
    if pgbouncer:
        require_program("pgbouncer")
    result = campaign(12, seed=1 + pgbouncer, pgbouncer=pgbouncer)
    assert result.violations == []
    assert result.faults.total() >= 12
    assert result.exactly_once_writes > 0
    assert result.outcomes["WORKER_LOST"] > 0


@pytest.mark.parametrize(
    ("removed", "kind", "faults", "promise"),
    [
        ("fence", "suspend-writer", 1, "fenced"),
        ("lane-index", "cut", 1, "one at a time"),
        ("checkpoint", "cut", 6, "planned once"),
    ],
)
def test_the_checker_goes_red_without_a_safeguard(removed, kind, faults, promise):
    result = campaign(faults, [kind], sabotage=removed)
    assert promise in {violation.promise for violation in result.violations}


def test_the_soak_tells_a_saw_from_a_slope():
    assert levels_off("table", [(10 + minute % 5) << 20 for minute in range(60)])
    assert not levels_off("table", [(10 + minute) << 20 for minute in range(60)])
    assert not levels_off("memory", [(600 + minute) * 100_000 for minute in range(60)])
