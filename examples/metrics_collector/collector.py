"""A service that every worker runs for itself: pgsched worker collector.py --listen :9464"""

import os
import threading
from dataclasses import dataclass
from logging import Logger

from opentelemetry import metrics

from pgsched import BackgroundService, Scheduler


@dataclass(frozen=True)
class Config:
    metrics_cron: str = "*/15 * * * * *"


class MetricsCollector(BackgroundService):
    single_instance = False  # the figures are this process's own
    at_startup = True  # so that there are some before the first instant
    retention = "1h"

    def __init__(self, config: Config, logger: Logger) -> None:
        self.config = config
        self.logger = logger

    @property
    def schedule(self) -> str:
        return self.config.metrics_cron

    async def start(self) -> None:
        self.threads = metrics.get_meter("collector").create_gauge("worker_threads")

    async def run(self) -> dict[str, int]:
        threads = threading.active_count()
        self.threads.set(threads)
        return {"pid": os.getpid(), "threads": threads}

    async def stop(self) -> None:
        self.logger.info("The collector has stopped.")


config = Config(os.environ.get("METRICS_CRON", Config.metrics_cron))
scheduler = Scheduler(provide={Config: config})
scheduler.register(MetricsCollector)
