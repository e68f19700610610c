import importlib
import sys

import pytest

from pgsched import DeclarationError
from pgsched.testing import ManualJobScheduler

pytestmark = pytest.mark.each_python

APPLICATION = """
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pgsched import BackgroundService, scheduled

if TYPE_CHECKING:
    from collections.abc import AsyncIterator
    from decimal import Decimal
    from typing import Any

    from pgsched import JobExecution, Scheduler


class Bus:
    pass


@asynccontextmanager
async def lifespan(scheduler: Scheduler) -> AsyncIterator[Any]:
    yield {Bus: Bus()}


@scheduled("a.job")
class OtherHints:
    def __init__(self, bus: Bus | None, *args: Any, **options: Any) -> Any:
        self.bus = bus

    def run(self, execution: JobExecution) -> Any:
        return isinstance(self.bus, Bus)


@dataclass
class Service(BackgroundService):
    name = "a.job"
    bus: Bus

    async def start(self) -> Any:
        pass

    async def run(self, execution: JobExecution) -> Any:
        return isinstance(self.bus, Bus)


@scheduled("a.job")
class Plain:
    def __init__(self, bus: Bus, rate: Decimal):
        pass

    def run(self):
        pass


@scheduled("a.job")
class WithDefault:
    def __init__(self, rate: Decimal | None = None):
        pass

    def run(self):
        pass


@scheduled("a.job")
class Nested:
    def __init__(self, rate: list[Decimal]):
        pass

    def run(self):
        pass


@scheduled("a.job")
@dataclass
class Data:
    bus: Bus
    rate: Decimal

    def run(self):
        pass
"""

LAZY = pytest.param(
    "",
    id="lazy annotations",
    marks=pytest.mark.skipif(sys.version_info < (3, 14), reason="they came with Python 3.14"),
)


@pytest.fixture(params=[pytest.param("from __future__ import annotations", id="as text"), LAZY])
def app(request, write, tmp_path, monkeypatch):
    write("hinted.py", request.param + APPLICATION)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("hinted")
    del sys.modules["hinted"]


@pytest.mark.parametrize("name", ["OtherHints", "Service"])
async def test_a_hint_that_injection_does_not_need_is_never_read(app, name):
    scheduler = ManualJobScheduler(lifespan=app.lifespan)
    scheduler.register(getattr(app, name))
    assert (await scheduler.run_now("a.job")).result is True


@pytest.mark.parametrize("name", ["Plain", "WithDefault", "Nested", "Data"])
async def test_an_argument_whose_hint_cannot_be_read_is_named_with_the_fix(app, name):
    scheduler = ManualJobScheduler(lifespan=app.lifespan)
    scheduler.register(getattr(app, name))
    with pytest.raises(DeclarationError, match=rf'{name}: .* "rate" .*Decimal.* TYPE_CHECKING'):
        await scheduler.start()
