"""What careless code does to its host ends its own run at worst."""

import signal

import pytest

from support import wait_for

FAILED, SUCCEEDED, TIMEOUT = "UNEXPECTED_ERROR", "succeeded", "JOB_TIMEOUT"
HABITS = """
import multiprocessing

def job(function):
    timeout = 0.2 if function.__name__ == "swallows_cancellation" else None
    return scheduler.job("t." + function.__name__.replace("_", "-"), timeout=timeout)(function)

@job
async def exits(): sys.exit(3)
@job
def exits_in_a_thread(): sys.exit(3)
@job
async def exits_in_a_task():
    async def leave(): sys.exit(3)
    await asyncio.wait([asyncio.create_task(leave())])
@job
async def interrupts(): raise KeyboardInterrupt
@job
async def forks():
    if pid := os.fork(): os.waitpid(pid, 0)
@job
def forks_in_a_thread():
    if pid := os.fork(): os.waitpid(pid, 0)
@job
async def forks_and_awaits():
    pid = os.fork()
    await asyncio.sleep(0)
    if pid: await asyncio.to_thread(os.waitpid, pid, 0)
@job
def terminates_a_fork():
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,))
    child.start()
    while child.is_alive():
        child.terminate()
        child.join(0.1)
@job
def changes_directory(): os.chdir("/")
@job
async def cancels_all_tasks():
    for task in asyncio.all_tasks(): task.cancel()
    await asyncio.sleep(0)
@job
async def stops_the_loop(): asyncio.get_running_loop().stop()
@job
async def swallows_cancellation():
    while True:
        try: await asyncio.sleep(600)
        except asyncio.CancelledError: pass
@job
def leaves_a_thread(): threading.Thread(target=time.sleep, args=(600,), daemon=False).start()
@job
def closes_its_output():
    sys.stdout.close()
    sys.stderr.close()
    leaves_a_thread()
    raise ValueError("to be logged")
@job
async def changes_signal_handlers():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.set_wakeup_fd(-1)
@job
async def takes_the_loops_signals():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)
@job
async def recurses(): await recurses()
@job
def recurses_in_a_thread(): recurses_in_a_thread()
"""
EXITS = {"exits": FAILED, "exits-in-a-thread": FAILED, "exits-in-a-task": SUCCEEDED}
FORKS = ("forks", "forks-in-a-thread", "forks-and-awaits", "terminates-a-fork")
CASES = [
    EXITS | {"interrupts": FAILED},
    dict.fromkeys(FORKS, SUCCEEDED),
    {"changes-directory": SUCCEEDED, "recurses": FAILED, "recurses-in-a-thread": FAILED},
    {"cancels-all-tasks": FAILED, "stops-the-loop": SUCCEEDED},
    {"swallows-cancellation": TIMEOUT, "leaves-a-thread": SUCCEEDED},
    {"closes-its-output": FAILED},
    {"changes-signal-handlers": SUCCEEDED},
    {"takes-the-loops-signals": SUCCEEDED},
]


@pytest.mark.parametrize("habits", CASES, ids=" ".join)
def test_the_worker_goes_on_and_still_stops_cleanly(habits, app, start, db, endings, goes_on):
    app(HABITS)
    worker = start(abort_grace=0.1)
    for habit, ending in habits.items():
        db.execute("select pgsched.trigger(%s)", f"t.{habit}")
        assert (habit, endings(f"t.{habit}")) == (habit, [ending])
        goes_on()
    goes_on()  # a whole tick later, so the worker has taken back its signals and its output
    assert "Stopping" not in worker.output
    worker.signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    assert "Stopping" in worker.output
    assert db.value("select count(*) from pgsched.workers") == 0


def test_a_worker_whose_lifespan_is_cancelled_exits_and_says_why(app, start, db):
    app("""
        import contextlib

        scheduler = Scheduler(lifespan=contextlib.nullcontext())

        @scheduler.job("t.cancel")
        async def cancel():
            for task in asyncio.all_tasks(): task.cancel()
    """)
    worker = start()
    db.execute("select pgsched.trigger('t.cancel')")
    assert worker.wait(30) == 1
    assert "lifespan open was cancelled" in worker.output


def test_blocking_the_loop_past_the_lease_loses_no_run(app, start, db, endings, goes_on):
    app("""
        @scheduler.job("t.block")
        async def block():
            time.sleep(7)
    """)
    start(lease=5), start(lease=5)
    db.execute("select pgsched.trigger('t.block')")
    assert endings("t.block") == [SUCCEEDED]
    goes_on()


BLOCKS_FOR_EVER = """
    @scheduler.job("t.block")
    async def block():
        print("blocking")
        time.sleep(600)
"""


def test_a_worker_whose_loop_never_turns_again_exits_with_a_failure(app, start, db):
    app(BLOCKS_FOR_EVER)
    worker = start(stall_limit=3)
    db.execute("select pgsched.trigger('t.block')")
    assert worker.wait() == 1
    assert "The event loop has been blocked" in worker.output


def test_sigterm_ends_a_worker_whose_loop_is_blocked(app, start, db):
    app(BLOCKS_FOR_EVER)
    worker = start(shutdown_grace=0.1, abort_grace=0.1)
    db.execute("select pgsched.trigger('t.block')")
    wait_for(lambda: "blocking" in worker.output)
    worker.signal(signal.SIGTERM)
    assert worker.wait(40) == 1
    assert "could not stop in time" in worker.output
