"""What a client needs to know of the directory, and how a worker finds it out.

A definition stores its TenantTable, whose ``where`` is SQL, and any worker's role can write a
definition. A client that ran that SQL would lend the worker its own rights, so it asks instead.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pgsched._db.statements import Script
from pgsched._model.policy import Policy
from pgsched._planning.listing import Listing
from pgsched._planning.requests import Asked, RequestScope

Question = Mapping[str, Any]  # JSON, as is each answer


def zones_question(by_calendar: bool = False) -> Question:
    """The answer maps each spelling of a zone to its number of tenants."""
    return {"about": "zones", "by_calendar": by_calendar}


def tenants_question(ids: list[str], by_calendar: bool = False) -> Question:
    """The answer maps each of the ids that is listed to the spelling of its zone."""
    return {"about": "tenants", "ids": ids, "by_calendar": by_calendar}


def count_question(asked: Asked) -> Question:
    """The answer has the fields of a Count."""
    assert asked.until is not None
    period = {"since": asked.since.isoformat(), "until": asked.until.isoformat()}
    return {"about": "count", "asked": asked._asdict() | period}


def answer(question: Question, listing: Listing, policy: Policy, now: datetime) -> Script[Any]:
    if question["about"] == "zones":
        return (yield from listing.counts(by_zone=True, by_calendar=question["by_calendar"]))
    if question["about"] == "tenants":
        return (yield from listing.find(question["ids"], by_calendar=question["by_calendar"]))
    given = question["asked"]
    period = {name: datetime.fromisoformat(given[name]) for name in ("since", "until")}
    scope = RequestScope(Asked(**(given | period)), policy, listing, now)
    return (yield from scope.count())._asdict()
