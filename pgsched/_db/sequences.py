"""Mending sequences that are behind their ids, as they are after a move by logical replication."""

import logging

from pgsched._db.statements import Script, call, sql

logger = logging.getLogger("pgsched")


def mend_sequences() -> Script[bool]:
    """Says whether there was anything to mend. There is not, unless the database has moved."""
    if mended := [row["answer"] for row in (yield call("_mend_sequences"))]:
        logger.warning(
            "These sequences were behind the ids in use, as after a move by logical replication, "
            "and have been moved past them: %s.",
            ", ".join(mended),
        )
        yield sql("connection/renumber_occurrences")()
    return bool(mended)
