"""A worker's part in archive=. The trigger _archive_runs moves the rows, whoever deletes them."""

import logging

from pgsched._db.pool import Connection, Pool
from pgsched._db.statements import Query, call, sql
from pgsched._values.errors import InvalidRequestError

logger = logging.getLogger("pgsched")


async def choose_archive(pool: Pool, name: str) -> None:
    """Make a table the database's archive, or with "" leave it none."""
    async with pool.transaction() as connection:
        (row,) = await connection.fetch(call("_choose_archive", p_name=name))
        await connection.fetch(sql("archive/check_archive")())
    if replaced := row["answer"]:
        fate = f"go to {name}" if name else "are deleted"
        logger.warning("The archive was %s. From now on, all jobs' old runs %s.", replaced, fate)


async def remove_runs(connection: Connection, delete: Query, deadline: float) -> int:
    """Run retention's deletion, and give its count. If the archive refuses, record why."""
    archives = await connection.fetch(sql("archive/check_archive")())
    problem, deleted = archives[0]["problem"] if archives else None, 0
    if problem is None:
        await connection.execute("savepoint removing")
        try:
            deleted = (await connection.fetch(delete, deadline))[0]["deleted"]
        except InvalidRequestError as refusal:
            await connection.execute("rollback to removing")
            problem = str(refusal)
    if archives:
        await connection.fetch(sql("archive/note_problem")(problem=problem))
    return deleted
