"""The checks of billing, renames, arguments, logs, alerts, the archive and erasure."""

from chaos.mix import BILLING, MENDED, MISTYPED_KEY, TYPED

FACTS = {"billing": BILLING, "mended": MENDED, "typed": TYPED, "mistyped_key": MISTYPED_KEY}

TABLES = (
    "delete from bills where tenant >= %(first_leaver)s",
    """create temp table billing as
    select *, tenant::bigint as customer, (to_timestamp(instant) at time zone 'UTC')::date as day
    from history where job = %(billing)s""",
    "analyze billing, bills",
    # It reads every table of the schema, so it needs no list of those that may hold a tenant.
    """create temp table remains (place text, found text);
    do $$
    declare
        erased text := (select string_agg(id::text, '|') from leavers where request is not null);
        place regclass;
    begin
        for place in select oid from pg_class where oid = 'archive'::regclass
            or (relnamespace = 'pgsched'::regnamespace and relkind = 'r')
        loop
            execute format(
                'insert into remains select $1, t::text from %%s t where t::text ~ $2', place)
            using place::text, erased;
        end loop;
    end $$""",
)

CHECKS = {
    ("billed once", "a tenant was billed twice for a day"): """
        select tenant, day::text from bills group by tenant, day having count(*) > 1""",
    ("billed once", "a bill and its success did not commit together"): """
        select * from (select occurrence_id, attempt, tenant, day, true as billed from bills) b
        full join (
            select occurrence_id, attempt, customer as tenant, day, true as succeeded
            from billing where outcome = 'succeeded') h
        using (occurrence_id, attempt, tenant, day)
        where billed is null or succeeded is null""",
    ("billed once", "a trigger has no last word for a tenant, or two"): """
        select instant, customer, last_words
        from (select extract(epoch from at)::float8 as instant from billing_triggers) t
        cross join generate_series(1, %(tenants)s::bigint) customer
        left join (
            select instant, customer, count(*) as last_words from billing where not will_retry
            group by 1, 2) said using (instant, customer)
        where last_words is distinct from 1""",
    ("billed once", "a day counts as done, and has no bill"): """
        (select customer, day::text from billing where outcome = 'skipped-done'
         union select tenant_id::bigint, period collate "default" from pgsched.periods
         where job = %(billing)s and tenant_id::bigint < %(first_leaver)s)
        except select tenant, day::text from bills""",
    ("renamed", "an instant ran under both names"): """
        select instant from history where job = %(old_name)s and outcome = 'succeeded'
        group by 1 having count(distinct ran_as) > 1""",
    ("typed", "a handler did not get its schedule's arguments in their types"): """
        select key, result from history where job = %(typed)s and outcome = 'succeeded'
            and result ->> 'args'
                is distinct from format('Order(number=%%s, due=datetime.date(2030, 1, 2))', key)""",
    ("typed", "a handler started with arguments that do not fit"): """
        select * from ledger where job = %(typed)s and key = %(mistyped_key)s""",
    # A worker may give up on logs, but must say so.
    ("logs kept", "a run lacks its line, or has another's"): """
        select h.id, lines from history h left join (
            select run_id as id, array_agg(message) as lines from pgsched.run_logs group by 1) l
            using (id)
        where job = %(typed)s and outcome = 'succeeded'
            and lines is distinct from array[format('Attempt %%s of %%s.', attempt, occurrence_id)]
            and (lines is not null or result ->> 'life' not in (select life from gave_up_logs))""",
    ("alerted once", "the receiver never got a message"): """
        select id, status from pgsched.alerts,
            lateral (values ('open', opened_at), ('resolved', resolved_at)) messages (status, at)
        where at <= to_timestamp(%(until)s)
        except select id, status from heard""",
    ("alerted once", "the receiver got a message that no alert has"): """
        select id, status from heard
        except select id, 'open' from pgsched.alerts
        except select id, 'resolved' from pgsched.alerts where resolved_at is not null""",
    ("alerted once", "an opening came only after its resolution"): """
        select id from heard group by 1 having min(place) filter (where status = 'open')
            > min(place) filter (where status = 'resolved')""",
    ("alerted once", "a job that always fails does not have one alert, still open"): """
        select count(*) from pgsched.alerts where job = %(broken)s and kind = 'failing'
        having count(*) <> 1 or count(resolved_at) > 0""",
    ("alerted once", "an alert did not last until its job was mended, and then resolve"): """
        select min(resolved_at)::text from pgsched.alerts
        where job = %(mended)s and kind = 'failing'
        having (extract(epoch from min(resolved_at)) > (
            select min(started) from history where job = %(mended)s and outcome = 'succeeded')
        ) is not true""",
    # A row that is in neither place leaves its instant unaccounted for.
    ("archived once", "a run is in both tables, or twice in the archive"): """
        select id from all_runs group by 1 having count(*) > 1""",
    ("archived once", "nothing has reached the archive"): """
        select count(*) from archive having count(*) = 0""",
    ("erased", "an erasure did not finish, or reported an error"): """
        select l.id, error from leavers l left join pgsched._requests r on r.id = l.request
        where l.request is not null and (done_at is null or error is not null)""",
    ("erased", "a row still has an erased tenant's id"): "select * from remains",
}
