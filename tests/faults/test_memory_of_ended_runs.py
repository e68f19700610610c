"""What a handler held is freed when its run is over, however it ended."""

import pytest

from support import wait_for

PAYLOAD = """
import contextlib, gc, weakref
from pgsched import current_execution

class Payload:
    def __init__(self):
        weakref.finalize(self, (HERE / f"{current_execution().job}.freed").touch)
"""
ENDINGS = """
gc.disable()  # so that a reference cycle would keep a payload for good
scheduler = Scheduler(**HOOKS)

@scheduler.job("t.raises")
async def raises():
    payload = Payload()
    raise ValueError

@scheduler.job("t.raises-in-a-thread")
def raises_in_a_thread():
    payload = Payload()
    raise ValueError

@scheduler.job("t.is-cancelled", timeout=0.1)
async def is_cancelled():
    payload = Payload()
    await asyncio.sleep(600)

@scheduler.job("t.is-aborted-in-a-thread", timeout=0.1)
def is_aborted_in_a_thread(execution):
    payload = Payload()
    execution.signal.wait_sync()
    execution.signal.raise_if_aborted()

@scheduler.job("t.is-left-behind", timeout=0.1)
def is_left_behind():
    payload = Payload()
    while not (HERE / "go").exists(): time.sleep(0.01)
    raise ValueError
"""
JOBS = ("raises", "raises-in-a-thread", "is-cancelled", "is-aborted-in-a-thread", "is-left-behind")
HOOKED = "dict(on_error=lambda *_: None, around_run=lambda _: contextlib.nullcontext())"


@pytest.mark.parametrize("hooks", ["{}", HOOKED], ids=["plain", "hooked"])
def test_a_failed_run_needs_no_collector(hooks, app, start, db, endings, tmp_path):
    app(PAYLOAD + ENDINGS.replace("HOOKS", hooks))
    start(abort_grace=0.1)
    for job in JOBS:
        db.execute("select pgsched.trigger(%s)", f"t.{job}")
    assert {endings(f"t.{job}")[0] for job in JOBS} == {"UNEXPECTED_ERROR", "JOB_TIMEOUT"}
    (tmp_path / "go").touch()
    for job in JOBS:
        wait_for((tmp_path / f"t.{job}.freed").exists)


def test_a_quiet_worker_collects_a_handlers_own_cycles(app, start, db, tmp_path):
    app(f"""{PAYLOAD}
scheduler = Scheduler()

@scheduler.job("t.cycle")
def cycle():
    payload = Payload()
    payload.itself = payload
""")
    start()
    db.execute("select pgsched.trigger('t.cycle')")
    wait_for((tmp_path / "t.cycle.freed").exists, 90)
