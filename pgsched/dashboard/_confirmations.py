"""What a confirmation showed is kept in the database, so that exactly that is done, and once."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from pgsched._db.statements import Script, sql
from pgsched.dashboard._input import identifier

_LIFETIME = timedelta(hours=1)
_MOST_KEPT = 1_000
EXAMPLES = 10  # lanes that a confirmation names


class Target(NamedTuple):
    """What a button is for: its job, and the query of its link."""

    job: str
    query: Mapping[str, str]

    @property
    def key(self) -> str | None:
        """None if the link names none, and "" for the declared schedule."""
        return "" if "declared" in self.query else identifier(self.query, "key")

    @property
    def tenant(self) -> str | None:
        return identifier(self.query, "tenant")


class Reach(NamedTuple):
    """What an action would do now."""

    facts: Mapping[str, Any]  # for its template
    ids: Sequence[int] = ()  # the runs, the work or the pauses that it would act on
    basis: str = ""  # where no list can say what it reaches: this must be the same at the click
    is_empty: bool = False


class Confirmed(NamedTuple):
    ids: Sequence[int]
    form: Mapping[str, str]
    attribution: Mapping[str, Any]  # by and reason


class Answer(NamedTuple):
    """What was done. It is stored, so it names no tenant."""

    text: str
    request: int | None = None


class Action(NamedTuple):
    name: str
    reach: Callable[[Target], Script[Reach]]
    act: Callable[[Target, Confirmed], Script[Answer]]
    has_basis: bool = False


class OutdatedError(Exception):
    """The confirmation no longer holds. Nothing was done, and the visitor is asked again."""


def open_confirmation(action: Action, target: Target, reach: Reach) -> Script[UUID]:
    (row,) = yield sql("actions/open_confirmation")(
        job=target.job,
        action=action.name,
        ids=list(reach.ids),
        basis=reach.basis,
        lifetime=_LIFETIME,
        most=_MOST_KEPT,
    )
    id: UUID = row["id"]
    return id


def act_once(
    id: UUID,
    action: Action,
    target: Target,
    basis: str,
    form: Mapping[str, str],
    attribution: Mapping[str, Any],
) -> Script[Answer]:
    """The action commits with its answer. A second click gets the answer of the first."""
    rows = yield sql("actions/lock_confirmation")(
        id=id, job=target.job, action=action.name, lifetime=_LIFETIME
    )
    if not rows:
        raise OutdatedError("That confirmation was too old, so nothing was done. This one is new.")
    (shown,) = rows
    if shown["answer"] is not None:
        return Answer(shown["answer"], shown["request_id"])
    if shown["basis"] != basis:
        raise OutdatedError("This has changed since you were asked, so nothing was done yet.")
    answer = yield from action.act(target, Confirmed(shown["ids"], form, attribution))
    yield sql("actions/answer_confirmation")(id=id, answer=answer.text, request=answer.request)
    return answer
