"""Takes one safeguard away, to show that the checker notices."""

import asyncio
from typing import Any

from chaos.mix import BILLING, DRAINED, OLD_NAME
from pgsched._db.pool import DEADLINE, Connection
from pgsched._db.statements import Query, Rows, sql

_LOSE_ROW = """
    create function lose_row() returns trigger language plpgsql as $$ begin return null; end $$"""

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
    # One tenant's run leaves no row.
    "backlog": f"""
        {_LOSE_ROW};
        create trigger lose before insert on pgsched.runs for each row
            when (new.job = '{DRAINED}' and new.tenant_id = '7') execute function lose_row()""",
    # The rest of a fan-out is lost with the workers, as if they had kept it in memory.
    "pages": """
        create function forget_pages() returns trigger language plpgsql as
        $$ begin delete from pgsched._pages; return null; end $$;
        create trigger forget_pages after insert on pgsched._workers
            for each row execute function forget_pages()""",
    # Starts go uncounted, and a hold is a plain pause. Successes, logs and periods are forgotten.
    # Alerts count as sent, runs are archived twice, and an erasure misses a row.
    "options": f"""
        {_LOSE_ROW};
        create trigger lose before insert on pgsched._rate_starts
            for each row execute function lose_row();
        create trigger lose before insert on pgsched._pauses
            for each row execute function lose_row();
        create trigger lose before insert on pgsched._remembered
            for each row execute function lose_row();
        create trigger lose before insert on pgsched._run_logs
            for each row execute function lose_row();

        create function misdate() returns trigger language plpgsql as
        $$ begin new.period := clock_timestamp(); return new; end $$;
        create trigger misdate before insert on pgsched._periods
            for each row when (new.job = '{BILLING}') execute function misdate();

        create function count_as_sent() returns trigger language plpgsql as $$
        begin
            new.messages_sent := num_nonnulls(new.opened_at, new.resolved_at);
            return new;
        end $$;
        create trigger count_as_sent before insert or update on pgsched._alerts
            for each row execute function count_as_sent();

        create function archive_early() returns trigger language plpgsql as
        $$ begin insert into public.archive select (new).*; return null; end $$;
        create trigger archive_early after insert on pgsched.runs
            for each row when (new.job = 'chaos.stored') execute function archive_early();

        create function miss_a_row() returns trigger language plpgsql as $$
        begin
            insert into pgsched._periods (job, key, tenant, period)
            values ('{OLD_NAME}', '', old.tenant, '2000');
            return null;
        end $$;
        create trigger miss_a_row after delete on pgsched._erasures
            for each row execute function miss_a_row()""",
}


def options(name: str, **given: Any) -> dict[str, Any]:
    """Sabotaged, a job has none of them. A follower then has its upstream's instants."""
    if name != "options":
        return given
    return {"every": "1s"} if "after" in given else {}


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
                # With a worker's lock timeout, as another transaction may now hold a schedule.
                # A backend that waited for ever would keep the batch's other schedules locked.
                await self.execute("begin; set local lock_timeout = '200ms'")
            return await fetch(self, query, deadline)

        Connection.fetch = apart  # type: ignore[method-assign]
