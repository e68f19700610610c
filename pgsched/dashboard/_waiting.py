"""What a job's page says of its pauses, and of the work that is under way."""

from pgsched._db.statements import Script, sql
from pgsched._explain.limits import limit_in_words, options_in_words
from pgsched._explain.pauses import find_pauses
from pgsched._model.policy import Policy
from pgsched.dashboard._reading import Values

_ROWS, _OCCURRENCES = 20, 10
_SAMPLE = 500  # of the pending occurrences


def pauses_and_waits(job: str, policy: Policy, tenant: str | None, text: str) -> Script[Values]:
    """The visitor may have searched for one ``tenant``, or for a ``text`` that fits several."""
    pauses = yield from find_pauses([job], None, tenant, most=_ROWS + 1)
    auto_paused = yield sql("dashboard/list_auto_paused")(
        job=job, tenant_id=tenant, text=text, most=_ROWS + 1
    )
    counts = yield sql("dashboard/count_waiting")(job=job, sample=_SAMPLE)
    return {
        "options": options_in_words(policy),
        "pauses": pauses[:_ROWS],
        "is_held": any(pause.hold and not pause.scope for pause in pauses),
        "auto_paused": auto_paused[:_ROWS],
        "more_pauses": max(len(pauses), len(auto_paused)) > _ROWS,
        "waiting": [
            {**row, "words": limit_in_words(row["waits_for"], policy)}
            for row in counts
            if row["waits_for"]
        ],
        "sampled": _SAMPLE if sum(row["lanes"] for row in counts) == _SAMPLE else None,
        "following": (yield sql("dashboard/count_following")(job=job, most=_ROWS)),
        "under_way": (
            yield sql("dashboard/list_under_way")(job=job, tenant_id=tenant, most=_OCCURRENCES)
        ),
    }
