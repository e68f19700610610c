"""What a command that waited for runs says of them, and whether it may exit with 0."""

from collections import Counter
from collections.abc import Sequence

from pgsched._client.client import SyncClient
from pgsched._db.statements import just, sql
from pgsched._model.records import DONE, Request

_ALWAYS_SHOWN = ("succeeded", "failed")


def summary_of(client: SyncClient, requests: Sequence[Request]) -> tuple[str, bool]:
    """How finished requests ended, in a sentence, and whether all of their work is done."""
    if error := next((request.error for request in requests if request.error), None):
        return error, False
    rows = client._run(just(sql("client/count_endings")(ids=[each.id for each in requests])))
    counts = Counter[str](dict.fromkeys(_ALWAYS_SHOWN, 0))
    counts.update({row["outcome"]: row["runs"] for row in rows})
    if (unknown := sum(request.planned or 0 for request in requests) - counts.total()) > 0:
        counts["not in the history"] = unknown
    text = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    reasons = (
        f"One {r['outcome']}: {r['reason']}"
        for r in rows
        if r["outcome"] not in DONE and r["reason"]
    )
    return f"{text}. {next(reasons, '')}".strip(), set(+counts) <= DONE
