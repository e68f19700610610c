"""Reading and storing the names that jobs have had."""

from pgsched._db.statements import Script, sql
from pgsched._model.names import Names, PreviousNames


def read_names(declared: PreviousNames) -> Script[Names]:
    """What the database knows, as far as it matters to an application."""
    rows = yield sql("names/read_names")(all_jobs=any(declared.values()))
    return Names(
        first={row["name"]: row["job"] for row in rows if row["is_renamed"]},
        current={row["job"]: row["current_name"] for row in rows if row["current_name"]},
        vacant=frozenset(row["job"] for row in rows if row["is_vacant"]),
    )


def settle_names(declared: PreviousNames, worker: str | None = None) -> Script[Names]:
    """Store an application's renames, and what its worker calls each job.

    Run it under lock_definitions.
    """
    known = yield from read_names(declared)
    names = known.with_declared(declared)
    if added := {name: job for name, job in names.first.items() if name not in known.first}:
        yield sql("names/add_names")(names=list(added), jobs=list(added.values()))
    renamed = {job: name for name in declared if (job := names.first_name(name)) != name}
    if renamed and worker is not None:
        yield sql("names/note_worker_names")(
            worker=worker, jobs=list(renamed), names=list(renamed.values())
        )
    return names
