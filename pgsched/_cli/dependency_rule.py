"""The optional rule that a job only triggers a use case, read from ``[tool.pgsched]``."""

import inspect
import tomllib
import typing
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from pgsched._app.injection import dependencies
from pgsched._model.job import Job
from pgsched._values.errors import DeclarationError
from pgsched._values.readers import refuse_unknown

_KEYS = ("forbidden-dependencies", "exempt-jobs")


@dataclass(frozen=True)
class DependencyRule:
    patterns: Sequence[str] = ()
    exempt: Sequence[str] = ()

    @staticmethod
    def read() -> "DependencyRule":
        """From the nearest pyproject.toml, here or above."""
        files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
        if (file := next(filter(Path.is_file, files), None)) is None:
            return DependencyRule()
        try:
            table = tomllib.loads(file.read_text("utf-8")).get("tool", {}).get("pgsched", {})
            given = {key.lower().replace("_", "-"): value for key, value in table.items()}
            refuse_unknown(list(given), _KEYS)
            return DependencyRule(*(_patterns(given.get(key, []), key) for key in _KEYS))
        except (DeclarationError, OSError, ValueError) as error:
            raise DeclarationError(f"Cannot read [tool.pgsched] of {file}: {error}") from None

    def breaches(self, name: str, declared: Job | type) -> Iterator[str]:
        if not self.patterns or any(fnmatchcase(name, glob) for glob in self.exempt):
            return
        for through, cls in dict.fromkeys(_used_by(declared)):
            # Its bases count too: a PostgresInvoices may be an InvoiceRepository.
            names = [n for b in cls.__mro__ for n in (b.__name__, f"{b.__module__}.{b.__name__}")]
            matching = (p for p in self.patterns if any(fnmatchcase(n, p) for n in names))
            if pattern := next(matching, None):
                yield (
                    f'Job "{name}" depends on {cls.__name__} through "{through}", and '
                    f'[tool.pgsched] forbids "{pattern}". Move that work into a use case, and '
                    "let the job trigger it."
                )


def _patterns(value: object, key: str) -> list[str]:
    listed: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(pattern, str) for pattern in listed):
        raise DeclarationError(f'{key} takes a list of patterns, such as ["*Repository"].')
    return [pattern.strip() for pattern in listed]


def _used_by(declared: Job | type) -> Iterator[tuple[str, type]]:
    """A class's injected types, and the types of what the job's own code refers to by name."""
    if isinstance(declared, Job):
        named = _named_by(declared.handler)
    else:
        for parameter, hint in dependencies(declared):
            yield from ((parameter.name, cls) for cls in _classes_in(hint))
        methods = (m for cls in declared.__mro__ for m in vars(cls).values())
        named = (pair for m in methods if inspect.isfunction(m) for pair in _named_by(m))
    for name, value in named:
        yield name, value if isinstance(value, type) else type(value)


def _classes_in(hint: Any) -> Iterator[type]:
    if isinstance(origin := typing.get_origin(hint) or hint, type):
        yield origin
    for member in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from _classes_in(member)


def _named_by(handler: Any) -> Iterator[tuple[str, object]]:
    handler = inspect.unwrap(handler)
    if isinstance(handler, partial):
        yield from (("partial", value) for value in (*handler.args, *handler.keywords.values()))
        yield from _named_by(handler.func)
    elif not inspect.isfunction(handler):  # a bound method, or an object that can be called
        owner = getattr(handler, "__self__", handler)
        yield from {"self": owner, **getattr(owner, "__dict__", {})}.items()
        if inspect.ismethod(handler):
            yield from _named_by(handler.__func__)
    else:
        for name, cell in zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                yield name, cell.cell_contents
        names = list(_names_in(handler.__code__))
        for name in (name for name in names if name in handler.__globals__):
            yield name, (value := handler.__globals__[name])
            if isinstance(value, ModuleType):
                yield from ((f"{name}.{n}", vars(value)[n]) for n in names if n in vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
