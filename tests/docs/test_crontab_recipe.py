"""The recipe for leaving crontab, as the manual prints it."""

import os
import re
from pathlib import Path

import pytest

from support import wait_for

PAGE = Path(__file__).parents[2] / "docs/how-to/move-from-another-scheduler.md"
# It ignores SIGTERM, and starts a process of its own.
HANGING = "#!/bin/sh\ntrap '' TERM\nsleep 600 >/dev/null 2>&1 &\necho $$ $! > pids\nwait\n"


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.slow
def test_a_timeout_kills_the_script_and_what_it_started(worker, write, tmp_path, db):
    write("app.py", re.search(r'title="app.py"\n(.*?)```', PAGE.read_text(), re.DOTALL)[1])
    write("bin/df", HANGING)
    (tmp_path / "bin/df").chmod(0o755)
    noted, prefix = tmp_path / "pids", "PGSCHED_JOB_OPS_REPORT_DISK"
    env = {f"{prefix}_AT_STARTUP": "true", "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    # On a busy machine, a short timeout may pass before the script has started.
    for tries, timeout in enumerate(("3s", "15s", "60s"), 1):
        process = worker("app.py", env=env | {f"{prefix}_TIMEOUT": timeout})
        timed_out = "select count(*) from pgsched.runs where error_code = 'JOB_TIMEOUT'"
        wait_for(lambda query=timed_out, tries=tries: db.value(query) == tries, timeout=90)
        if noted.exists() and noted.read_text():
            break
        process.kill_group()
    script, its_child = noted.read_text().split()
    wait_for(lambda: not (is_running(script) or is_running(its_child)))
    assert is_running(process.pid)
