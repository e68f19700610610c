"""Building a class from its constructor's type hints."""

import inspect
import logging
import typing
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Any

from pgsched._values.errors import DeclarationError

_MISSING: Any = object()


class MissingArgument(DeclarationError):
    """Nothing provides the type of a constructor's argument, which is ``field``."""


def dependencies(cls: type) -> list[tuple[inspect.Parameter, Any]]:
    """Each constructor argument, with its type hint or None."""
    constructor = cls.__init__  # type: ignore[misc]
    try:
        hints = typing.get_type_hints(constructor) if inspect.isfunction(constructor) else {}
    except NameError as error:
        raise DeclarationError(
            f"{cls.__name__}: a type hint of its constructor cannot be read: {error}. "
            "Import that type at the top of the module, outside TYPE_CHECKING."
        ) from None
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [(parameter, _without_none(hints.get(parameter.name))) for parameter in named]


class Injector:
    def __init__(self, provide: Mapping[Any, Any], resolve: Callable[[Any], Any] | None) -> None:
        self.provide = provide
        self.from_lifespan: Mapping[Any, Any] = {}
        self.resolve = resolve

    def build(self, cls: type, job: str, own: Mapping[Any, Any]) -> Any:
        """``own`` is what the scheduler itself offers, unless the application provides it."""
        offered = {logging.Logger: logging.getLogger(f"pgsched.jobs.{job}"), **own}
        offered |= {**self.from_lifespan, **self.provide}
        args, keywords = [], {}
        for parameter, hint in dependencies(cls):
            value, failure = offered.get(hint, _MISSING), None
            if value is _MISSING and hint is not None and self.resolve is not None:
                try:
                    value = self.resolve(hint)
                except Exception as error:
                    failure = error
                if value is None:  # as dict.get and many containers say "not found"
                    value = _MISSING
            if value is _MISSING and parameter.default is parameter.empty:
                raise _not_found(cls, parameter.name, hint, failure) from failure
            value = parameter.default if value is _MISSING else value
            if parameter.kind is parameter.POSITIONAL_ONLY:
                args.append(value)
            else:
                keywords[parameter.name] = value
        try:
            return cls(*args, **keywords)
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
            raise DeclarationError(f"{cls.__name__}: its constructor raised {said}") from error


def _without_none(hint: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, UnionType):
        members = [member for member in typing.get_args(hint) if member is not NoneType]
        return members[0] if len(members) == 1 else hint
    return hint


def _not_found(cls: type, argument: str, hint: Any, failure: Exception | None) -> DeclarationError:
    opening = f'{cls.__name__}: nothing provides its argument "{argument}"'
    if hint is None:
        return DeclarationError(f"{opening}, which has no type hint. Add one.", field=argument)
    name = getattr(hint, "__name__", hint)
    cause = f" resolve= raised {type(failure).__name__}: {failure}." if failure else ""
    return MissingArgument(
        f"{opening}, a {name}.{cause} Add it: Scheduler(provide={{{name}: ...}})", field=argument
    )
