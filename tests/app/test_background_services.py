import asyncio
import logging
from dataclasses import dataclass
from datetime import timedelta

import pytest

from pgsched import (
    BackgroundService,
    BackgroundServiceManager,
    Job,
    ServiceError,
    UnknownJobError,
)

OFTEN = timedelta(milliseconds=200)


class Events(list):
    def lives(self):
        return [event for event in self if not event.startswith("run")]


class Recorded(BackgroundService):
    schedule = OFTEN

    def __init__(self, events: Events):
        self.events = events

    def note(self, what):
        self.events.append(f"{what} {type(self).__name__}")

    async def start(self):
        await asyncio.sleep(0)
        self.note("start")

    async def run(self):
        self.note("run")

    async def stop(self):
        self.note("stop")


class First(Recorded):
    pass


class Plain(Recorded):
    def start(self):
        self.note("start")

    def run(self):
        self.note("run")

    def stop(self):
        self.note("stop")


class Once(Recorded):
    schedule = None


@pytest.fixture
def events():
    return Events()


@pytest.fixture
def make(either, events):
    return lambda *declared, **options: either.make(*declared, provide={Events: events}, **options)


async def test_services_start_in_order_before_any_run_and_stop_in_reverse(either, make, events):
    async with make(First, Plain):
        await either.until(lambda: {"run First", "run Plain"} <= set(events))
    assert events[:2] == ["start First", "start Plain"]
    assert events[-2:] == ["stop Plain", "stop First"]
    assert len(events.lives()) == 4


async def test_the_schedule_comes_from_injected_configuration(either):
    @dataclass
    class Config:
        cron: str

    class HTTPCacheCleanup(BackgroundService):
        time_zone = "Europe/Paris"

        def __init__(self, config: Config):
            self.config = config

        @property
        def schedule(self):
            return self.config.cron

        def run(self):
            pass

    async with either.make(HTTPCacheCleanup, provide={Config: Config("15 4 * * *")}) as scheduler:
        (status,) = await scheduler.describe()
    assert status.job == "services.http-cache-cleanup"
    assert status.in_words == "At 04:15 every day, Europe/Paris time"


async def test_a_service_without_a_schedule_starts_runs_once_and_stops(either, make, events):
    async with make(Once, First):
        await either.until(lambda: "stop Once" in events and events.count("run First") > 1)
    assert [event for event in events if "Once" in event] == ["start Once", "run Once", "stop Once"]
    assert [r.origin for r in either.runs if r.job == "services.once"] == ["startup"]


async def test_a_run_once_service_runs_in_each_worker(either, make, events):
    async with make(Once), make(Once):
        await either.until(lambda: events.count("stop Once") == 2)
    assert either.outcomes() == ["succeeded"] * 2


async def test_a_run_once_service_that_fails_is_still_stopped(either, make, events):
    class Broken(Once):
        async def run(self):
            raise ValueError("no cache")

    async with make(Broken):
        await either.until(lambda: "stop Broken" in events)
    assert either.outcomes() == ["failed"]


@pytest.mark.parametrize("whole", [True, False], ids=["scheduler", "service"])
async def test_stop_waits_for_the_run_in_flight(either, make, events, whole):
    release = asyncio.Event()

    class Slow(Recorded):
        async def run(self):
            self.note("run")
            await release.wait()
            self.note("finish")

    async with make(Slow) as scheduler:
        await either.until(lambda: "run Slow" in events)
        stopping = asyncio.create_task(
            scheduler.stop() if whole else scheduler.services.stop("Slow")
        )
        assert not (await asyncio.wait([stopping], timeout=0.2))[0]
        release.set()
        await stopping
        assert events == ["start Slow", "run Slow", "finish Slow", "stop Slow"]


async def test_a_failing_run_is_logged_and_stays_scheduled(either, make, caplog):
    class Broken(Recorded):
        async def run(self):
            raise ValueError("the disk is full")

    async with make(Broken):
        await either.until(lambda: either.outcomes().count("failed") >= 2)
    errors = [r.getMessage() for r in caplog.records if r.levelno == logging.ERROR]
    assert "services.broken" in errors[0] and "the disk is full" in errors[0]


async def test_a_slow_services_tick_is_skipped_with_a_warning(either, make, events, caplog):
    release = asyncio.Event()

    class Slow(Recorded):
        async def run(self):
            self.note("run")
            await release.wait()

    async with make(Slow):
        await either.until(lambda: "skipped-overlap" in either.outcomes() and "run Slow" in events)
        assert events.count("run Slow") == 1
        release.set()
    warnings = [r.getMessage() for r in caplog.records if r.levelno == logging.WARNING]
    assert any("services.slow" in line and "skipped" in line for line in warnings)


async def test_a_failed_start_stops_the_others_and_names_the_service(either, make, events):
    class Broken(Recorded):
        failures = 1

        async def start(self):
            if Broken.failures:
                Broken.failures -= 1
                raise OSError("no broker")

    scheduler = make(First, Plain, Broken, Once)
    with pytest.raises(ServiceError, match="Broken failed to start: OSError: no broker"):
        await scheduler.start()
    assert events == ["start First", "start Plain", "stop Plain", "stop First"]
    await scheduler.start()
    await either.until(lambda: "run Broken" in events)


async def test_a_failed_stop_is_logged_and_the_others_still_stop(make, events, caplog):
    class Stuck(Recorded):
        async def stop(self):
            raise OSError("no broker")

    async with make(First, Stuck):
        pass
    assert events[-1] == "stop First"
    assert "Stuck failed to stop: OSError: no broker" in caplog.text


async def test_the_manager_stops_and_starts_one_service_by_either_name(either, make, events):
    async with make(First, Plain) as scheduler:
        services = scheduler.services
        assert services.get_service("First") is services.get_service("services.first")
        await services.stop("First")
        await services.stop("First")
        events.clear()
        await either.until(lambda: events.count("run Plain") >= 3)
        assert set(events) == {"run Plain"}
        await services.start("services.first")
        await services.start("First")
        await either.until(lambda: "run First" in events)
        await services.stop_all()
        await services.start_all()
        assert events.lives() == [
            *("start First", "stop First", "stop Plain", "start First", "start Plain")
        ]
        with pytest.raises(UnknownJobError, match='Did you mean "First"'):
            await services.start("Frist")


async def test_a_service_can_stop_itself_from_its_run(either, make, events):
    class Quitter(Recorded):
        def __init__(self, events: Events, services: BackgroundServiceManager):
            self.events, self.services = events, services

        async def run(self):
            await self.services.stop("Quitter")
            self.note("finish")

    async with make(Quitter):
        await either.until(lambda: "stop Quitter" in events)
    assert events == ["start Quitter", "finish Quitter", "stop Quitter"]


async def test_a_service_can_start_another_from_its_start(either, make, events):
    class Needy(Recorded):
        def __init__(self, events: Events, services: BackgroundServiceManager):
            self.events, self.services = events, services

        async def start(self):
            await self.services.start("First")
            self.note("start")

    async with make(Needy, First):
        await either.until(lambda: "run Needy" in events)
    assert events.lives() == ["start First", "start Needy", "stop Needy", "stop First"]


async def test_a_disabled_service_does_not_start(either, make, events, monkeypatch):
    monkeypatch.setenv("PGSCHED_JOB_SERVICES_FIRST_ENABLED", "off")
    async with make(First, Plain):
        await either.until(lambda: "run Plain" in events)
    assert [event for event in events if "First" in event] == []


@pytest.mark.parametrize("service", [First, Plain, Once])
async def test_run_now_starts_and_stops_a_service_that_is_not_running(make, events, service):
    name = service.__name__
    run = await make(service).run_now(f"services.{name.lower()}")
    assert run.outcome == "succeeded"
    assert events == [f"start {name}", f"run {name}", f"stop {name}"]


async def test_a_service_registered_after_start_is_started(either, make, events):
    async with make() as scheduler:
        scheduler.register(First)
        await either.until(lambda: "run First" in events)
    assert events.lives() == ["start First", "stop First"]


async def test_every_worker_runs_each_instant_without_single_instance(either):
    seen = [set(), set()]
    for own in seen:
        job = Job(
            "ops.collect",
            lambda execution, own=own: own.add(execution.scheduled_at),
            every=OFTEN,
            single_instance=False,
        )
        await either.make(job).start()
    await either.until(lambda: len(seen[0] & seen[1]) >= 2)


async def test_at_startup_runs_once_in_each_worker(either):
    job = Job("ops.warm-up", lambda: None, cron="@yearly", at_startup=True)
    async with either.make(job), either.make(job):
        await either.until(lambda: len(either.runs) == 2)
    assert [(run.origin, run.outcome) for run in either.runs] == [("startup", "succeeded")] * 2
