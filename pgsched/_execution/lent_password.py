"""Lets a child process use the worker's ``password=``, which it may be unable to import."""

import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from pgsched._db.passwords import PasswordFunction, ask_sync
from pgsched._platform import unix
from pgsched._values.errors import PgschedError


def lend(function: PasswordFunction) -> Connection:
    """The child's end of a pipe. A thread answers it until every copy of that end is closed."""
    ours, theirs = unix.blocking_pipe()
    threading.Thread(target=_answer, args=(ours, function), daemon=True).start()
    return theirs


def borrow(pipe: Connection) -> PasswordFunction:
    turn = threading.Lock()

    def password() -> str:
        with turn:
            pipe.send(None)
            pipe.poll(None)  # under gevent, waiting in recv() would block everything
            answer: str | PgschedError = pipe.recv()
        if isinstance(answer, PgschedError):
            raise answer
        return answer

    return password


def _answer(pipe: Connection, function: PasswordFunction) -> None:
    with pipe, suppress(EOFError, OSError):
        while pipe.poll(None):
            pipe.recv()
            try:
                pipe.send(ask_sync(function))
            except PgschedError as error:
                pipe.send(error)
