import sys
from contextlib import asynccontextmanager
from logging import Logger

import pytest

from pgsched import BackgroundServiceManager, DeclarationError, Scheduler, scheduled
from pgsched.testing import ManualJobScheduler


class Bus:
    def __init__(self, name="bus"):
        self.name = name


@scheduled("mail.send", every="200ms")
class SendJob:
    def __init__(self, bus: "Bus"):
        self.bus = bus

    async def run(self):
        return self.bus.name


@pytest.mark.parametrize("way", [{"provide": {Bus: Bus()}}, {"resolve": {Bus: Bus()}.get}])
async def test_a_class_runs_on_schedule_with_its_arguments_injected(either, way):
    async with either.make(SendJob, **way):
        await either.until(lambda: "succeeded" in either.outcomes())
    assert {run.result for run in either.runs if run.outcome == "succeeded"} == {"bus"}


async def test_a_logger_the_manager_and_defaults_are_always_there(either):
    @scheduled("mail.plain")
    class PlainJob:
        def __init__(self, log: Logger, services: BackgroundServiceManager, bus: Bus | None = None):
            self.found = [log.name, services is scheduler.services, bus]

        def run(self, execution):
            return self.found

    scheduler = either.make(PlainJob)
    assert (await scheduler.run_now("mail.plain")).result == ["pgsched.jobs.mail.plain", True, None]


@pytest.mark.parametrize("resolve", [None, {}.get, {}.__getitem__])
async def test_a_missing_argument_stops_start_and_is_named(either, resolve):
    with pytest.raises(DeclarationError, match=r'SendJob: .* "bus", a Bus'):
        await either.make(SendJob, resolve=resolve).start()


async def test_what_the_lifespan_yields_is_injected_afresh_at_each_start(either):
    names = iter(["first", "second"])

    @asynccontextmanager
    async def lifespan():
        yield {Bus: Bus(next(names))}

    scheduler = either.make(SendJob, lifespan=lifespan)
    assert [(await scheduler.run_now("mail.send")).result for _ in "12"] == ["first", "second"]


async def test_from_scheduler_replaces_what_production_provides():
    production = Scheduler(provide={Bus: Bus("real")})
    production.register(SendJob)
    manual = ManualJobScheduler.from_scheduler(production, provide={Bus: Bus("fake")})
    assert (await manual.run_now("mail.send")).result == "fake"


def test_a_bad_declaration_is_refused_at_the_class():
    with pytest.raises(DeclarationError, match=r"mail\.send") as raised:
        scheduled("mail.send", cron="61 * * * *")
    assert raised.value.code == "INVALID_JOB_SCHEDULE"
    with pytest.raises(DeclarationError, match="run method"):
        scheduled("mail.send")(Bus)
    with pytest.raises(DeclarationError, match="Bus is not a job"):
        Scheduler().register(Bus)


async def test_discover_adds_public_concrete_classes_in_a_stable_order(
    write, tmp_path, monkeypatch, request
):
    opening = "import abc\nfrom pgsched import BackgroundService, scheduled\nstarted = []\n"
    service = "class {0}({1}):\n    def run(self): pass\n"
    base = (
        "class Base(BackgroundService):\n    def start(self): started.append(type(self).__name__)\n"
    )
    abstract = "class Abstract(Base, abc.ABC):\n    @abc.abstractmethod\n    def run(self): ...\n"
    shared = "from found import Base, scheduled\n"
    write("found/__init__.py", opening + base + abstract)
    write("found/b.py", shared + "".join(service.format(n, "Base") for n in ("Z", "Y", "_Own")))
    write("found/a/__init__.py")
    write("found/a/deep.py", shared + "from found.b import Y\n" + service.format("Deep", "Base"))
    write("found/c.py", shared + '@scheduled("mail.c")\n' + service.format("C", "object"))
    for unwanted in ("test_c", "__main__", "conftest"):
        write(f"found/{unwanted}.py", "raise SystemExit(1)")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("found"))
    scheduler = ManualJobScheduler()
    scheduler.discover("found")
    scheduler.discover("found")
    async with scheduler:
        names = [status.job for status in await scheduler.describe()]
    assert names == ["mail.c", "services.deep", "services.y", "services.z"]
    assert sys.modules["found"].started == ["Deep", "Z", "Y"]
