"""An erasure as a series of short transactions, any of which any worker can take.

Once every directory is checked, it makes passes over the tables. Work that was under way may write
the tenant's id behind a pass, so it ends only after a pass that has found nothing.
"""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any

from pgsched._db.statements import Script, call, sql
from pgsched._values.errors import ConfigurationError
from pgsched._values.mentions import Mentions
from pgsched._worker.erasure_places import LAST_PLACES, PLACES, SCHEDULES, Place, archive, statement

ROWS_READ, ROWS_DELETED = 5_000, 2_000  # in one step
_LOWEST_ID, _HIGHEST_ID = -(2**63), 2**63 - 1
_QUIET_WAIT = 5.0  # seconds. After that, the request says what it is waiting for
_SHARED_SECONDS = 0.05
_MOST_LEFT_IN = 10
_FIRST_STEP = "writers"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class _Waiting(Exception):
    """The step cannot go on yet."""


@dataclass
class _Progress:
    """The columns of _erasures that a step may change."""

    step: str | None
    after_id: int | None
    awaited: list[str] | None
    last_run_id: int | None
    clean_run_id: int | None
    jobs_with_live_keys: list[str]
    found_in_pass: bool
    found_lookalike: bool
    left_in: list[str]


def take_step(request: int) -> Script[bool]:
    """False if the erasure has to wait, or if another worker is at it."""
    rows = yield sql("erasure/lock_erasure")(request=request)
    if not rows:
        return False
    return (yield from _Erasure(request, rows[0]).take_steps())


class _Erasure:
    """Each of its steps gives True once it is done, and False if it should be taken again."""

    def __init__(self, request: int, row: Mapping[str, Any]) -> None:
        self._request, self._tenant = request, row["tenant"]
        self._seconds_in_step = row["seconds_in_step"]
        self._progress = _Progress(**{field.name: row[field.name] for field in fields(_Progress)})
        self._erased, self._holds_rows = 0, False
        self._erased_before = row["erased"]
        mentions = Mentions(self._tenant, row["longer_ids"])
        self._parameters = {
            "tenant": self._tenant,
            "pattern": mentions.pattern,
            "replacement": mentions.replacement,
            "sign": mentions.sign,
            "json_sign": mentions.json_sign,
            "json_pattern": mentions.json_pattern,
            "json_replacement": mentions.json_replacement,
            "jobs_with_live_keys": self._progress.jobs_with_live_keys,
        }

    def take_steps(self) -> Script[bool]:
        """Steps that change no row share a transaction, for a moment."""
        progress, steps = self._progress, (yield from self._steps())
        if progress.step not in steps:  # its archive has been dropped
            progress.step, progress.after_id = _FIRST_STEP, None
        commit_at = time.monotonic() + _SHARED_SECONDS
        try:
            while True:
                is_done = yield from steps[progress.step]()
                if is_done and not self._move_on(list(steps)):
                    yield from self._finish()
                    return True
                if self._holds_rows or time.monotonic() >= commit_at:
                    break
        except _Waiting as waiting:
            yield from self._save(str(waiting) if self._seconds_in_step > _QUIET_WAIT else None)
            return False
        yield from self._save()
        return True

    def _move_on(self, steps: list[str | None]) -> bool:
        """To the next step, or the next pass. False if there is none."""
        progress = self._progress
        later = steps[steps.index(progress.step) + 1 :]
        if not later:
            if not progress.found_in_pass:
                return False
            progress.found_in_pass, progress.clean_run_id = False, progress.last_run_id
        progress.step, progress.after_id = later[0] if later else _FIRST_STEP, None
        self._seconds_in_step = 0
        return True

    def _steps(self) -> Script[dict[str | None, Callable[[], Script[bool]]]]:
        """The archives come after the history, so that retention cannot carry a row past both."""
        archives = [_usable(row) for row in (yield sql("erasure/list_archives")())]
        return {
            None: self._await_directories,
            _FIRST_STEP: self._await_writers,
            "keys": self._find_live_keys,
            SCHEDULES.table: partial(self._erase_from, SCHEDULES),
            "work": self._stop_work,
            **{place.table: partial(self._erase_from, place) for place in (*PLACES, *archives)},
            "lists": self._erase_from_lists,
            **{place.table: partial(self._erase_from, place) for place in LAST_PLACES},
        }

    def _await_directories(self) -> Script[bool]:
        for row in (yield sql("erasure/find_unchecked_job")(request=self._request)):
            raise _Waiting(
                f'It waits for a worker of "{row["job"]}" to check that job\'s directory. Start '
                f"one of this version. If the job is gone, run: pgsched forget {row['job']}"
            )
        return True

    def _await_writers(self) -> Script[bool]:
        """They may have read the directory while it listed the tenant."""
        progress = self._progress
        if progress.awaited is None:  # in this order, so that no lower id can commit unseen
            progress.last_run_id = (yield sql("erasure/read_last_run_id")())[0]["id"]
        writers = {row["transaction"]: row["pid"] for row in (yield sql("erasure/list_writers")())}
        awaited = [each for each in progress.awaited or writers if each in writers]
        progress.awaited = awaited or None
        if awaited:
            raise _Waiting(
                f"It waits for the open transaction of PostgreSQL's process {writers[awaited[0]]}, "
                "which has written to pgsched's tables."
            )
        return True

    def _find_live_keys(self) -> Script[bool]:
        rows = yield sql("erasure/list_jobs_with_live_keys")(**self._parameters)
        self._progress.jobs_with_live_keys = [row["job"] for row in rows]
        return True

    def _stop_work(self) -> Script[bool]:
        (row,) = yield call("_stop_tenant", p_tenant=self._tenant)
        self._count(row["erased"])
        if row["anything_left"] and not row["erased"]:
            raise _Waiting("It waits for the tenant's cancelled runs to end.")
        return not row["anything_left"]

    def _erase_from_lists(self) -> Script[bool]:
        yield call("_erase_from_lists", p_tenant=self._tenant)
        self._holds_rows = True
        return True

    def _erase_from(self, place: Place) -> Script[bool]:
        window = yield from self._next_window(place)
        given = self._parameters | window
        (found,) = yield statement("survey_rows", place)(**given)
        self._progress.found_lookalike |= found["lookalikes"] > 0
        if found["owned"] and window:
            yield statement("delete_rows", place)(**given)
            self._count(found["owned"])
        elif found["owned"]:
            yield statement("delete_some_rows", place)(**given, most=ROWS_DELETED)
            self._count(min(found["owned"], ROWS_DELETED))
            return False
        if found["to_blank"]:
            yield statement("blank_rows", place)(**given)
            self._holds_rows = True
        if (job := found["left_in"]) is not None:
            self._note_left_in(f'{place.called} of "{job}"' if job else place.called)
        self._progress.after_id = window.get("until")
        return window.get("until", _HIGHEST_ID) == _HIGHEST_ID

    def _next_window(self, place: Place) -> Script[dict[str, int]]:
        if place.id is None:
            return {}
        after = self._progress.after_id
        if after is None and place.holds_runs:
            after = self._progress.clean_run_id
        after = _LOWEST_ID if after is None else after
        find = statement("find_end_of_window", place)
        ends = () if place.is_one_window else (yield find(after=after, most=ROWS_READ))
        return {"after": after, "until": ends[0]["id"] if ends else _HIGHEST_ID}

    def _count(self, rows: int) -> None:
        self._erased += rows
        self._holds_rows |= rows > 0
        self._progress.found_in_pass |= rows > 0

    def _note_left_in(self, where: str) -> None:
        left_in = self._progress.left_in
        if where not in left_in and len(left_in) < _MOST_LEFT_IN:
            left_in.append(where)

    def _save(self, waiting_for: str | None = None) -> Script[None]:
        yield sql("erasure/save_erasure")(
            request=self._request, erased=self._erased, error=waiting_for, **asdict(self._progress)
        )

    def _was_misspelt(self) -> bool:
        """If both spellings have rows, they are two tenants, unless they are one UUID."""
        had_rows = self._erased_before + self._erased > 0
        is_uuid = _UUID.fullmatch(self._tenant) is not None
        return self._progress.found_lookalike and (is_uuid or not had_rows)

    def _finish(self) -> Script[None]:
        outcome, error = "erased", None
        if self._was_misspelt():
            outcome = "id-left"
            error = (
                "Rows remain under an id that differs from this one only in capitals or spaces. "
                "If that is the tenant, erase it again with the id spelled as in pgsched.runs."
            )
        elif left_in := self._progress.left_in:
            outcome = "id-left"
            error = (
                "The tenant's own rows are erased. Its id is still in keys, arguments or results "
                f"that are not marked as its own, in: {'; '.join(left_in)}. If that is not chance, "
                "remove or change them, then erase it again."
            )
        yield from self._save()
        yield call("_end_erasure", p_request=self._request, p_outcome=outcome, p_error=error)


def _usable(row: Mapping[str, Any]) -> Place:
    name, role = row["name"], row["role"]
    if row["is_missing"]:
        fix = 'does not exist. Give archive= its new name, or "none" if it was dropped.'
    elif not row["is_open"]:
        fix = (
            f"is closed to the role {role}. Run: grant usage on schema {row['schema']} to {role}; "
            f"grant select, update, delete on {name} to {role}"
        )
    elif row["hides_rows"]:
        fix = f"has row-level security, which may hide rows from {role}. Exempt that role."
    else:
        return archive(name, id_is_indexed=row["id_is_indexed"])
    raise ConfigurationError(f"The erasure cannot go on, because the archive {name} {fix}")
