"""A scheduler's declarations, held against the definitions that are in force."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from pgsched._app.classes import is_service
from pgsched._app.scheduler import Scheduler
from pgsched._calendar.zones import TENANT
from pgsched._db.statements import just, sql
from pgsched._explain.args_changes import misfit_warnings
from pgsched._explain.comparison import Defined, Difference, added, compared, gone, renamed
from pgsched._explain.inquiry import Runner, tenant_zones
from pgsched._model.policy import Definition
from pgsched._planning.calendars import find_version, read_versions
from pgsched._planning.directory import describe_directory
from pgsched._planning.names import read_names

_ROLLBACK = "a rollback, which takes effect once the newer workers are gone"


def differences(scheduler: Scheduler, run: Runner, at: datetime | None) -> Iterator[Difference]:
    """By job name. It builds no class and writes nothing."""
    registry, directory = scheduler._registry, describe_directory(scheduler._directory)
    registry.refuse_stale()
    previous_names = dict(registry.previous_names)
    names = run(read_names(previous_names)).with_declared(previous_names)
    in_code = {names.first_name(name): name for name in previous_names}
    rows = {
        in_code.get(row["job"], row["current_name"]): row
        for row in run(just(sql("explain/list_definitions")()))
    }
    now = at or next((row["now"] for row in rows.values()), datetime.now(UTC))
    definitions = {name: json.loads(row["definition"]) for name, row in rows.items()}
    in_force = {name: each["policy"].get("calendars") for name, each in definitions.items()}
    versions = run(read_versions(in_force.values()))
    calendars = registry.calendars
    version = run(find_version(calendars, now.year)).id if calendars else None
    for name in sorted({*rows, *registry.declared}):
        row, declared = rows.get(name), registry.declared.get(name)
        old = definitions.get(name, {})
        if row and declared is None:
            yield gone(name, old, row["stored"])
            continue
        job = names.stored(registry.outline(name))
        definition = Definition.of(job, scheduler._settings, directory, version)
        new, difference = json.loads(definition.json), None
        if isinstance(declared, type) and is_service(declared):
            note = "a service's schedule is known only once it is built"
            difference = Difference(name, "unknown" if row else "added", [note])
        elif row is None:
            difference = added(name, Defined(new, calendars), now)
        elif old != new:
            local = TENANT in (old["policy"]["time_zone"], new["policy"]["time_zone"])
            zones = tenant_zones(run, name) if local else ["UTC"]
            both = Defined(old, versions[in_force[name]]), Defined(new, calendars)
            if difference := compared(name, *both, now, zones, row["paused"], row["stored"] > 0):
                difference.warnings.extend(run(misfit_warnings(name, old, new)))
        if row and row["current_name"] != name:
            difference = renamed(name, row["current_name"], row["stored"], difference)
        if difference is not None:
            if row and definition.digest in row["older"]:
                difference.details.append(_ROLLBACK)
            yield difference
