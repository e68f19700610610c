"""What a change of ``args_type`` does to the arguments that are already stored."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pgsched._db.statements import Script, sql
from pgsched._model.arguments import misfit_of
from pgsched._values.quoting import quoted

Stored = Mapping[str, Any]  # a definition, as the database keeps it


def args_edits(old: Stored, new: Stored) -> list[str]:
    """For a job that has a type before and after."""
    before, after = old.get("args_schema"), new.get("args_schema")
    if not (before and after) or before["$defs"] == after["$defs"]:
        return []
    was, will_be = _fields(before), _fields(after)
    edits = [f"args.{name} added" for name in sorted(will_be - was)]
    edits += [f"args.{name} removed" for name in sorted(was - will_be)]
    return edits or ["the fields of args_type change"]


def _fields(schema: Stored) -> set[str]:
    target: Any = schema
    while "$ref" in target:
        steps, target = target["$ref"].split("/")[1:], schema
        for step in steps:
            target = target[step]
    return set(target.get("properties", ()))


def misfit_warnings(job: str, old: Stored, new: Stored) -> Script[list[str]]:
    """A warning for the stored schedules, and one for the waiting runs, that would fail."""
    if new.get("args_schema") in (None, old.get("args_schema")):
        return []
    schema = json.dumps(new["args_schema"])
    counts, examples = Counter[str](), dict[str, str]()
    for row in (yield sql("explain/list_stored_args")(job=job)):
        if misfit := misfit_of(row["args"], schema):
            counts[row["kind"]] += row["uses"]
            named = zip(("key", "tenant"), row["lane"], strict=True)
            lane = " and ".join(f"the {what} {quoted(name)}" for what, name in named if name)
            examples.setdefault(
                row["kind"], f"{f', such as that with {lane}' * bool(lane)}. {misfit}"
            )
    return [
        f"{count:,} {kind}{'s' * (count > 1)} would fail with INVALID_ARGS{examples[kind]}"
        for kind, count in counts.items()
    ]
