"""A web application that runs its own jobs: uvicorn main:app --workers 4

Each process is a worker, and each instant runs in only one of them.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException

from pgsched import JobExecution, JobRun, JobStatus, Scheduler, UnknownJobError

scheduler = Scheduler(migrate=True)


@scheduler.job("catalog.refresh-prices", every="10s")
async def refresh_prices(execution: JobExecution) -> dict[str, int]:
    print(f"Refreshed the prices of {execution.scheduled_at.isoformat()}.", flush=True)
    return {"pid": os.getpid()}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with scheduler:
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/healthz")
async def health() -> str:
    if not (found := scheduler.health()).ok:
        raise HTTPException(503, found.problems)
    return "ok"


# A real application puts these two behind its own authentication.
@app.get("/jobs")
async def jobs() -> list[JobStatus]:
    return await scheduler.describe()


@app.post("/jobs/{name}/runs")
async def run_now(name: str) -> JobRun:
    try:
        return await scheduler.run_now(name)
    except UnknownJobError as error:
        raise HTTPException(404, str(error)) from None
