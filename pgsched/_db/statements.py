"""The statements in sql/, spelled for each driver.

A file names its parameters (``$job``), and may hold places (``{{lanes}}``) for another statement.
"""

import re
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

_PARAMETER = re.compile(r"\$([a-z_]+)")
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds sql/ and migrations/ inside the package; a checkout has them beside it.
FILES = _PACKAGE / "_files" if (_PACKAGE / "_files").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Statement:
    text: str
    # The user's own SQL. It goes in last, so that nothing in it is taken for a parameter.
    verbatim: str = ""

    def __call__(self, **parameters: Any) -> "Query":
        return Query(self, parameters)

    def around(self, **inner: "Statement") -> "Statement":
        return _nest(self, tuple(inner.items()))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_PARAMETER.findall(self.text)))

    @cached_property
    def numbered(self) -> str:
        """For asyncpg."""
        text = _PARAMETER.sub(lambda found: f"${self.names.index(found[1]) + 1}", self.text)
        return text.replace("{{verbatim}}", self.verbatim)

    @cached_property
    def pyformat(self) -> str:
        """For psycopg and Django."""
        text = _PARAMETER.sub(r"%(\1)s", self.text.replace("%", "%%"))
        return text.replace("{{verbatim}}", self.verbatim.replace("%", "%%"))

    @cached_property
    def colons(self) -> str:
        """For SQLAlchemy."""
        text = _PARAMETER.sub(r"(:\1)", self.text)
        return text.replace("{{verbatim}}", self.verbatim.replace(":", r"\:"))


class Query(NamedTuple):
    statement: Statement
    parameters: Mapping[str, Any]

    @property
    def values(self) -> list[Any]:
        return [self.parameters[name] for name in self.statement.names]


Rows = Sequence[Any]
_Result = TypeVar("_Result")
# Logic that is written once for every driver: it yields each query, and is sent its rows.
Script = Generator[Query, Rows, _Result]


@cache
def sql(name: str) -> Statement:
    """The statement in a file under sql/, such as ``planning/lock_requests``."""
    lines = (FILES / "sql" / f"{name}.sql").read_text(encoding="utf-8").splitlines()
    return Statement("\n".join(line for line in lines if not line.lstrip().startswith("--")))


class Json(NamedTuple):
    """An argument of ``call`` that is JSON text.

    It is sent as text, because a caller's own connection may have a codec for jsonb.
    """

    text: str | None


def call(function: str, /, **arguments: Any) -> Query:
    """A call of a function in sql/schema/. A single value comes in the column ``answer``."""
    as_json = tuple(name for name, value in arguments.items() if isinstance(value, Json))
    values = arguments | {name: arguments[name].text for name in as_json}
    return Query(_call(function, tuple(arguments), as_json), values)


@cache
def _call(function: str, names: tuple[str, ...], as_json: tuple[str, ...]) -> Statement:
    given = (f'"{name}" => ${name}{"::text::jsonb" if name in as_json else ""}' for name in names)
    return Statement(f"select * from pgsched.{function}({', '.join(given)}) as answer")


@lru_cache(maxsize=128)
def _nest(outer: Statement, inner: tuple[tuple[str, Statement], ...]) -> Statement:
    text, verbatim = outer.text, outer.verbatim
    for place, statement in inner:
        text = text.replace("{{" + place + "}}", statement.text)
        verbatim = verbatim or statement.verbatim
    return Statement(text, verbatim)


def just(query: Query) -> Script[Rows]:
    return (yield query)


def drive(script: Script[_Result], fetch: Callable[[Query], Rows]) -> _Result:
    try:
        query = next(script)
        while True:
            query = script.send(fetch(query))
    except StopIteration as end:
        return cast(_Result, end.value)


async def drive_async(
    script: Script[_Result], fetch: Callable[[Query], Awaitable[Rows]]
) -> _Result:
    try:
        query = next(script)
        while True:
            query = script.send(await fetch(query))
    except StopIteration as end:
        return cast(_Result, end.value)
