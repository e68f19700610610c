"""The benchmark works, and refuses a measurement whose runs did not all happen."""

import json
import subprocess
import sys

import pytest

from benchmarks import ours
from benchmarks.environments import ROOT
from benchmarks.targets import TARGETS, Result
from benchmarks.trial import Bench, Failed, check

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The benchmark reads /proc.")


def test_a_small_drain_is_measured_for_pgsched_and_the_bare_loop(tmp_path):
    results = tmp_path / "results.json"
    options = ["--only=pgsched,bare", "--scale=0.002", "--rounds=1", f"--results={results}"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "drain", *options],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    drain = Result(json.loads(results.read_text())["drain"])
    assert [drain.values(name, "runs") for name in ("pgsched", "bare")] == [[200], [200]]
    verdicts = {target.what: target.verdict for target in TARGETS["drain"](drain)}
    assert verdicts["Drain rate, pgsched / bare"] in ("met", "MISSED")
    assert verdicts["Drain rate, pgsched / pgqueuer"] == "not measured"


def test_a_drain_whose_history_lacks_a_run_does_not_count(postgres):
    bench = Bench(postgres, scale=1)
    bench.slack = 5
    with bench.trial(ours.migrated(bench)) as trial:
        trial.db.execute(
            "create function spoil() returns trigger language plpgsql as "
            "$$ begin new.outcome = 'cancelled'; return new; end $$;"
            "create trigger spoil before insert on pgsched.runs for each row "
            "when (new.tenant_id = '7') execute function spoil()"
        )
        with pytest.raises(Failed, match="19 successes were recorded"):
            ours.fan_out(trial, 20)


@pytest.mark.parametrize("began", [[0, 1], [0, 1, 1], [0, 1, 2, 2]])
def test_a_run_that_never_began_or_began_twice_is_noticed(began):
    check(3, [2, 0, 1], recorded=3)
    with pytest.raises(Failed, match="Of 3 runs"):
        check(3, began, recorded=3)
