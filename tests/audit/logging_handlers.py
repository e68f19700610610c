"""Handlers that a child process can import."""

import logging
import os
import time

vendor = logging.getLogger("vendor")


def logs_and_fails(execution):
    execution.logger.debug("too fine")
    execution.logger.info("step %d", execution.attempt)
    try:
        {}["card"]
    except KeyError:
        vendor.exception("no card")
    raise ValueError("declined")


async def logs_and_fails_async(execution):
    logs_and_fails(execution)


def logs_and_hangs(execution):
    execution.logger.info("waiting for the bank")
    time.sleep(60)


def logs_and_dies(execution):
    execution.logger.info("last words")
    os._exit(9)
