"""What most of the rig's workers run: the released jobs, and those with new options."""

import asyncio
import os
import random
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from chaos import sabotage
from chaos.mix import (
    BEAT,
    MENDED,
    NEW_NAME,
    OLD_NAME,
    ONE_OFF,
    PAGED,
    RATE,
    RATED,
    REMEMBERING,
    SOON_ARCHIVED,
    SUMMARY,
    TYPED,
    UPSTREAM,
)
from chaos.process import AGAIN, ledger
from chaos.released_app import once, quick, scheduler
from pgsched import After, JobExecution

_MENDED = Path(os.environ["CHAOS_MENDED"])

sabotage.in_worker(removed := os.environ["CHAOS_SABOTAGE"])

scheduler.job(PAGED, tenancy="per-tenant", missed="run-once")(quick)
scheduler.job(RATED, rate=f"{RATE}/s")(quick)
scheduler.job(ONE_OFF)(quick)
for follower, upstream in UPSTREAM.items():
    after = After(upstream, even_if_failed=follower == SUMMARY)
    scheduler.job(follower, **sabotage.options(removed, after=after))(quick)
if "CHAOS_RENAMED" in os.environ:
    renaming = sabotage.options(removed, previous_names=[OLD_NAME])
    scheduler.job(NEW_NAME, every=BEAT, retry=AGAIN, overlap="queue", **renaming)(once)


@scheduler.job(REMEMBERING, remember=True, overlap="queue", retention=SOON_ARCHIVED)
async def remembering(execution: JobExecution) -> dict[str, Any]:
    with ledger.entry(execution):
        await asyncio.sleep(random.uniform(0, 0.5))
    last = execution.last_success
    return {"at": execution.scheduled_at.timestamp(), "saw": last and last.result["at"]}


@dataclass
class Order:
    number: int
    due: date


@scheduler.job(TYPED, keep_logs="all", **sabotage.options(removed, args_type=Order))
async def typed(e: JobExecution[Order]) -> dict[str, str]:
    with ledger.entry(e):
        e.logger.info("Attempt %s of %s.", e.attempt, e.occurrence_id)
    return {"args": repr(e.args), "life": os.environ["CHAOS_LIFE"]}


@scheduler.job(MENDED, every=BEAT)
async def mended(execution: JobExecution) -> None:
    with ledger.entry(execution):
        if not _MENDED.exists():
            raise RuntimeError("Not mended yet.")
