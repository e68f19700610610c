"""The text of the files that ``pgsched generate`` writes."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from pgsched._calendar.timing import Timing
from pgsched._model.job import Job
from pgsched._model.settings import job_variable
from pgsched._values.durations import format_duration

_MOST_TESTED = 750  # a month of hours fits

COMMAND_BUS = '''\
"""What the jobs need of your application. Give it as Scheduler(provide={CommandBus: bus})."""

from typing import Any, Protocol


class CommandBus(Protocol):
    async def execute(self, command: Any) -> Any: ...
'''

_WORKER = '''\
"""The entry point: pgsched worker worker.py"""

from pgsched import Scheduler

# The database is PGSCHED_DATABASE_URL. provide maps a type to what constructors get for it.
scheduler = Scheduler(provide={{}})
scheduler.discover("{package}")
'''

_COMMAND = """\
@dataclass(frozen=True)
class {command}:
    as_of: datetime
    tenant_id: str | None = None


"""

_SERVICE_LIFE = '''\
    async def start(self) -> None:
        """Open what the runs need."""

    async def stop(self) -> None:
        """Close it. The run in flight has ended."""

'''

_RECORDING_BUS = """\
class RecordingBus:
    def __init__(self):
        self.commands = []

    async def execute(self, command):
        self.commands.append(command)


"""

_TEST = """\
import asyncio
from datetime import UTC, datetime

from pgsched.testing import FixedClock, ManualJobScheduler

{imports}


{bus}def test_it_runs_at_each_instant():
{make_bus}    clock = FixedClock({start})
    scheduler = ManualJobScheduler(clock=clock{arguments})
    scheduler.register({cls})

    async def let_time_pass():
        async with scheduler:
            await scheduler.advance("{span}")

    asyncio.run(let_time_pass())

    assert [run.error for run in scheduler.runs if run.outcome != "succeeded"] == []
    assert len(scheduler.runs) == {count}
    assert scheduler.runs[0].scheduled_at == {first}
"""


@dataclass(frozen=True)
class Plan:
    job: Job
    package: str
    module: str
    cls: str
    command: str | None
    service: bool

    @property
    def timing(self) -> Timing:
        assert self.job._timing is not None
        return self.job._timing


def worker(package: str) -> str:
    return _WORKER.format(package=package)


def job(plan: Plan) -> str:
    text = f'"""To turn it off: {job_variable(plan.job.name, "enabled")}=false"""\n\n'
    text += _imports(plan) + "\n\n"
    if plan.command:
        text += _COMMAND.format(command=plan.command)
    text += _service_opening(plan) if plan.service else _job_opening(plan)
    work = 'execution.logger.info("Running for %s.", execution.scheduled_at)'
    if plan.command:
        text += "    def __init__(self, commands: CommandBus) -> None:\n"
        text += "        self.commands = commands\n\n"
        work = f"command = {plan.command}(execution.scheduled_at, execution.tenant_id)\n"
        work += "        await self.commands.execute(command)"
    text += _SERVICE_LIFE if plan.service else ""
    return text + f"    async def run(self, execution: JobExecution) -> None:\n        {work}\n"


def test(plan: Plan) -> str:
    """It covers 30 days: less of a very frequent schedule, and more of a rare one."""
    start = datetime(datetime.now(UTC).year, 1, 1, tzinfo=UTC)
    first, span = plan.timing.next_after(start), timedelta(days=30)
    assert first is not None
    instants = list(islice(plan.timing.between(start, start + span), _MOST_TESTED)) or [first]
    if len(instants) == _MOST_TESTED or first > start + span:
        instants = instants[:100]
        span = instants[-1] - start
    imports = [f"from {plan.module} import {plan.cls}"]
    arguments = ', tenants=["acme"]' if plan.job.tenancy == "per-tenant" else ""
    if plan.command:
        imports.append(f"from {plan.package}.command_bus import CommandBus")
        arguments += ", provide={CommandBus: bus}"
    text = _TEST.format(
        imports="\n".join(sorted(imports)),
        bus=_RECORDING_BUS if plan.command else "",
        make_bus="    bus = RecordingBus()\n" if plan.command else "",
        start=_literal(start),
        arguments=arguments,
        cls=plan.cls,
        span=format_duration(span),
        count=len(instants),
        first=_literal(first),
    )
    if plan.command:
        text += "    assert [c.as_of for c in bus.commands] == "
        text += "[r.scheduled_at for r in scheduler.runs]\n"
    return text


def _imports(plan: Plan) -> str:
    times = ["datetime"] * bool(plan.command)
    times += ["timedelta"] * bool(plan.service and plan.timing.every)
    standard = "from dataclasses import dataclass\n" if plan.command else ""
    standard += f"from datetime import {', '.join(times)}\n\n" if times else ""
    ours = "BackgroundService, JobExecution" if plan.service else "JobExecution, scheduled"
    bus = f"\nfrom {plan.package}.command_bus import CommandBus\n" if plan.command else ""
    return f"{standard}from pgsched import {ours}\n{bus}"


def _options(plan: Plan) -> dict[str, str]:
    """Beside the cron or the interval."""
    given = {"time_zone": plan.job.time_zone, "tenancy": plan.job.tenancy}
    return {name: json.dumps(value) for name, value in given.items() if name in plan.job.options}


def _job_opening(plan: Plan) -> str:
    every, cron = plan.timing.every, plan.timing.cron
    when = f'every="{format_duration(every)}"' if every else f"cron={json.dumps(cron)}"
    options = "".join(f", {name}={value}" for name, value in _options(plan).items())
    return f'@scheduled("{plan.job.name}", {when}{options})\nclass {plan.cls}:\n'


def _service_opening(plan: Plan) -> str:
    every, cron = plan.timing.every, plan.timing.cron
    when = repr(every).removeprefix("datetime.") if every else json.dumps(cron)
    attributes = {"name": f'"{plan.job.name}"', "schedule": when, **_options(plan)}
    lines = "".join(f"    {name} = {value}\n" for name, value in attributes.items())
    return f"class {plan.cls}(BackgroundService):\n{lines}\n"


def _literal(instant: datetime) -> str:
    parts = [*instant.timetuple()[:6], instant.microsecond]
    while not parts[-1]:
        parts.pop()
    return f"datetime({', '.join(map(str, parts))}, tzinfo=UTC)"
