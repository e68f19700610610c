"""The directory of tenants as a client sees it: through a live worker, or not at all."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pgsched._db.statements import Json, Script, call, sql
from pgsched._model.policy import Policy
from pgsched._planning import questions
from pgsched._planning.directory import DEFAULT_TABLE, describe_directory
from pgsched._planning.listing import Listing
from pgsched._planning.requests import Asked, Count
from pgsched._values.errors import InvalidRequestError

_PATIENCE = 5.0  # seconds for a worker to take a question up


@dataclass(frozen=True)
class ClientDirectory:
    """Each script gives None if the answer cannot be known.

    They may commit, so none may run in a caller's transaction, unless ``own_listing`` is there.
    """

    job: str
    policy: Policy
    now: datetime
    stored: str | None  # the definition's directory, as JSON

    @property
    def own_listing(self) -> Listing | None:
        """The default table needs no worker: its statement is this code's, and nothing stored."""
        is_default = json.loads(self.stored or "null") == describe_directory(DEFAULT_TABLE)
        return Listing.of_table(DEFAULT_TABLE) if is_default else None

    def zones(self, *, by_calendar: bool = False) -> Script[dict[str, int] | None]:
        """The number of tenants for each spelling of a zone."""
        found: dict[str, int] | None = yield from self._ask(questions.zones_question(by_calendar))
        return found

    def find(
        self, ids: Sequence[str], *, by_calendar: bool = False
    ) -> Script[dict[str, str] | None]:
        """Those of the ids that are listed, each with the spelling of its zone."""
        found: dict[str, str] | None = yield from self._ask(
            questions.tenants_question(list(ids), by_calendar)
        )
        return found

    def count(self, asked: Asked) -> Script[Count | None]:
        if self.stored is None:  # counting would have a worker call a directory in code
            return None
        found = yield from self._ask(questions.count_question(asked))
        return None if found is None else Count(**found)

    def _ask(self, question: questions.Question) -> Script[Any]:
        if (listing := self.own_listing) is not None:
            return (yield from questions.answer(question, listing, self.policy, self.now))
        text = json.dumps(question, ensure_ascii=False)
        (asked,) = yield call("_ask_workers", p_job=self.job, p_question=Json(text))
        if asked["answer"] is None:
            return None
        yield sql("directory/commit_and_go_on")()
        (row,) = yield call("_await_answer", p_id=asked["answer"], p_seconds=_PATIENCE)
        reply = json.loads(row["answer"] or "{}")
        if "refusal" in reply:
            raise InvalidRequestError(reply["refusal"])
        return reply.get("value")
