"""``isolation="process"``: a run in a spawned child, which can really be killed."""

import asyncio
import logging
import logging.handlers
import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import Any

from pgsched._db.dsn import Dsn
from pgsched._execution import calling, lent_password
from pgsched._execution.endings import ChildDied, Raised
from pgsched._execution.execution import CURRENT, Host, JobExecution
from pgsched._execution.fence import DatabaseFence
from pgsched._execution.log_fields import stamp_log_records
from pgsched._execution.results import Encoded, encode_result
from pgsched._execution.threads import Threads
from pgsched._model.job import Job
from pgsched._platform import unix
from pgsched._values.errors import ConfigurationError

_IMPORTABLE = (
    'isolation="process" needs a handler and around_run that a child process can import. '
    "Define them at the top level of a module."
)


def require_support(job: Job) -> None:
    """Asked by a real worker alone, so that any system can import and test such a job."""
    if job.isolation is not None:
        unix.require_unix(
            f'Job "{job.name}" has isolation="process", which',
            "leave that job to another worker, with --only",
        )


async def call(execution: JobExecution, around: Sequence[calling.Around], threads: Threads) -> Any:
    attempt = execution._attempt
    attempt.touched = True  # the child may write, and die before it says so
    try:
        # around_run first: unpickling it may set up what the handler's module needs.
        payload = pickle.dumps((list(around), attempt, execution._host.fence))
    except Exception as error:
        raise ConfigurationError(f"{_IMPORTABLE} ({error})") from None
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = unix.blocking_pipe()
    fence = execution._host.fence
    password = fence.dsn.password if isinstance(fence, DatabaseFence) else None
    lent = lent_password.lend(password) if password else None
    arguments = theirs, payload, _levels(execution), lent
    child = spawn.Process(target=_child, args=arguments, name=execution.job)
    with theirs, lent or nullcontext():
        child.start()
    sending = asyncio.create_task(_send_state(ours, execution))
    try:
        reply = await threads.run(_receive_answer, ours, child, execution.logger)
    finally:
        sending.cancel()
        assert child.pid is not None
        with suppress(ProcessLookupError, PermissionError):
            unix.kill_group(child.pid)  # with whatever it has started
        child.kill()
    if reply is None:
        raise ChildDied(f"Its process died with exit status {child.exitcode}.")
    attempt.tried_to_complete, result, raised = reply
    if raised is not None:
        message, trace, retryable, pickled, code, answer = raised
        raise Raised(message, trace, retryable, _unpickled(pickled, message), code, answer)
    return result and Encoded(result)


def _levels(execution: JobExecution) -> dict[str, int]:
    """The child drops and keeps the records that this process would."""
    known = list(logging.root.manager.loggerDict.values())
    levels = {each.name: each.level for each in known if isinstance(each, logging.Logger)}
    if execution._attempt.log is not None:
        own = execution.logger
        levels[own.name] = min(own.getEffectiveLevel(), logging.INFO)
    return {name: level for name, level in levels.items() if level} | {"": logging.root.level}


async def _send_state(pipe: Connection, execution: JobExecution) -> None:
    """Tell the child when the worker drains, and when the run is aborted."""
    sent = (False, None)
    with suppress(OSError):
        while sent[1] is None:
            await execution.signal.wait(0.1)
            if (state := (execution.draining, execution.signal.reason)) != sent:
                pipe.send(state)
                sent = state  # type: ignore[assignment]


def _receive_answer(pipe: Connection, child: Any, own: logging.Logger) -> Any:
    """Pass the child's log records to this process's handlers, until it answers or dies."""
    answer = None
    with suppress(EOFError, OSError):
        while answer is None and (pipe.poll(0.2) or child.is_alive() or pipe.poll()):
            if not pipe.poll():
                continue
            message = pipe.recv()
            if isinstance(message, dict):
                record = logging.makeLogRecord(message)
                (own if record.name == own.name else logging.getLogger(record.name)).handle(record)
            else:
                answer = message
    # Waiting on the process itself: join() also waits for whatever it has forked.
    give_up = time.monotonic() + 5
    while child.is_alive() and time.monotonic() < give_up:
        time.sleep(0.002)
    return answer


def _unpickled(pickled: bytes | None, message: str) -> BaseException:
    with suppress(Exception):
        error: BaseException = pickle.loads(pickled or b"")
        return error
    return RuntimeError(message)


class _Forwarder(logging.handlers.QueueHandler):
    def __init__(self, pipe: Connection) -> None:
        logging.Handler.__init__(self)
        self._pipe = pipe

    def enqueue(self, record: logging.LogRecord) -> None:
        plain = (str, int, float, bool, datetime, type(None))
        self._pipe.send({k: v if type(v) in plain else str(v) for k, v in vars(record).items()})


def _child(
    pipe: Connection, payload: bytes, levels: dict[str, int], lent: Connection | None
) -> None:
    unix.lead_own_group()  # so that Ctrl-C reaches the worker alone, which then drains
    unix.die_with_parent()
    forwarder = _Forwarder(pipe)
    try:
        around, attempt, fence = pickle.loads(payload)
    except Exception as error:  # no crash: another start would fail in the same way
        unloadable = ConfigurationError(f"{_IMPORTABLE} ({type(error).__name__}: {error})")
        pipe.send((False, None, _sendable(Raised.of(None, unloadable))))
        return
    if lent is not None:
        fence = DatabaseFence(Dsn(fence.dsn.items, lent_password.borrow(lent)))
    execution = JobExecution(attempt, Host(fence, None))
    threading.Thread(target=_receive_state, args=(pipe, execution), daemon=True).start()
    logging.basicConfig(handlers=[forwarder], format="%(message)s", force=True)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    stamp_log_records()
    CURRENT.set(execution)
    result, raised = asyncio.run(_run(execution, around))
    sys.stdout.flush()
    sys.stderr.flush()
    forwarder.acquire()
    pipe.send((attempt.tried_to_complete, result, raised))
    os._exit(0)


async def _run(execution: JobExecution, around: list[calling.Around]) -> tuple[str | None, Any]:
    attempt = execution._attempt
    try:
        value = await calling.call(execution, around, Threads())
        return None if value is None else encode_result(attempt, value), None
    except BaseException as error:
        return None, _sendable(Raised.of(attempt.job, error))


def _sendable(raised: Raised) -> tuple[object, ...]:
    pickled = None
    with suppress(Exception):
        pickled = pickle.dumps(raised.exception)
    return raised.message, raised.traceback, raised.retryable, pickled, raised.code, raised.answer


def _receive_state(pipe: Connection, execution: JobExecution) -> None:
    try:
        while pipe.poll(None):  # under gevent, waiting in recv() would block the handler too
            execution._host.draining, reason = pipe.recv()
            if reason is not None:
                execution.signal._abort(reason)
    finally:  # the worker is gone
        unix.kill_group(0)
