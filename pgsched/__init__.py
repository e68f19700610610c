"""Cron and interval jobs for Python, kept in PostgreSQL."""

from pgsched._app.classes import BackgroundService, scheduled
from pgsched._app.client import Client, SyncClient
from pgsched._app.port import JobScheduler
from pgsched._app.scheduler import Scheduler
from pgsched._app.services import BackgroundServiceManager, ServiceError
from pgsched._rules.errors import (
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
from pgsched._rules.job import Job
from pgsched._rules.models import (
    Health,
    JobRun,
    JobStatus,
    Request,
    Schedule,
    Submission,
    Tenant,
    TenantDirectory,
)
from pgsched._rules.preview import in_words, upcoming
from pgsched._rules.retry import Retry
from pgsched._run.execution import JobExecution, current_execution
from pgsched._run.json_log import JsonFormatter
from pgsched._run.signal import AbortSignal
from pgsched._store.directory import TenantTable
from pgsched._store.operations import DECLARED

__all__ = [
    "DECLARED",
    "AbortSignal",
    "BackgroundService",
    "BackgroundServiceManager",
    "Client",
    "ConfigurationError",
    "DatabaseError",
    "DeclarationError",
    "Health",
    "InvalidRequestError",
    "Job",
    "JobAborted",
    "JobExecution",
    "JobRun",
    "JobScheduler",
    "JobStatus",
    "JsonFormatter",
    "PgschedError",
    "Request",
    "Retry",
    "RunLost",
    "Schedule",
    "Scheduler",
    "SchemaError",
    "ServiceError",
    "Submission",
    "SyncClient",
    "Tenant",
    "TenantDirectory",
    "TenantTable",
    "UnknownJobError",
    "current_execution",
    "in_words",
    "scheduled",
    "upcoming",
]
