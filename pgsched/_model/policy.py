"""What every worker must agree on about a job: its definition, and the rules that follow."""

import hashlib
import json
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from pgsched._calendar.timing import Timing
from pgsched._calendar.words import describe, expression
from pgsched._calendar.zones import TENANT
from pgsched._model.job import Job
from pgsched._model.retry import Retry
from pgsched._model.settings import Settings
from pgsched._values.durations import format_duration
from pgsched._values.errors import DeclarationError

LIVE_ORIGINS = ("schedule", "catch-up")
_FIELDS_OF_SCHEMA_1 = 15  # its workers need each of them to be stored


@dataclass(frozen=True)
class Policy:
    """The options that planning and recovery read. Lengths of time are in seconds.

    Each field has a default, for policies that were stored before it existed. A new field goes at
    the end. It is stored only where it differs from its default, so that a job which does not use
    it keeps its digest, and one which does is kept from older workers: see _guard_job.sql.
    """

    enabled: bool = True
    per_tenant: bool = False
    time_zone: str = "UTC"
    overlap: str = "skip"
    missed: str = "skip"
    on_crash: str = "retry"
    once_per: str | None = None
    single_instance: bool = True
    concurrency: int | None = None
    jitter: float = 0.0
    late_after: float = Settings.late_after
    expires_after: float | None = None
    alert_after: float | None = None
    min_interval: float | None = None
    retention: float | None = None
    calendars: str | None = None  # the version of its scheduler's business calendars
    once_per_scope: str = "lane"
    remember: bool = False
    tenant_concurrency: int | None = None
    rate_starts: int | None = None
    rate_seconds: float | None = None
    rate_name: str | None = None
    rate_per_tenant: bool = False
    priority: int = 0
    pause_after_failures: int | None = None
    max_schedules: int | None = None
    after: str | None = None
    even_if_failed: bool = False

    @staticmethod
    def of(job: Job, settings: Settings) -> "Policy":
        return Policy(
            enabled=job.enabled,
            per_tenant=job.tenancy == "per-tenant",
            time_zone=job.time_zone,
            overlap=job.overlap,
            missed=job.missed,
            on_crash=job.on_crash,
            once_per=job.once_per,
            once_per_scope=job.once_per_scope,
            single_instance=job.single_instance,
            concurrency=job.concurrency,
            jitter=job.jitter.total_seconds(),
            late_after=_seconds(job.late_after) or float(settings.late_after),
            expires_after=_seconds(job.expires_after),
            alert_after=_seconds(job.alert_after),
            min_interval=_seconds(job.min_interval),
            retention=_seconds(job.retention) if "retention" in job.options else settings.retention,
            remember=job.remember,
            tenant_concurrency=job.tenant_concurrency,
            rate_starts=job.rate.starts if job.rate else None,
            rate_seconds=job.rate.per.total_seconds() if job.rate else None,
            rate_name=job.rate.name if job.rate else None,
            rate_per_tenant=job.rate is not None and job.rate.per_tenant,
            priority=job.priority,
            pause_after_failures=job.pause_after_failures,
            max_schedules=job.max_schedules,
            after=job._upstream,
            even_if_failed=job.after is not None and job.after.even_if_failed,
        )

    @staticmethod
    @lru_cache(maxsize=1024)
    def from_json(text: str) -> "Policy":
        stored = json.loads(text)  # a newer worker may have stored more
        return Policy(**{f.name: stored[f.name] for f in fields(Policy) if f.name in stored})

    def as_stored(self) -> dict[str, Any]:
        return {
            field.name: getattr(self, field.name)
            for place, field in enumerate(fields(self))
            if place < _FIELDS_OF_SCHEMA_1 or getattr(self, field.name) != field.default
        }

    def takes_lane(self, origin: str) -> bool:
        """Whether an occurrence needs its lane to itself.

        Even under overlap="allow", a backfill runs in order, and once_per could not hold if two
        runs of one period were under way. Nor could a run build on the last success.
        """
        in_order = self.once_per is not None or self.remember or origin == "backfill"
        return self.overlap != "allow" or in_order

    def when_busy(self, origin: str) -> str:
        """What an occurrence does on finding its lane busy.

        ``skip``; ``queue`` if nothing waits yet; ``wait``; or ``replace`` the waiting catch-up.
        """
        if origin == "schedule" and self.missed != "run-all" and self.overlap != "allow":
            return self.overlap
        return "replace" if origin == "catch-up" and self.missed == "run-once" else "wait"

    def expiry(self, origin: str, instant: datetime, now: datetime) -> datetime | None:
        """The last moment to start. Backfills and re-runs are late on purpose, and have none."""
        if self.expires_after is None or origin in ("backfill", "rerun"):
            return None
        return (instant if origin in LIVE_ORIGINS else now) + timedelta(seconds=self.expires_after)


@dataclass(frozen=True)
class Definition:
    """A job as the database keeps it. The digest changes with any of its options."""

    digest: str
    json: str

    @staticmethod
    def of(
        job: Job, settings: Settings, directory: object = None, calendars: str | None = None
    ) -> "Definition":
        timing, policy = job._timing, replace(Policy.of(job, settings), calendars=calendars)
        meaning: dict[str, Any] = {
            "timing": timing and json.loads(timing.to_json()),
            "policy": policy.as_stored(),
            "directory": directory,
            # Each worker follows its own. They are kept so that a deploy can be compared.
            "running": {
                "timeout": job.timeout and format_duration(job.timeout),
                "retry": job.retry and _retry_in_words(job.retry),
                "isolation": job.isolation,
                "at_startup": job.at_startup,
            },
        }
        if (keep_logs := job.keep_logs or settings.keep_logs) != "none":
            meaning["running"]["keep_logs"] = keep_logs
        if job._args_type is not None:
            meaning["running"]["args_type"] = job._args_type.name  # which the guard sees
            meaning["args_schema"] = json.loads(job._args_type.schema)
        # These stay out of the policy, so that the guard lets older workers run a renamed job.
        if job._declared_name != job.name:
            meaning["name"] = job._declared_name
        if job.after is not None and job.after.job != job._upstream:
            meaning["upstream_name"] = job.after.job
        digest = hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:24]
        schedule, in_words = wording_of(job)
        wording = {"schedule": schedule, "in_words": in_words}
        return Definition(digest, json.dumps(meaning | wording, ensure_ascii=False))


def wording_of(job: Job) -> tuple[str | None, str | None]:
    """When a job runs: as an expression, and as a sentence."""
    if job._timing is not None:
        return expression(job._timing), describe(job._timing)
    if job.after is not None:
        return f"after {job.after.job}", f'After "{job.after.job}"'
    return None, None


@lru_cache(maxsize=1024)
def check_allowed(timing: Timing, policy: Policy, for_tenant: bool) -> None:
    """Refuse a stored schedule that its job's policy does not allow."""
    for field in ("time_zone", "calendar"):
        if getattr(timing, field) == TENANT and not for_tenant and not policy.per_tenant:
            raise DeclarationError(
                f'{field}="tenant" needs a tenant_id, or a job with tenancy="per-tenant".',
                code="INVALID_JOB_SCHEDULE",
                field=field,
            )
    if policy.after is not None and timing.measured_from == "end":
        raise DeclarationError(
            f'the job follows "{policy.after}", so its schedules need fixed instants. '
            'Remove measured_from="end".',
            code="INVALID_JOB_SCHEDULE",
            field="measured_from",
        )
    if policy.min_interval is None:
        return
    least = timedelta(seconds=policy.min_interval)
    # Judged without its bounds, so that the answer does not depend on when it is asked.
    gap = replace(timing, starts_at=None, ends_at=None).shortest_gap(
        datetime(2000, 1, 1, tzinfo=UTC)
    )
    if gap is not None and gap < least:
        raise DeclarationError(
            f"it would fire {format_duration(gap)} apart, and the job's min_interval is "
            f"{format_duration(least)}. Make it less frequent.",
            code="INVALID_JOB_SCHEDULE",
            field=timing.kind,
        )


def jitter_share(job: str, key: str | None, tenant_id: str | None) -> float:
    """A lane's stable part of the jitter, from 0 to 1. insert_occurrences.sql computes the same."""
    lane = f"{job}/{key or ''}/{tenant_id or ''}"
    return int(hashlib.sha256(lane.encode()).hexdigest()[:7], 16) / 2**28


def _retry_in_words(retry: Retry) -> str:
    waits = " to ".join(map(format_duration, (retry.backoff, retry.max_backoff)))
    errors = ", ".join(sorted(error.__name__ for error in retry.on))
    return f"{retry.attempts} attempts, {waits} apart, on {errors}"


def _seconds(length: timedelta | None) -> float | None:
    return None if length is None else length.total_seconds()
