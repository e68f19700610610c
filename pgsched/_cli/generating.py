"""``pgsched generate``: a job with its test, and a worker's entry point."""

import keyword
from pathlib import Path

import click

from pgsched._app.classes import is_searched
from pgsched._calendar.words import describe
from pgsched._calendar.zones import TENANT
from pgsched._cli import options, scaffolds
from pgsched._model.job import Job, JobOptions, kebab
from pgsched._model.settings import job_variable
from pgsched._values.errors import InvalidRequestError, PgschedError

_HOURLY = "0 * * * *"


def _read_package(_context: click.Context, _parameter: click.Parameter, given: str) -> str:
    parts = given.strip().strip("/").replace("/", ".").split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise click.BadParameter(f'"{given}" is not a package\'s name, such as myapp.jobs.')
    return ".".join(parts)


_package = click.option(
    "--package",
    default="jobs",
    show_default=True,
    callback=_read_package,
    help="The package of the jobs, under the current directory.",
)


@click.group()
def generate() -> None:
    """Write a job and its test, or a worker. No file is ever overwritten."""


@generate.command()
@click.argument("context")
@click.argument("name")
@click.option("--cron", help=f'Default: "{_HOURLY}", every hour.')
@click.option("--every", metavar="DURATION", help="An interval, such as 15m.")
@click.option("--time-zone", "zone", metavar="ZONE", help='The cron\'s zone, or "tenant".')
@click.option("--command", metavar="NAME", help="Send this command to an injected CommandBus.")
@click.option("--service", is_flag=True, help="Write a BackgroundService.")
@_package
@options.unused_database_url
def job(
    context: str,
    name: str,
    cron: str | None,
    every: str | None,
    zone: str | None,
    command: str | None,
    service: bool,
    package: str,
) -> None:
    """Write the job CONTEXT.NAME, and a test of its schedule."""
    context, name = _word(context, "CONTEXT"), _word(name, "NAME")
    declared = _declare(f"{context}.{name}", cron, every, zone)
    if declared._timing is None:
        raise click.UsageError("Give a schedule, such as --cron @daily or --every 15m.")
    cls = _class(name, "Service" if service else "Job")
    command = command if command is None else _class(_word(command, "--command"), "Command")
    inner, module = _module(context, "context"), _module(name, "job")
    plan = scaffolds.Plan(declared, package, f"{package}.{inner}.{module}", cls, command, service)
    folder = Path(*package.split("."), inner)
    test = folder / f"test_{module}.py"
    shared = _markers(folder)
    if command:
        shared[folder.parent / "command_bus.py"] = scaffolds.COMMAND_BUS
    _write({folder / f"{module}.py": scaffolds.job(plan), test: scaffolds.test(plan)}, shared)
    click.echo(f"\n{declared.name}: {describe(declared._timing)}")
    for warning in declared._warnings:
        click.echo(f"Warning: {warning.message}")
    click.echo(f"Test it:      pytest {test}")
    if not Path("worker.py").exists():
        chosen = "" if package == "jobs" else f" --package {package}"
        click.echo(f"Add a worker: pgsched generate worker{chosen}")
    if command:
        click.echo("Add your bus: Scheduler(provide={CommandBus: bus})")
    click.echo("Run it:       pgsched dev worker.py")
    click.echo(f"Turn it off:  {job_variable(declared.name, 'enabled')}=false")


@generate.command()
@_package
@options.unused_database_url
def worker(package: str) -> None:
    """Write worker.py, which runs the jobs of a package."""
    _write({Path("worker.py"): scaffolds.worker(package)}, _markers(Path(*package.split("."))))
    click.echo("\nOn a private PostgreSQL: pgsched dev worker.py")
    click.echo("On your own:             pgsched worker worker.py --migrate")


def _declare(name: str, cron: str | None, every: str | None, zone: str | None) -> Job:
    if cron is not None and every is not None:
        raise click.UsageError("Give --cron or --every, not both.")
    given: JobOptions = {"every": every}
    if every is None:
        given = {"cron": _HOURLY if cron is None else cron}
    if zone is not None:
        given["time_zone"] = zone
        if zone.strip().lower() == TENANT:
            given["tenancy"] = "per-tenant"
    return Job(name, lambda: None, **given)


def _word(given: str, what: str) -> str:
    if not given.isascii() or not kebab(given):
        raise InvalidRequestError(
            f'{what} takes ASCII letters, digits and hyphens, such as send-invoices, not "{given}".'
        )
    return kebab(given)


def _module(word: str, kind: str) -> str:
    """A name that Python can import, discover() looks into, and pytest does not collect."""
    name = word.replace("-", "_")
    if not (name.isidentifier() and is_searched(name)) or keyword.iskeyword(name):
        name = f"{kind}_{name}"
    return f"{name}_{kind}" if name.endswith("_test") or name == "command_bus" else name


def _class(word: str, kind: str) -> str:
    stem = "".join(part.capitalize() for part in word.split("-")).removesuffix(kind)
    usable = stem[:1].isalpha() and not stem.startswith("Test") and stem != "Background"
    return f"{stem}{kind}" if usable else f"{kind}{stem or 'Main'}"


def _markers(folder: Path) -> dict[Path, str]:
    return {each / "__init__.py": "" for each in reversed([folder, *folder.parents[:-1]])}


def _write(own: dict[Path, str], shared: dict[Path, str]) -> None:
    """Nothing is written if one of its own files exists. A shared one that exists is kept."""
    for path in own:
        if path.exists() or path.is_symlink():
            raise PgschedError(f"{path} exists, so nothing was written. Move or delete it first.")
    for path, text in {**{p: t for p, t in shared.items() if not p.exists()}, **own}.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise PgschedError(f"Cannot write {path}: {error.strerror}.") from None
        click.echo(f"Wrote {path}")
