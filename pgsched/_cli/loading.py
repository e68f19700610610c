"""Finding the scheduler that APP names."""

import importlib
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

from pgsched._app.scheduler import Scheduler
from pgsched._db.dsn import Dsn
from pgsched._values.errors import DeclarationError, PgschedError, suggestion
from pgsched._values.text import storable


def load(app: str, url: str | None = None) -> Scheduler:
    """APP is ``module``, ``module:attribute`` or ``file.py``.

    ``url`` replaces the app's own. If it has a password, that replaces the app's function too.
    """
    target, attribute = split_app(app)
    scheduler = _find(_import(target), target, attribute)
    if url is not None:
        scheduler._url = url
        if scheduler._password and "password" in Dsn.parse(url).parameters:
            scheduler._password = None
    return scheduler


def split_app(app: str) -> tuple[str, str]:
    """The module or file, and the attribute. The colon of a drive on Windows is not the divide."""
    drive = found[0] if (found := re.match(r"[A-Za-z]:[\\/]", app.strip())) else ""
    target, _, attribute = app.strip().removeprefix(drive).partition(":")
    return drive + target, attribute


def _import(target: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    name, file = target, None
    if target.endswith(".py") or "/" in target or "\\" in target:
        file = Path(target).resolve()
        if not file.is_file():
            raise DeclarationError(
                f'There is no file "{target}". APP is looked up from {Path.cwd()}.'
            )
        root = file.parent
        while (root / "__init__.py").exists():
            root = root.parent
        sys.path.insert(0, str(root))
        # By its real name, so that it is loaded once, and a child process can import it too.
        name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    try:
        module = importlib.import_module(name)
    except PgschedError:
        raise
    except (Exception, SystemExit) as error:
        raise DeclarationError(f'Cannot import "{target}": {_cause(error, name)}') from None
    if file is not None and Path(module.__file__ or "").resolve() != file:
        raise DeclarationError(
            f'"{target}" has the name of another module, {name}. Rename the file.'
        )
    return module


def _cause(error: BaseException, name: str) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        return (
            f"there is no such module in {Path.cwd()}. APP is module, module:attribute or file.py."
        )
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())]
    own = [
        frame for frame in own if frame.filename != __file__ and "-packages" not in frame.filename
    ]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return storable(f"{type(error).__name__}: {error}{place}", 1000)


def _find(module: ModuleType, target: str, attribute: str) -> Scheduler:
    if attribute:
        if not hasattr(module, attribute):
            raise DeclarationError(
                f'"{target}" has no "{attribute}".{suggestion(attribute, vars(module))}'
            )
        found = getattr(module, attribute)
        found = found() if callable(found) and not isinstance(found, type) else found  # a factory
        if not isinstance(found, Scheduler):
            raise DeclarationError(
                f'"{target}:{attribute}" is a {type(found).__name__}, not a Scheduler.'
            )
        return found
    named = {name: value for name, value in vars(module).items() if isinstance(value, Scheduler)}
    if "scheduler" in named or len(set(named.values())) == 1:
        return named.get("scheduler") or next(iter(named.values()))
    if named:
        raise DeclarationError(
            f'"{target}" has several schedulers. Name one: {target}:{min(named)}'
        )
    raise DeclarationError(f'"{target}" has no Scheduler. Add: scheduler = Scheduler()')
