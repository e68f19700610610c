"""The addresses of the pages that only read."""

from starlette.routing import Route

from pgsched.dashboard._activity import activity
from pgsched.dashboard._failure_pages import failures, failures_as_csv
from pgsched.dashboard._job_page import job
from pgsched.dashboard._overview import overview
from pgsched.dashboard._run_pages import run, runs
from pgsched.dashboard._schedules import schedules
from pgsched.dashboard._tenant_pages import tenants
from pgsched.dashboard._workers import workers

ROUTES = (
    Route("/", overview),
    Route("/jobs/{name}", job),
    Route("/jobs/{name}/failures", failures),
    Route("/jobs/{name}/failures.csv", failures_as_csv),
    Route("/runs", runs),
    Route("/runs/{id}", run),
    Route("/tenants", tenants),
    Route("/tenants/{id:path}", tenants),
    Route("/schedules", schedules),
    Route("/workers", workers),
    Route("/activity", activity),
)
