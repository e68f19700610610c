"""Cron and interval jobs for Python, kept in PostgreSQL."""

from pgsched import alembic as alembic
from pgsched._alerting.alert import Alert
from pgsched._alerting.webhook import Webhook
from pgsched._app.classes import BackgroundService, scheduled
from pgsched._app.port import JobScheduler
from pgsched._app.scheduler import Scheduler
from pgsched._app.services import BackgroundServiceManager, ServiceError
from pgsched._calendar.business_days import Calendar
from pgsched._calendar.preview import in_words, upcoming
from pgsched._calendar.timing_options import ScheduleOptions
from pgsched._client.client import Client, SyncClient
from pgsched._client.operations import DECLARED
from pgsched._db.joined_migration import migrate
from pgsched._execution.execution import JobExecution, current_execution
from pgsched._execution.json_log import JsonFormatter
from pgsched._execution.signal import AbortSignal
from pgsched._model.after import After
from pgsched._model.answers import Defer, LastSuccess, Skip
from pgsched._model.following import Upstream
from pgsched._model.job import Job
from pgsched._model.rate import Rate
from pgsched._model.records import (
    Health,
    JobRun,
    JobStatus,
    Request,
    Schedule,
    Submission,
    Tenant,
    TenantDirectory,
)
from pgsched._model.retry import Retry
from pgsched._planning.directory import TenantTable
from pgsched._values.errors import (
    ConfigurationError,
    DatabaseError,
    DeclarationError,
    InvalidRequestError,
    JobAborted,
    PgschedError,
    RunLost,
    SchemaError,
    UnknownJobError,
)

__all__ = [
    "DECLARED",
    "AbortSignal",
    "After",
    "Alert",
    "BackgroundService",
    "BackgroundServiceManager",
    "Calendar",
    "Client",
    "ConfigurationError",
    "DatabaseError",
    "DeclarationError",
    "Defer",
    "Health",
    "InvalidRequestError",
    "Job",
    "JobAborted",
    "JobExecution",
    "JobRun",
    "JobScheduler",
    "JobStatus",
    "JsonFormatter",
    "LastSuccess",
    "PgschedError",
    "Rate",
    "Request",
    "Retry",
    "RunLost",
    "Schedule",
    "ScheduleOptions",
    "Scheduler",
    "SchemaError",
    "ServiceError",
    "Skip",
    "Submission",
    "SyncClient",
    "Tenant",
    "TenantDirectory",
    "TenantTable",
    "UnknownJobError",
    "Upstream",
    "Webhook",
    "current_execution",
    "in_words",
    "migrate",
    "scheduled",
    "upcoming",
]
