import subprocess
import sys

import pytest

PROGRAM = """
from pgsched import JobRun, JobStatus, Request

def check(run: JobRun, status: JobStatus, request: Request) -> list[bool]:
    return [
        run.outcome == "succeeded" and run.origin == "manual" and status.state == "no worker",
        run.outcome == "suceeded",
        run.origin == "manaul",
        status.last_outcome == "faild",
        status.state == "ok",
        request.state == "done",
    ]
"""


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_outcome_origin_or_state(request, tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    argv = [sys.executable, "-m", "mypy", "--strict", program]
    done = subprocess.run(argv, cwd=request.config.rootpath, capture_output=True, text=True)
    errors = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["7", "8", "9", "10", "11"], done.stdout
    assert all("comparison-overlap" in line for line in errors)
