"""Building a class from its constructor's type hints."""

import inspect
import logging
import typing
from collections.abc import Callable, Mapping
from types import NoneType, SimpleNamespace, UnionType
from typing import Any

from pgsched._model.handler import signature_of
from pgsched._values.errors import DeclarationError

_MISSING: Any = object()


class MissingArgument(DeclarationError):
    """Nothing provides the type of a constructor's argument, which is ``field``."""


def dependencies(cls: type) -> list[tuple[inspect.Parameter, Any]]:
    """Each constructor argument, with its type hint or None."""
    constructor = cls.__init__  # type: ignore[misc]
    parameters = list(signature_of(constructor).parameters.values())[1:]
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [(parameter, _without_none(_hint_of(cls, parameter))) for parameter in named]


def _hint_of(cls: type, parameter: inspect.Parameter) -> Any:
    """Each hint is read by itself, so that one which nothing needs may be unreadable."""
    constructor = inspect.unwrap(cls.__init__)  # type: ignore[misc]
    if parameter.annotation is parameter.empty or not inspect.isfunction(constructor):
        return None
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    type_parameters = {each.__name__: each for each in getattr(constructor, "__type_params__", ())}
    try:
        hints = typing.get_type_hints(holder, constructor.__globals__, type_parameters)
    except NameError as error:
        raise DeclarationError(
            f'{cls.__name__}: the type hint of its argument "{parameter.name}" cannot be read: '
            f"{error}. Import that type at the top of the module, outside TYPE_CHECKING.",
            field=parameter.name,
        ) from None
    return hints[parameter.name]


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
            cause = f"{type(error).__name__}: {error}"
            raise DeclarationError(f"{cls.__name__}: its constructor raised {cause}") from error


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
