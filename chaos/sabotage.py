"""Takes one safeguard away, to show that the checker notices."""

import asyncio
from typing import Any

from pgsched import After
from pgsched._db.pool import DEADLINE, Connection
from pgsched._db.statements import Query, Rows, sql

IN_DATABASE = {
    # complete(on=) no longer refuses a worker that has lost the run.
    "fence": """
        alter function pgsched._complete_v2 rename to _complete_fenced;
        create function pgsched._complete_v2(
            p_id bigint, p_token integer, p_start float8,
            p_correlation_id text, p_trace_id text, p_period text, p_result jsonb
        ) returns void language plpgsql as $$
        begin
            perform pgsched._complete_fenced($1, $2, $3, $4, $5, $6, $7);
        exception when sqlstate 'PS001' then
            return;
        end $$""",
    "lane-index": """
        drop index pgsched._occurrences_head;
        create index on pgsched._occurrences (job, key, tenant)
            where state <> 'waiting' and exclusive""",
    "checkpoint": "",
    # The rest of a fan-out is lost with the workers, as if they had kept it in memory.
    "pages": """
        create function forget_pages() returns trigger language plpgsql as
        $$ begin delete from pgsched._pages; return null; end $$;
        create trigger forget_pages after insert on pgsched._workers
            for each row execute function forget_pages()""",
    # Starts go uncounted, a hold is a plain pause, and successes are forgotten.
    "options": """
        create function lose_row() returns trigger language plpgsql as $$ begin return null; end $$;
        create trigger lose before insert on pgsched._rate_starts
            for each row execute function lose_row();
        create trigger lose before insert on pgsched._pauses
            for each row execute function lose_row();
        create trigger lose before insert on pgsched._remembered
            for each row execute function lose_row()""",
}


def following(name: str, after: After) -> dict[str, Any]:
    """A follower's options. Sabotaged, it has its upstream's instants and never waits."""
    return {"every": "1s"} if name == "options" else {"after": after}


def in_worker(name: str) -> None:
    if name == "lane-index":  # ON CONFLICT will not run without its index
        statement = sql("planning/insert_occurrences")
        lines = (line for line in statement.text.splitlines() if "on conflict" not in line)
        vars(statement)["text"] = "\n".join(lines)
    if name == "checkpoint":
        fetch = Connection.fetch

        async def apart(self: Connection, query: Query, deadline: float = DEADLINE) -> Rows:
            if query.statement is sql("planning/advance_schedules"):
                await self.execute("commit")
                await asyncio.sleep(0.3)  # long enough for a short run to fall into the gap
                await self.execute("begin")
            return await fetch(self, query, deadline)

        Connection.fetch = apart  # type: ignore[method-assign]
