-- Runs the missing revisions in the caller's transaction, after borrow_settings.sql. It is one
-- statement, because some drivers can send no more at a time. The n-th text makes version n.
-- Locks: the migration's own, and whatever the revisions lock, until the caller commits.
-- Keeps true: a try that meets a lock gives back all that it took, so workers do not queue behind it.
do $pgsched_migration$
declare
    revisions constant text[] := array[{{revisions}}];
    reached integer := 0;
    give_up timestamptz;
begin
    perform pg_advisory_xact_lock(hashtext('pgsched.migration'), 0);
    if exists (select from pg_catalog.pg_tables where schemaname = 'pgsched' and tablename = '_schema') then
        reached := (select version from pgsched._schema);
        if reached < cardinality(revisions) and exists (select from pgsched._jobs)
            and current_setting('transaction_isolation') in ('repeatable read', 'serializable') then
            raise exception 'Upgrading pgsched under % would miss what workers have just written. Run this migration under READ COMMITTED, or run: pgsched migrate',
                upper(current_setting('transaction_isolation')) using errcode = 'PS003';
        end if;
    end if;
    give_up := clock_timestamp() + interval '30 s';
    while reached < cardinality(revisions) loop
        begin
            set local lock_timeout = '1s';
            if reached = 0 then
                if to_regnamespace('pgsched') is null then create schema pgsched; end if;
                create table pgsched._alembic_version (
                    version_num varchar(32) not null,
                    constraint _alembic_version_pkc primary key (version_num));
            end if;
            for step in reached + 1 .. cardinality(revisions) loop
                execute revisions[step];
            end loop;
            delete from pgsched._alembic_version;
            insert into pgsched._alembic_version values (to_char(cardinality(revisions), 'FM0000'));
            exit;
        exception when lock_not_available or deadlock_detected then
            -- Less patient than `pgsched migrate`: the caller may hold locks that others wait for.
            if clock_timestamp() > give_up then
                raise exception 'another transaction has kept pgsched''s tables in use for 30 s. Try again when it has ended.'
                    using errcode = 'lock_not_available';
            end if;
            perform pg_sleep(0.5);
        end;
    end loop;
    execute {{grants}};
    perform set_config(key, value, true) from jsonb_each_text(current_setting('pgsched.callers_settings')::jsonb);
    perform set_config('pgsched.callers_settings', '', true);
end $pgsched_migration$
