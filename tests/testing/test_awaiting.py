"""The manual clock must tell waiting from working. That leans on private parts of asyncio."""

import asyncio
import importlib
import sys
from datetime import timedelta

import pytest

from pgsched import Job
from pgsched.testing import ManualJobScheduler

pytestmark = pytest.mark.each_python

SLEEPER = """
import asyncio

async def sleep(seconds):
    await asyncio.sleep(seconds)

async def handler():
    await sleep(600)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A module that sleeps, in a folder of installed packages."""
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "sleeper.py").write_text(SLEEPER)
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("sleeper")
    del sys.modules["sleeper"]


async def after_an_hour(handler):
    """The patience is so long that a wait which is taken for work would hang the test."""
    async with ManualJobScheduler(patience="1d") as scheduler:
        scheduler.register(Job("a.job", handler, at_startup=True))
        await scheduler.advance("1h")
        return list(scheduler.runs)


async def sleeps_twice():
    await asyncio.sleep(240)
    await asyncio.sleep(delay=360)


async def waits_for_its_signal(execution):
    await execution.signal.wait(600)


@pytest.mark.parametrize("handler", [sleeps_twice, waits_for_its_signal])
async def test_a_sleep_passes_on_the_manual_clock(handler):
    (run,) = await after_an_hour(handler)
    assert (run.outcome, run.duration) == ("succeeded", timedelta(minutes=10))


@pytest.mark.parametrize("kind", [asyncio.Event, asyncio.Queue])
async def test_the_clock_moves_on_while_a_handler_waits_for_the_test(kind):
    async def handler():
        await (box.wait() if kind is asyncio.Event else box.get())

    box = kind()
    async with ManualJobScheduler(patience="1d") as scheduler:
        scheduler.register(Job("a.job", handler, at_startup=True))
        await scheduler.advance("1h")
        box.set() if kind is asyncio.Event else box.put_nowait(1)
        await scheduler.advance(0)
    assert [run.duration for run in scheduler.runs] == [timedelta(hours=1)]


async def test_the_clock_stands_still_for_real_work():
    async def handler():
        loop = asyncio.get_running_loop()
        loop.call_later(0.05, (done := loop.create_future()).set_result, None)
        await done

    assert [run.duration for run in await after_an_hour(handler)] == [timedelta()]


async def test_a_librarys_sleep_is_real_work(installed):
    async def handler():
        await installed.sleep(0.05)

    assert [run.duration for run in await after_an_hour(handler)] == [timedelta()]


async def test_an_application_that_is_installed_is_not_taken_for_a_library(installed):
    (run,) = await after_an_hour(installed.handler)
    assert run.duration == timedelta(minutes=10)
