"""The reference names everything that is public."""

from collections import defaultdict
from pathlib import Path

import click

import pgsched
from pgsched._app.options import SchedulerOptions
from pgsched._cli import main
from pgsched._model.job import JOB_OPTIONS

REFERENCE = Path(__file__).parents[2] / "docs/reference"


def missing(page, names):
    text = (REFERENCE / page).read_text()
    return [name for name in names if f"`{name}" not in text and f" {name}(" not in text]


def test_every_name_option_and_call_is_in_the_python_reference():
    classes = pgsched.Scheduler, pgsched.Client, pgsched.JobExecution, pgsched.AbortSignal
    members = [name for cls in classes for name in dir(cls) if not name.startswith("_")]
    names = [name for name in pgsched.__all__ if name != "DECLARED"]
    assert (
        missing("api.md", [*names, *members, *JOB_OPTIONS, *SchedulerOptions.__annotations__]) == []
    )


def test_every_command_is_in_the_command_reference():
    assert missing("cli.md", main.list_commands(click.Context(main))) == []


def test_every_relation_column_and_function_is_in_the_sql_reference(db):
    rows = defaultdict(str)  # a name may start a row in several tables
    for line in (REFERENCE / "sql.md").read_text().splitlines():
        if line.startswith("| `"):
            rows[line.split("`")[1]] += line
    columns = db.rows("""select table_name, column_name from information_schema.columns
                         where table_schema = 'pgsched' and table_name not like '\\_%'""")
    assert [c for c in columns if f"`{c['column_name']}`" not in rows[c["table_name"]]] == []
    functions = db.column("""select proname::text from pg_proc
                             where pronamespace = 'pgsched'::regnamespace
                             and proname not like '\\_%'""")
    assert len(functions) > 5
    assert missing("sql.md", functions) == []
