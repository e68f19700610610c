"""For the soak: each worker of it brings a definition that has never been seen."""

import os

from chaos.mix import DEPLOYED
from chaos.process import new_scheduler

scheduler = new_scheduler(concurrency=1)
scheduler.job(DEPLOYED, timeout=int(os.environ["CHAOS_LIFE"].rpartition("-")[2]))(lambda: None)
