"""How a handler is to be called, read from its signature when its job is declared."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from inspect import Parameter, Signature
from itertools import islice
from types import MethodType
from typing import Any, NamedTuple

from pgsched._values.errors import DeclarationError

Handler = Callable[..., Any]

_MAX_LAYERS = 100  # a proxy object may answer every __wrapped__ with another proxy
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.VAR_POSITIONAL)
# Matched as text, because the class is often imported only for type checking.
_EXECUTION_TYPE = re.compile(
    r"""(?:[\w.]*(?:Optional|Union|Annotated)\[|ForwardRef\(|None\s*[|,]\s*|['"])*"""
    r"(?:\w+\.)*JobExecution\b"
)
# The X of JobExecution[X], unless JSON could give it.
_ARGS_TYPE = re.compile(r"JobExecution\[(?:\w+\.)*+(?!(?:Any|Dict|Mapping)\b)([A-Z]\w*)\]")
_WRAP_IT = "To call it with nothing, declare `lambda: handler()` in its place."


class HandlerShape(NamedTuple):
    is_async: bool
    takes_execution: bool
    warnings: tuple[str, ...] = ()
    keyword: str | None = None  # the execution is passed under this name, not by position
    wraps_async: bool = False  # there is an `async def` behind a plain decorator
    may_not_want_execution: bool = False  # it is given one, but its signature may mislead
    expected_args: str | None = None  # the class that its annotation gives the arguments

    def call(self, handler: Handler, execution: object) -> Any:
        """Call the handler, with the execution if it takes one."""
        if not self.takes_execution:
            return handler()
        if self.keyword is None:
            return handler(execution)
        return handler(**{self.keyword: execution})

    def advice_on(self, error_text: str) -> str:
        """The fix, if a run's error may come from an execution that the handler cannot take."""
        symptoms = ("JobExecution", "positional argument", "multiple values for")
        if not (self.may_not_want_execution and any(text in error_text for text in symptoms)):
            return ""
        return f" (pgsched passed the execution as the handler's first argument. {_WRAP_IT})"


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> Signature:
    """``inspect.signature``, for which an annotation need not be importable at run time."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def read_handler(handler: Handler) -> HandlerShape:
    """Raises DeclarationError for a handler that could never run."""
    _refuse_unusable(handler)
    layers = list(islice(_layers(handler), _MAX_LAYERS))
    layer, signature = _deciding_layer(layers)
    is_decorated = _wrapped(handler) is not None and layer is not handler
    is_async = _is(inspect.iscoroutinefunction, handler)
    wraps_async = not is_async and any(_is(inspect.iscoroutinefunction, each) for each in layers)
    shape = HandlerShape(is_async, takes_execution=False, wraps_async=wraps_async)

    already_given = layer.keywords if isinstance(layer, partial) else {}
    parameters = [p for p in signature.parameters.values() if p.name not in already_given]
    receiver = _receiver(parameters)
    if receiver is not None:
        by_position = receiver is parameters[0] and receiver.kind in _POSITIONAL
        is_guess = not _asks_for_execution(receiver)
        expected = _ARGS_TYPE.search(inspect.formatannotation(receiver.annotation))
        shape = shape._replace(
            expected_args=expected[1] if expected else None,
            takes_execution=True,
            keyword=None if by_position else receiver.name,
            warnings=_warnings(parameters, is_decorated) if is_guess else (),
            may_not_want_execution=is_guess and (is_decorated or not _is_required(receiver)),
        )
    try:
        shape.call(signature.bind, None)
    except TypeError:
        raise DeclarationError(
            f"the handler must take the execution or nothing, but takes {signature}. If you or a "
            "decorator supply the other arguments, declare `lambda: handler(...)` in its place."
        ) from None
    return shape


def _refuse_unusable(handler: Handler) -> None:
    if not callable(handler) or isinstance(handler, type):
        raise DeclarationError(
            f"the handler must be a function, not {handler!r}. Pass it without calling it; "
            "for a class, use @scheduled."
        )
    # Behind a decorator, which may run it to its end, a generator is judged by what the call gives.
    if _is(inspect.isgeneratorfunction, handler) or _is(inspect.isasyncgenfunction, handler):
        raise DeclarationError("the handler is a generator, so it would never run. Remove yield.")
    method = handler.func if isinstance(handler, partial) else handler
    name = getattr(method, "__name__", "")
    if name in ("delay", "apply_async") and method.__module__.startswith("celery."):
        raise DeclarationError(
            f"Celery's {name} would be given the execution, which it cannot send to a task. "
            f"Declare `lambda: task.{name}().id` in its place."
        )


def _is(kind: Callable[[object], bool], handler: Handler) -> bool:
    return kind(handler) or kind(type(handler).__call__)


def _layers(handler: Handler | None) -> Iterator[Handler]:
    """The handler, then what each of its decorators wraps."""
    while handler is not None:
        yield handler
        handler = _wrapped(handler)


def _wrapped(handler: Handler) -> Handler | None:
    """The callable behind a decorator, with the same object and arguments bound to it."""
    if isinstance(handler, MethodType):
        inner = _wrapped(handler.__func__)
        return None if inner is None else MethodType(inner, handler.__self__)
    if isinstance(handler, partial):
        inner = _wrapped(handler.func)
        return None if inner is None else partial(inner, *handler.args, **handler.keywords)
    wrapped: Handler | None = getattr(handler, "__wrapped__", None)
    if callable(wrapped):
        return wrapped
    call = type(handler).__call__
    return _wrapped(MethodType(call, handler)) if inspect.isfunction(call) else None


def _deciding_layer(layers: list[Handler]) -> tuple[Handler, Signature]:
    """The outermost layer that names its arguments. One that takes ``*args`` passes them on."""
    found = None
    for layer in layers:
        try:
            found = layer, signature_of(layer, follow_wrapped=False)
        except ValueError:  # it is written in C
            continue
        first = next(iter(found[1].parameters.values()), None)
        if first is None or first.kind is not Parameter.VAR_POSITIONAL:
            break
    if found is None:
        raise DeclarationError(f"the handler's parameters cannot be read. {_WRAP_IT}")
    return found


def _receiver(parameters: list[Parameter]) -> Parameter | None:
    """The parameter that is given the execution."""
    first = parameters[0] if parameters and parameters[0].kind in _POSITIONAL else None
    if first is not None and _is_required(first):
        return first
    for parameter in parameters:
        if _asks_for_execution(parameter):
            return parameter
    if first is not None and (first.default is None or first.kind is Parameter.VAR_POSITIONAL):
        return first
    return None


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty and parameter.kind is not Parameter.VAR_POSITIONAL


def _asks_for_execution(parameter: Parameter) -> bool:
    if parameter.kind is Parameter.VAR_KEYWORD:
        return False
    annotation = inspect.formatannotation(parameter.annotation)
    return parameter.name == "execution" or _EXECUTION_TYPE.match(annotation) is not None


def _warnings(parameters: list[Parameter], is_decorated: bool) -> tuple[str, ...]:
    """For a handler whose first parameter is given the execution without asking for it."""
    first, *others = parameters
    fix = f'If that is meant, name the parameter "execution". {_WRAP_IT}'
    if first.kind is Parameter.VAR_POSITIONAL:
        return (f"the handler is given the execution in *{first.name}. {fix}",)
    if first.default is None:
        return (f'the handler is given the execution as "{first.name}", in place of None. {fix}',)
    second = others[0] if others else None
    if is_decorated and second and second.kind in _POSITIONAL and not _asks_for_execution(second):
        return (
            f'the handler is given the execution as "{first.name}", or as "{second.name}" if its '
            f'decorator supplies "{first.name}". {fix}',
        )
    return ()
