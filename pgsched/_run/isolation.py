"""``isolation="process"``: a run in a spawned child, which can really be killed."""

import asyncio
import ctypes
import logging
import logging.handlers
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from pgsched._rules.errors import ConfigurationError
from pgsched._run import calling
from pgsched._run.endings import ChildDied, Encoded, Raised, encode_result
from pgsched._run.execution import CURRENT, Host, JobExecution
from pgsched._run.records import stamp_log_records
from pgsched._run.threads import Threads

_PR_SET_PDEATHSIG = 1


async def call(execution: JobExecution, around: Sequence[calling.Around], threads: Threads) -> Any:
    attempt = execution._attempt
    attempt.touched = True  # the child may write, and die before it says so
    try:
        payload = pickle.dumps((attempt, execution._host.fence, list(around)))
    except Exception as error:
        raise ConfigurationError(
            'isolation="process" needs a handler and around_run that a child process can import. '
            f"Define them at the top level of a module. ({error})"
        ) from None
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    level = logging.getLogger().getEffectiveLevel()
    child = spawn.Process(target=_child, args=(theirs, payload, level), name=execution.job)
    with theirs:
        child.start()
    telling = asyncio.create_task(_tell(ours, execution))
    try:
        answer = await threads.run(_listen, ours, child)
    finally:
        telling.cancel()
        assert child.pid is not None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)  # with whatever it has started
        child.kill()
    if answer is None:
        raise ChildDied(f"Its process died with exit status {child.exitcode}.")
    attempt.completed, result, raised = answer
    if raised is not None:
        said, trace, retryable, pickled = raised
        raise Raised(said, trace, retryable, _unpickled(pickled, said))
    return result and Encoded(result)


async def _tell(pipe: Connection, execution: JobExecution) -> None:
    told = (False, None)
    with suppress(OSError):
        while told[1] is None:
            await execution.signal.wait(0.1)
            if (state := (execution.draining, execution.signal.reason)) != told:
                pipe.send(state)
                told = state  # type: ignore[assignment]


def _listen(pipe: Connection, child: Any) -> Any:
    """Pass the child's log records to this process's handlers, until it answers or dies."""
    with suppress(EOFError, OSError):
        while pipe.poll(0.2) or child.is_alive() or pipe.poll():
            if not pipe.poll():
                continue
            message = pipe.recv()
            if not isinstance(message, dict):
                return message
            record = logging.makeLogRecord(message)
            logging.getLogger(record.name).handle(record)
    child.join(5)
    return None


def _unpickled(pickled: bytes | None, said: str) -> BaseException:
    with suppress(Exception):
        error: BaseException = pickle.loads(pickled or b"")
        return error
    return RuntimeError(said)


class _Forwarder(logging.handlers.QueueHandler):
    def __init__(self, pipe: Connection) -> None:
        logging.Handler.__init__(self)
        self._pipe = pipe

    def enqueue(self, record: logging.LogRecord) -> None:
        plain = (str, int, float, bool, type(None))
        self._pipe.send({k: v if type(v) in plain else str(v) for k, v in vars(record).items()})


def _child(pipe: Connection, payload: bytes, level: int) -> None:
    os.setsid()  # so that Ctrl-C reaches the worker alone, which then drains
    if sys.platform == "linux":  # works even while the handler holds the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    attempt, fence, around = pickle.loads(payload)
    execution = JobExecution(attempt, Host(fence, None))
    threading.Thread(target=_obey, args=(pipe, execution), daemon=True).start()
    forwarder = _Forwarder(pipe)
    logging.basicConfig(level=level, handlers=[forwarder], format="%(message)s", force=True)
    stamp_log_records()
    CURRENT.set(execution)
    result, raised = asyncio.run(_run(execution, around))
    sys.stdout.flush()
    sys.stderr.flush()
    forwarder.acquire()
    pipe.send((attempt.completed, result, raised))
    os._exit(0)


async def _run(execution: JobExecution, around: list[calling.Around]) -> tuple[str | None, Any]:
    job = execution._attempt.job
    try:
        value = await calling.call(execution, around, Threads())
    except BaseException as error:
        raised, pickled = Raised.of(job, error), None
        with suppress(Exception):
            pickled = pickle.dumps(error)
        return None, (raised.said, raised.traceback, raised.retryable, pickled)
    return None if value is None else encode_result(job, value), None


def _obey(pipe: Connection, execution: JobExecution) -> None:
    try:
        while True:
            execution._host.draining, reason = pipe.recv()
            if reason is not None:
                execution.signal._abort(reason)
    finally:  # the worker is gone
        os.killpg(0, signal.SIGKILL)
