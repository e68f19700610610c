"""What the handlers saw for themselves, in files that no fault of the database can touch."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from pgsched import JobExecution

_GAVE_UP_LOGS = b"logs could not be stored"


class Ledger:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    @contextmanager
    def entry(self, execution: JobExecution) -> Iterator[None]:
        self._note(execution, "began")
        try:
            yield
        finally:
            self._note(execution, "ended")

    def _note(self, e: JobExecution, event: str) -> None:
        # One unbuffered write, which kill -9 cannot lose; on the machine's true clock.
        now, instant = time.clock_gettime(time.CLOCK_REALTIME), e.scheduled_at.timestamp()
        lane = f"{e.job}\t{e.schedule_key or ''}\t{e.tenant_id or ''}"
        line = f"{e.occurrence_id}\t{e.attempt}\t{lane}\t{instant}\t{event}\t{now}\n"
        os.write(self._file, line.encode())


def unfinished(path: Path, job: str) -> list[tuple[int, int]]:
    """The occurrence and the attempt of each of the job's handlers that is inside its entry."""
    notes = (line.split("\t") for line in path.read_text().splitlines() if f"\t{job}\t" in line)
    seen = Counter((int(occurrence), int(attempt)) for occurrence, attempt, *_ in notes)
    return [run for run, count in seen.items() if count == 1]


def count_starts(paths: Iterable[Path]) -> int:
    return sum(path.read_bytes().count(b"\tbegan\t") for path in paths if path.exists())


def load(connection: "psycopg.Connection[Any]", folder: Path) -> None:
    """Makes the table ``ledger``, with a row for each attempt, and ``gave_up_logs`` of workers."""
    gave_up = [log.stem for log in folder.glob("*.log") if _GAVE_UP_LOGS in log.read_bytes()]
    connection.execute("create temp table gave_up_logs (life text)")
    connection.execute("insert into gave_up_logs select unnest(%s::text[])", (gave_up,))
    connection.execute(
        "create temp table notes (occurrence_id bigint, attempt integer, job text, key text,"
        " tenant text, instant float8, event text, at float8)"
    )
    with connection.cursor().copy("copy notes from stdin") as copy:
        for path in folder.glob("*.ledger"):
            notes = path.read_bytes()
            copy.write(notes[: notes.rfind(b"\n") + 1])
    connection.execute(
        """create temp table ledger as
        select occurrence_id, attempt, job, key, tenant, instant,
            count(*) filter (where event = 'began') as starts,
            min(at) filter (where event = 'began') as began,
            max(at) filter (where event = 'ended') as ended
        from notes group by 1, 2, 3, 4, 5, 6;
        analyze ledger"""
    )
