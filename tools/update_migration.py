"""``make schema``: writes what has changed under sql/schema/ into the newest migration.

Each file there holds the current definition of one function or view. One that differs from what
the earlier migrations built is copied into the newest migration's generated file.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
GENERATED = "5_definitions.sql"

_HEADER = "-- Written by `make schema` from sql/schema/. Make changes there, not here.\n"
# A semicolon ends the statement unless it is in a body, a string or a comment.
_DEFINITION = re.compile(
    r"^create (?:or replace )?(?P<kind>function|view) pgsched\.(?P<name>\w+)"
    r"(?P<rest>(?:\$\$(?s:.*?)\$\$|'[^']*'|--.*|[^;])*+);",
    re.MULTILINE,
)
_SHAPE = re.compile(r".*?(?=\blanguage\b)", re.DOTALL)
_REPLACE_WITH_GRANTS = (Path(__file__).parent / "replace_with_grants.sql").read_text("utf-8")


class SchemaFileError(Exception):
    """A file under sql/schema/ cannot go into a migration as it is."""


@dataclass(frozen=True)
class Definition:
    kind: str
    name: str
    rest: str  # all that follows the name
    comments: tuple[str, ...]  # its "comment on" statements

    @property
    def shape(self) -> str:
        """A function's arguments and result. "create or replace" cannot change them."""
        found = _SHAPE.match(self.rest) if self.kind == "function" else None
        return "".join(found[0].split()) if found else ""

    @property
    def needs(self) -> set[str]:
        """What must exist before it. PostgreSQL resolves PL/pgSQL only when it runs."""
        if "language plpgsql" in self.rest:
            return set()
        return set(re.findall(r"pgsched\.(\w+)", self.rest)) - {self.name}

    @property
    def sql(self) -> str:
        create = f"create or replace {self.kind} pgsched.{self.name}{self.rest};"
        return "\n".join([create, *self.comments, ""])


def read_definitions(files: Iterable[Path]) -> dict[str, Definition]:
    """The last definition of each function and view in the files."""
    text = "\n".join(file.read_text("utf-8") for file in files)
    definitions = {}
    for found in _DEFINITION.finditer(text):
        pattern = rf"^(comment on \w+ pgsched\.{found['name']}\b\S*) is .*;$"
        comments = {line[1]: line[0] for line in re.finditer(pattern, text, re.MULTILINE)}
        definitions[found["name"]] = Definition(
            found["kind"], found["name"], found["rest"], tuple(comments.values())
        )
    return definitions


def changes(released: dict[str, Definition], current: dict[str, Definition]) -> str:
    """The SQL that takes the released definitions to the current ones."""
    changed = {name: new for name, new in sorted(current.items()) if released.get(name) != new}
    order = TopologicalSorter({n: sorted(new.needs & changed.keys()) for n, new in changed.items()})
    steps = (_step(released.get(name), changed[name]) for name in order.static_order())
    return "\n".join([_HEADER, *steps])


def _step(old: Definition | None, new: Definition) -> str:
    if old is None or old.shape == new.shape:
        return new.sql
    if new.name.startswith("_"):
        raise SchemaFileError(
            f"The arguments or the result of {new.name} have changed, and released workers still "
            "call it. Leave it as it was, and put the new one beside it, with _v2 or the next "
            "number at the end of its name."
        )
    return _REPLACE_WITH_GRANTS.replace("{{name}}", new.name).replace("{{create}}", new.sql)


def generated_file(root: Path = ROOT) -> tuple[Path, str]:
    """Where the newest migration keeps its definitions, and what it should hold."""
    *earlier, newest = sorted((root / "migrations/versions").glob("[0-9]*[0-9]"))
    released = read_definitions(file for folder in earlier for file in sorted(folder.glob("*.sql")))
    current = read_definitions(sorted((root / "sql/schema").rglob("*.sql")))
    return newest / GENERATED, changes(released, current)


if __name__ == "__main__":
    try:
        path, text = generated_file()
    except SchemaFileError as error:
        sys.exit(str(error))
    path.write_text(text, "utf-8")
    print(f"Wrote {path.relative_to(ROOT)}")
