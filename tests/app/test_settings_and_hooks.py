import asyncio
import contextvars
import signal
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

import pytest

from pgsched import DeclarationError, Job, Scheduler, UnknownJobError
from pgsched.testing import ManualJobScheduler
from support import eventually, wait_for

VARIABLE = "PGSCHED_JOB_BILLING_SEND_INVOICES_"
NAME = "billing.send-invoices"


def invoices(**options):
    return Job(NAME, lambda: "sent", **{"every": "200ms", **options})


def fail():
    raise ValueError("no paper")


@pytest.mark.parametrize(
    ("text", "enabled"),
    [("true", True), (" Yes ", True), *((no, False) for no in ("False", "0", "no", "OFF"))],
)
async def test_a_switch_reads_as_people_mean_it(monkeypatch, text, enabled):
    monkeypatch.setenv(f"{VARIABLE}ENABLED", text)
    scheduler = ManualJobScheduler(settings={NAME: {"enabled": not enabled}})
    scheduler.register(invoices())
    async with scheduler:
        await scheduler.advance("1s")
    assert len(scheduler.runs) == (5 if enabled else 0)


async def test_settings_override_code_and_the_environment_overrides_both(either, monkeypatch):
    monkeypatch.setenv(f"{VARIABLE}TIME_ZONE", "asia/tokyo")
    settings = {NAME: {"cron": "0 9 * * *", "time_zone": "Europe/Paris"}}
    async with either.make(invoices(), settings=settings) as scheduler:
        (status,) = await scheduler.describe()
    assert status.in_words == "At 09:00 every day, Asia/Tokyo time"


async def test_the_environment_overrides_a_schedulers_option(monkeypatch):
    monkeypatch.setenv("PGSCHED_CONCURRENCY", "1")
    scheduler = ManualJobScheduler(concurrency=9, tenants=["a", "b"])
    scheduler.register(Job(NAME, lambda: asyncio.sleep(60), every="1h", tenancy="per-tenant"))
    async with scheduler:
        await scheduler.advance("1h5m")
    first, second = scheduler.runs
    assert second.started_at - first.started_at == timedelta(seconds=60)


@pytest.mark.parametrize("variable", [f"{VARIABLE}ENABLED", f"{VARIABLE}CRON", "PGSCHED_LEASE"])
def test_a_bad_value_names_its_variable(monkeypatch, variable):
    monkeypatch.setenv(variable, "maybe")
    with pytest.raises(DeclarationError, match=variable):
        Scheduler().register(invoices())


async def test_a_stale_settings_key_is_an_unknown_job(either):
    scheduler = either.make(invoices(), settings={"billing.send-invoice": {"enabled": False}})
    with pytest.raises(UnknownJobError, match=f'Did you mean "{NAME}"') as raised:
        await scheduler.start()
    assert raised.value.code == "UNKNOWN_JOB"


@pytest.mark.parametrize("variable", ["PGSCHED_JOB_BILLING_OLD_ENABLED", f"{VARIABLE}ENABLE"])
async def test_a_stale_variable_is_an_unknown_job(either, monkeypatch, variable):
    monkeypatch.setenv(variable, "false")
    with pytest.raises(UnknownJobError, match=f"{variable} matches no job"):
        await either.make(invoices()).start()


def test_two_names_that_spell_one_variable_are_duplicates():
    scheduler = Scheduler()
    scheduler.register(invoices())
    with pytest.raises(DeclarationError, match=VARIABLE) as raised:
        scheduler.register(Job("billing-send.invoices", fail))
    assert raised.value.code == "DUPLICATE_JOB"


@pytest.mark.parametrize("by_variable", [True, False])
async def test_without_run_jobs_only_run_now_runs(either, monkeypatch, by_variable):
    witness = either.make(Job("ops.witness", lambda: None, every="200ms"))
    if by_variable:
        monkeypatch.setenv("PGSCHED_RUN_JOBS", "false")
    idle = either.make(invoices(at_startup=True), run_jobs=by_variable)
    async with idle, witness:
        await either.until(lambda: len(either.outcomes("ops.witness")) >= 3)
        assert either.outcomes(NAME) == []
        assert (await idle.run_now(NAME)).result == "sent"


def test_only_limits_a_worker_to_the_matching_jobs(write, worker, cli, db):
    write(
        "app.py",
        """
        from pgsched import Job, Scheduler, scheduled

        @scheduled("reports.render", every="200ms")
        class NeedsWhatThisWorkerLacks:
            def __init__(self, printer: complex): ...
            def run(self): ...

        scheduler = Scheduler(settings={"mail.send": {"timeout": "1m"}})
        scheduler.register(NeedsWhatThisWorkerLacks)
        for name in ("billing.a", "billing.b", "mail.send"):
            scheduler.register(Job(name, lambda: None, every="200ms"))
        """,
    )
    process = worker("app.py", "--only", "Billing.*")
    wait_for(lambda: db.value("select count(*) >= 6 from pgsched.runs"))
    process.signal(signal.SIGTERM)
    assert process.wait() == 0
    assert set(db.column("select job from pgsched.runs")) == {"billing.a", "billing.b"}
    refused = cli("worker", "app.py", "--only", "biling.*")
    assert (refused.returncode, "matches no job" in refused.stderr) == (2, True)


async def test_the_lifespan_is_open_round_every_run_and_hook(either):
    events = []

    @asynccontextmanager
    async def lifespan():
        events.append("open")
        yield
        events.append("close")

    job = Job(NAME, lambda: events.append("run"), every="200ms")
    scheduler = either.make(job, lifespan=lifespan, on_run=[lambda run: events.append("hook")])
    async with scheduler:
        await either.until(lambda: "run" in events)
        await scheduler.run_now(NAME)
    assert (events[0], set(events[1:-1]), events[-1]) == ("open", {"run", "hook"}, "close")


async def test_a_lifespan_that_fails_stops_start(either):
    @asynccontextmanager
    async def lifespan():
        yield fail()

    with pytest.raises(ValueError, match="no paper"):
        await either.make(invoices(), lifespan=lifespan).start()


async def test_around_run_is_entered_in_the_handlers_own_task_or_thread(either):
    tenant, local = contextvars.ContextVar("tenant"), threading.local()

    @asynccontextmanager
    async def in_context(execution):
        tenant.set(execution.tenant_id)
        yield

    @contextmanager
    def in_thread(execution):
        local.job = execution.job
        yield
        del local.job

    def plain():
        return [tenant.get(), local.job]

    async def coroutine():
        return plain()

    jobs = Job("a.plain", plain), Job("a.coroutine", coroutine)
    scheduler = either.make(*jobs, around_run=[in_context, in_thread])
    for job in jobs:
        assert (await scheduler.run_now(job.name, tenant_id="acme")).result == ["acme", job.name]
    assert tenant.get(None) is None


async def test_an_around_run_that_raises_is_a_recorded_failure(either):
    run = await either.make(invoices(), around_run=lambda execution: fail()).run_now(NAME)
    assert (run.outcome, run.error) == ("failed", "ValueError: no paper")


async def test_an_around_run_that_is_no_context_manager_says_so(either):
    run = await either.make(invoices(), around_run=lambda execution: None).run_now(NAME)
    assert "around_run" in run.error and "@contextmanager" in run.error


async def test_on_error_gets_the_exception_and_its_run(either):
    errors = []
    job = Job("a.fails", fail, every="200ms")
    async with either.make(job, invoices(), on_error=lambda *given: errors.append(given)):
        await either.until(lambda: errors and "succeeded" in either.outcomes())
    assert {(repr(e), run.job, run.outcome) for e, run in errors} == {
        ("ValueError('no paper')", "a.fails", "failed")
    }


@pytest.mark.parametrize("error", [RuntimeError, SystemExit, asyncio.CancelledError])
async def test_a_hook_that_raises_loses_no_run(either, caplog, error):
    def plain(*_):
        raise error("the hook broke")

    async def coroutine(*_):
        plain()

    hooks = {"on_run": [plain, coroutine], "on_error": [plain, coroutine]}
    async with either.make(Job("a.fails", fail, every="200ms"), invoices(), **hooks) as scheduler:
        await either.until(lambda: min(map(either.outcomes().count, ("failed", "succeeded"))) > 1)
        statuses = await scheduler.describe()
    assert (statuses[0].failing, bool(statuses[1].last_success_at)) == (1, True)
    assert "on_run raised" in caplog.text and "on_error raised" in caplog.text


async def test_a_scheduler_starts_again_after_it_stops(either):
    scheduler = either.make(invoices())
    for _ in range(2):
        either.runs.clear()
        await asyncio.gather(scheduler.start(), scheduler.start())
        await either.until(lambda: "succeeded" in either.outcomes())
        await asyncio.gather(scheduler.stop(), scheduler.stop())


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_scheduler_starts_again_on_another_event_loop(url, in_memory):
    runs = []
    options = {"on_run": runs.append}
    scheduler = ManualJobScheduler(**options) if in_memory else Scheduler(url, **options)
    scheduler.register(invoices(overlap="allow"))

    async def live():
        runs.clear()
        await asyncio.gather(scheduler.start(), scheduler.start())
        if in_memory:
            await scheduler.advance("1s")
        await eventually(lambda: any(run.outcome == "succeeded" for run in runs))
        await asyncio.gather(scheduler.stop(), scheduler.stop())

    for _ in range(2):
        asyncio.run(live())
        assert asyncio.run(scheduler.run_now(NAME)).result == "sent"


def test_inside_a_program_it_takes_no_signal_and_configures_no_logging(url):
    program = """
import asyncio, logging, signal, sys, pgsched
def state():
    loggers = logging.getLogger(), logging.getLogger("pgsched")
    return signal.getsignal(signal.SIGTERM), [(l.level, l.handlers[:]) for l in loggers]
async def main():
    before = state()
    async with pgsched.Scheduler(sys.argv[1], migrate=True) as scheduler:
        assert scheduler.health().ok and state() == before
    assert not scheduler.health().ok
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program, url], check=True)


def test_importing_pgsched_loads_no_migration_tool_and_no_web_framework():
    program = "import sys, pgsched, pgsched.testing; pgsched.Scheduler(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    heavy = {"alembic", "sqlalchemy", "django", "fastapi", "starlette", "uvicorn", "pytest"}
    assert "pgsched" in loaded and loaded & heavy == set()
