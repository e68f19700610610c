"""A job's declaration, checked where it is made."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, TypedDict, Unpack

from pgsched._calendar.dates import answers_for_itself
from pgsched._calendar.timing import TIMING_OPTIONS, Timing
from pgsched._calendar.zones import TENANT
from pgsched._model.after import After, read_after
from pgsched._model.arguments import misfit_of, read_args_type
from pgsched._model.handler import Handler, read_handler
from pgsched._model.rate import Rate, read_rate
from pgsched._model.retry import Retry
from pgsched._values.durations import Duration
from pgsched._values.errors import DeclarationError
from pgsched._values.readers import (
    is_none,
    read_choice,
    read_count,
    read_flag,
    read_length,
    refuse_unknown,
)
from pgsched._values.warnings import DeclarationWarning, collecting_warnings, warn

MAX_NAME_LENGTH = 128
_MOST_COUNTED = 1_000_000
_NAME = re.compile(r"[a-z0-9-]+\.[a-z0-9-]+")
# For each kind of schedule, the options that it replaces when a setting gives it to a job.
_DISPLACED = {
    "cron": ("rrule", "every", "measured_from", "offset"),
    "rrule": ("cron", "every", "measured_from", "offset"),
    "every": ("cron", "rrule", "time_zone", "dst_gap"),
}
_NEED_A_CALENDAR = ("roll", "offset_business_days")


class JobOptions(TypedDict, total=False):
    cron: str | None
    time_zone: tzinfo | str
    every: Duration | None
    offset: Duration
    starts_at: datetime | date | str | None
    ends_at: datetime | date | str | None
    exclude: Iterable[date | str] | None
    dst_gap: Literal["skip", "shift"]
    tenancy: Literal["global", "per-tenant"]
    overlap: Literal["skip", "queue", "allow"]
    missed: Literal["skip", "run-once", "run-all"]
    timeout: Duration | None
    expires_after: Duration | None
    once_per: Literal["day", "week", "month", "year"] | None
    alert_after: Duration | None
    jitter: Duration
    enabled: bool
    on_crash: Literal["retry", "fail"]
    retry: Retry | None
    concurrency: int | None
    single_instance: bool
    at_startup: bool
    isolation: Literal["process"] | None
    min_interval: Duration | None
    retention: Duration | None
    late_after: Duration | None
    rrule: str | list[str] | None
    calendar: str | None
    roll: Literal["skip", "following", "preceding", "modified-following"]
    offset_business_days: int
    measured_from: Literal["start", "end"]
    once_per_scope: Literal["lane", "tenant"]
    remember: bool
    tenant_concurrency: int | None
    rate: Rate | str | None
    priority: int
    pause_after_failures: int | None
    max_schedules: int | None
    after: After | str | None
    args_type: type[Any] | None
    previous_names: Sequence[str] | str | None
    keep_logs: Literal["none", "failed", "all"] | None


JOB_OPTIONS = tuple(JobOptions.__annotations__)


class Job:
    """A name, a handler and the options that say when and how it runs."""

    def __init__(self, name: str, handler: Handler, **options: Unpack[JobOptions]) -> None:
        check_name(name)
        # An engine runs a copy whose name is the job's first: see Names.stored.
        self.name = self._declared_name = name
        self.handler = handler
        given: dict[str, Any] = dict(options)
        exclude = given.get("exclude")
        if isinstance(exclude, Iterable) and not (
            isinstance(exclude, str) or answers_for_itself(exclude)
        ):
            given["exclude"] = tuple(exclude)  # a generator can be read only once
        self.options: Mapping[str, Any] = MappingProxyType(given)
        try:
            refuse_unknown(list(given), JOB_OPTIONS)
            self._shape = read_handler(handler)
            with collecting_warnings() as warnings:
                self._read_timing()
                self._read_options()
                self._check_together()
                self._check_args_type()
        except DeclarationError as error:
            raise error.about(f'Job "{name}"') from None
        warnings += [DeclarationWarning("HANDLER_SIGNATURE", text) for text in self._shape.warnings]
        # The scheduler logs them when it starts the job, by when logging has been set up.
        self._warnings = tuple(warning.about(f'Job "{name}"') for warning in warnings)

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"Job({self.name!r}{options})"

    def __reduce__(self) -> tuple[Any, ...]:
        stored = {"name": self.name, "_upstream": self._upstream}
        return partial(Job, self._declared_name, self.handler, **self.options), (), stored

    def _read_timing(self) -> None:
        given = {k: v for k, v in self.options.items() if k in TIMING_OPTIONS and not is_none(v)}
        self._timing: Timing | None = None
        if given.keys() & _DISPLACED.keys():
            self._timing = Timing.parse(**given)
        elif idle := sorted(given.keys() - {"time_zone"}):
            raise DeclarationError(
                f"{idle[0]} needs a schedule. Add cron=, rrule= or every=.",
                code="INVALID_JOB_SCHEDULE",
                field=idle[0],
            )
        # Without a schedule, the zone still says where a triggered run's day or month begins.
        self.time_zone: str = (self._timing or Timing.parse(cron="@daily", **given)).time_zone

    def _read_options(self) -> None:
        def choice(field: str, *choices: str) -> str:
            return read_choice(self.options.get(field, choices[0]), field, choices)

        def optional(field: str, read: Callable[[object, str], Any] = read_length) -> Any:
            value = self.options.get(field)
            return None if is_none(value) else read(value, field)

        self.tenancy = choice("tenancy", "global", "per-tenant")
        self.overlap = choice("overlap", "skip", "queue", "allow")
        self.missed = choice("missed", "skip", "run-once", "run-all")
        self.on_crash = choice("on_crash", "retry", "fail")
        self.enabled = read_flag(self.options.get("enabled", True), "enabled")
        self.single_instance = read_flag(
            self.options.get("single_instance", True), "single_instance"
        )
        self.at_startup = read_flag(self.options.get("at_startup", False), "at_startup")
        self.timeout: timedelta | None = optional("timeout")
        self.expires_after: timedelta | None = optional("expires_after")
        self.alert_after: timedelta | None = optional("alert_after")
        self.min_interval: timedelta | None = optional("min_interval")
        self.retention: timedelta | None = optional("retention")
        self.late_after: timedelta | None = optional("late_after")
        self.jitter: timedelta = optional("jitter", partial(read_length, least=0)) or timedelta()
        self.concurrency: int | None = optional(
            "concurrency", partial(read_count, most=_MOST_COUNTED)
        )
        self.retry: Retry | None = optional("retry", _read_retry)
        self.isolation: str | None = optional(
            "isolation", partial(read_choice, choices=["process"])
        )
        self.once_per: str | None = optional(
            "once_per", partial(read_choice, choices=["day", "week", "month", "year"])
        )
        self.once_per_scope = choice("once_per_scope", "lane", "tenant")
        self.remember = read_flag(self.options.get("remember", False), "remember")
        count = partial(read_count, most=_MOST_COUNTED)
        self.tenant_concurrency: int | None = optional("tenant_concurrency", count)
        self.pause_after_failures: int | None = optional("pause_after_failures", count)
        self.max_schedules: int | None = optional("max_schedules", count)
        self.priority: int = optional("priority", _read_priority) or 0
        self.rate: Rate | None = optional("rate", read_rate)
        self.after: After | None = optional("after", read_after)
        self._upstream = self.after.job if self.after else None
        self.previous_names = read_previous_names(self.options.get("previous_names"), self.name)
        # None leaves it to the scheduler, and "none" does not.
        keep_logs = self.options.get("keep_logs")
        self.keep_logs = None if keep_logs is None else read_keep_logs(keep_logs)
        self._args_type = optional("args_type", read_args_type)
        self._args_schema: str | None = self._args_type and self._args_type.schema

    def _check_args_type(self) -> None:
        if self._args_type is None:
            if expected := self._shape.expected_args:
                warn(
                    "HANDLER_SIGNATURE",
                    f"the handler expects JobExecution[{expected}], but its arguments will be "
                    f"plain JSON. Add args_type={expected}.",
                )
            return
        if self.isolation and "<" in self._args_type.cls.__qualname__:
            raise DeclarationError(
                'isolation="process" needs an args_type that a child process can import. '
                "Define it at the top level of a module.",
                field="args_type",
            )
        own_runs = {"at_startup": self.at_startup, "after": self.after}
        cause = self._timing.kind if self._timing else next(filter(own_runs.get, own_runs), None)
        if cause and (misfit := misfit_of(None, self._args_schema)):
            raise DeclarationError(
                f"{cause}= runs it with no arguments. {misfit} Give each field a default, "
                f"or remove {cause}= and store schedules with args=.",
                field=cause,
            )

    def _check_together(self) -> None:
        calendar = self._timing and self._timing.calendar
        for field, value in (("time_zone", self.time_zone), ("calendar", calendar)):
            if value == TENANT and self.tenancy != "per-tenant":
                raise DeclarationError(
                    f'{field}="tenant" needs tenancy="per-tenant".',
                    code="INVALID_JOB_SCHEDULE",
                    field=field,
                )
        if self.once_per_scope == "tenant" and self.once_per is None:
            raise DeclarationError(
                'once_per_scope="tenant" needs once_per, such as once_per="month".',
                field="once_per_scope",
            )
        if self.expires_after is not None and self.jitter >= self.expires_after:
            raise DeclarationError(
                "jitter would delay runs past expires_after. Make it shorter.", field="jitter"
            )
        if self.isolation and "<" in getattr(self.handler, "__qualname__", ""):
            raise DeclarationError(
                'isolation="process" needs a handler that a child process can import. '
                "Define it at the top level of a module.",
                field="isolation",
            )
        if not self.single_instance:
            shared = {
                "missed": self.missed != "skip",
                "once_per": self.once_per,
                "retry": self.retry,
                "time_zone": self.time_zone == TENANT,
                "calendar": calendar == TENANT,
                "remember": self.remember,
                "tenant_concurrency": self.tenant_concurrency,
                "rate": self.rate,
                "priority": self.priority,
                "pause_after_failures": self.pause_after_failures,
                "after": self.after,
            }
            for field in (field for field, used in shared.items() if used):
                raise DeclarationError(
                    f"{field}={self.options[field]!r} cannot go with single_instance=False, where "
                    "each worker runs for itself. Remove one of them.",
                    field=field,
                )


def overridden(job: Job, overrides: Mapping[str, Any]) -> Job:
    """The job with other options. One kind of schedule replaces another."""
    if not overrides:
        return job
    options = dict(job.options)
    for kind, displaced in _DISPLACED.items():
        if not is_none(overrides.get(kind)):
            options = {key: value for key, value in options.items() if key not in displaced}
    if "calendar" in overrides and is_none(overrides["calendar"]):
        options = {key: value for key, value in options.items() if key not in _NEED_A_CALENDAR}
    return Job(job.name, job.handler, **{**options, **overrides})


def check_name(name: object) -> None:
    if isinstance(name, str) and _NAME.fullmatch(name) and len(name) <= MAX_NAME_LENGTH:
        return
    hint = ' For example: "billing.send-invoices".'
    if isinstance(name, str):
        parts = [kebab(part) for part in re.split(r"[.:/]", name) if kebab(part)]
        if parts and len(name) <= MAX_NAME_LENGTH:
            context, *rest = parts if len(parts) > 1 else ["app", *parts]
            hint = f' Did you mean "{context}.{"-".join(rest)}"?'
    raise DeclarationError(
        f'Job "{str(name)[:200]}": a name is <context>.<job-name>, in lower-case letters, digits '
        f"and hyphens, at most {MAX_NAME_LENGTH} characters.{hint}",
        code="INVALID_JOB_NAME",
        field="name",
    )


def read_previous_names(value: object, name: str) -> tuple[str, ...]:
    """From a list, or from text with commas between the names. They stay in order, oldest first."""
    if is_none(value):
        return ()
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(listed, list | tuple):
        raise DeclarationError(
            f'previous_names takes a list, oldest first, like ["billing.charge"], not {value!r}.',
            field="previous_names",
        )
    names = [each.strip() if isinstance(each, str) else each for each in listed]
    for each in names:
        try:
            check_name(each)
        except DeclarationError as error:
            raise DeclarationError(
                f"previous_names has a name that no job can have had. {error}",
                code=error.code,
                field="previous_names",
            ) from None
    if set(names) == {name}:
        raise DeclarationError(
            "previous_names has only the job's own name. Give the name that it had before.",
            field="previous_names",
        )
    return tuple(dict.fromkeys(names))


def kebab(name: str) -> str:
    """``HTTPCacheCleanup`` or ``http_cache cleanup`` as ``http-cache-cleanup``."""
    split = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name)
    return re.sub(r"[^a-z0-9]+", "-", split.lower()).strip("-")


def read_keep_logs(value: object) -> str:
    return read_choice(value, "keep_logs", ("none", "failed", "all"))


def _read_priority(value: object, field: str) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[+-]?[0-9]{1,6}", text):
        raise DeclarationError(
            f"priority must be a whole number from -999,999 to 999,999, not {value!r}. "
            "A higher one goes first.",
            field=field,
        )
    return int(text)


def _read_retry(value: object, field: str) -> Retry:
    if isinstance(value, Retry):
        return value
    if isinstance(value, Mapping):
        refuse_unknown(list(value), ("attempts", "backoff", "max_backoff", "on"))
        return Retry(**value)
    if str(value).strip().isdigit():
        return Retry(read_count(value, field, most=10_000))
    raise DeclarationError(f"retry must be Retry(attempts=5), not {value!r}.", field=field)
