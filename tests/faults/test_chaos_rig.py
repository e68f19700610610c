"""Short runs of the rig, and the proof that its checker can fail."""

import shutil
import tempfile
from pathlib import Path

import pytest

from chaos.campaign import Campaign
from chaos.faults import BETWEEN_PAGES, KINDS
from chaos.mix import SMALL_FAN_OUT
from chaos.rig import Setup, build
from chaos.soak import levels_off
from support import require_program

pytestmark = pytest.mark.timeout(400)


def campaign(faults, kinds=KINDS, seed=1, tenants=30, **setup):
    folder = Path(tempfile.mkdtemp(prefix="pgsched-chaos-", dir="/tmp"))
    folder.chmod(0o711)
    try:
        with build(Setup(workers=2, tenants=tenants, **setup), folder) as rig:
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


def test_the_checker_notices_options_that_do_not_hold():
    result = campaign(3, ["hold"], sabotage="options")
    broken = {violation.promise for violation in result.violations}
    assert broken >= {"within its rate", "held", "in order", "remembered"}


def test_each_tenant_runs_once_when_workers_are_killed_between_pages():
    result = campaign(2, [BETWEEN_PAGES], tenants=2 * SMALL_FAN_OUT + 1)
    assert result.faults[BETWEEN_PAGES] == 2
    assert result.violations == []


def test_the_checker_notices_pages_that_are_lost():
    result = campaign(1, [BETWEEN_PAGES], tenants=2 * SMALL_FAN_OUT + 1, sabotage="pages")
    assert "a tenant of a paged fan-out was not run" in {each.what for each in result.violations}


def test_the_soak_tells_a_saw_from_a_slope():
    assert levels_off("table", [(10 + minute % 5) << 20 for minute in range(60)])
    assert not levels_off("table", [(10 + minute) << 20 for minute in range(60)])
    assert not levels_off("memory", [(600 + minute) * 100_000 for minute in range(60)])
