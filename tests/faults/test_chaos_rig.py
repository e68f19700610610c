"""Short runs of the rig, and the proof that its checker can fail."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from chaos import totals
from chaos.__main__ import main
from chaos.campaign import Campaign
from chaos.checker import Violation
from chaos.faults import BETWEEN_PAGES, KINDS
from chaos.mix import SMALL_FAN_OUT
from chaos.rig import Setup, build
from chaos.soak import STATED, grows_as_stated, levels_off, soak
from support import require_program

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def folder():
    folder = Path(tempfile.mkdtemp(prefix="pgsched-chaos-", dir="/tmp"))
    folder.chmod(0o711)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def campaign(folder):
    def campaign(faults, kinds=KINDS, seed=1, **setup):
        small = {"workers": 2, "tenants": 30, "features": False, "released": False}
        with build(Setup(**small | setup), folder) as rig:
            return Campaign(rig, seed, kinds).run(faults, 1, print)

    return campaign


@pytest.mark.parametrize("pgbouncer", [False, True], ids=["direct", "pgbouncer"])
def test_a_short_seeded_run_breaks_no_promise(campaign, pgbouncer):
    if pgbouncer:
        require_program("pgbouncer")
    result = campaign(
        12, seed=1 + pgbouncer, pgbouncer=pgbouncer, features=True, released=not pgbouncer
    )
    assert result.violations == []
    assert result.faults.total() >= 12
    used = ["Exactly-once writes", "Bills", "Runs with kept logs", "Archived runs", "Erasures"]
    assert all(result.exercised[name] > 0 for name in used)
    assert (result.exercised["Runs that released workers began"] > 0) == (not pgbouncer)
    assert result.outcomes["WORKER_LOST"] > 0


@pytest.mark.parametrize(
    ("removed", "kind", "faults", "promise"),
    [
        ("fence", "suspend-writer", 1, "fenced"),
        ("lane-index", "cut", 1, "one at a time"),
        ("checkpoint", "cut", 6, "planned once"),
    ],
)
def test_the_checker_goes_red_without_a_safeguard(campaign, removed, kind, faults, promise):
    result = campaign(faults, [kind], sabotage=removed)
    assert promise in {violation.promise for violation in result.violations}


def test_the_checker_notices_options_that_do_not_hold(campaign):
    result = campaign(3, ["hold"], sabotage="options", features=True)
    broken = {violation.promise for violation in result.violations}
    assert broken >= {"within its rate", "held", "in order", "remembered"}
    assert broken >= {"billed once", "renamed", "typed", "logs kept"}
    assert broken >= {"alerted once", "archived once", "erased"}


def test_each_tenant_runs_once_when_workers_are_killed_between_pages(campaign):
    result = campaign(2, [BETWEEN_PAGES], tenants=2 * SMALL_FAN_OUT + 1)
    assert result.faults[BETWEEN_PAGES] == 2
    assert result.violations == []


def test_a_backlog_adds_runs_that_are_checked_too(campaign):
    result = campaign(4, ["kill"], backlog=6_000, rest=2)
    assert result.exercised["Runs of the backlog"] >= 6_000
    assert result.violations == []


def test_the_checker_notices_a_drain_that_loses_a_tenant(campaign):
    result = campaign(1, ["cut"], backlog=100, sabotage="backlog")
    assert "a drain did not run each tenant once" in {each.what for each in result.violations}


def test_the_checker_notices_pages_that_are_lost(campaign):
    result = campaign(1, [BETWEEN_PAGES], tenants=2 * SMALL_FAN_OUT + 1, sabotage="pages")
    assert "a tenant of a paged fan-out was not run" in {each.what for each in result.violations}


def test_the_soak_tells_a_saw_from_a_slope():
    assert levels_off("table", [(10 + minute % 5) << 20 for minute in range(60)])
    assert not levels_off("table", [(10 + minute) << 20 for minute in range(60)])
    assert not levels_off("memory", [(600 + minute) * 100_000 for minute in range(60)])
    assert levels_off("rows", [500 * (minute % 5) for minute in range(60)])
    assert levels_off("rows", [95, 900, 40, 900, 94, 900])
    assert not levels_off("rows", [2 * minute for minute in range(60)])


def test_the_soak_holds_growth_to_its_statement():
    assert grows_as_stated(rows=10_000, most_rows=10_000, size=3 << 20)
    assert not grows_as_stated(rows=10_001, most_rows=10_000, size=3 << 20)
    assert not grows_as_stated(rows=10_000, most_rows=10_000, size=300 << 20)


def test_a_brief_soak_measures_each_worker_and_each_stated_growth(folder):
    said = []
    soak(Setup(workers=2, tenants=30, released=False), folder, 6, said.append)  # too brief to level
    assert sum(" memory " in line for line in said) == 4
    assert {line.split()[0] for line in said if " as stated: " in line} == set(STATED)
    assert "A worker exited." not in said


def test_pieces_add_up_and_one_violation_fails_the_sum(tmp_path):
    def add(**found):
        piece = totals.Result(Counter(cut=600), runs=1_500, pieces=Counter(one=1), **found)
        totals.append(tmp_path / "totals", 1, piece)
        return CliRunner().invoke(main, ["--sum", str(tmp_path / "totals")])

    add()
    summed = add()
    assert summed.exit_code == 0
    assert "Faults 1,200 cut 1,200 Runs that handlers began 3,000" in " ".join(
        summed.output.split()
    )
    summed = add(violations=[Violation("fenced", "a write was doubled", 2, "{}")])
    assert summed.exit_code == 1
    assert "2 x a write was doubled" in summed.output
