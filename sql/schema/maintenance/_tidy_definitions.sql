-- Deletes the definitions that no worker holds and that explain no history, but for each job's newest.
-- Those stay so that an old worker which starts again is known to be old.
-- Locks: the definitions, if there are any to delete; never waits.
create or replace function pgsched._tidy_definitions() returns void language plpgsql
set enable_seqscan = on set jit = off as $$
declare
    newest_kept constant integer := 50;
    crowded text[] := array(select job from pgsched._definitions group by job having count(*) > newest_kept);
begin
    if crowded = '{}' or not pg_try_advisory_xact_lock(hashtext('pgsched.definitions'), 0) then
        return;
    end if;
    delete from pgsched._definitions where (job, digest) in (
        (select job collate "C", old.digest from unnest(crowded) each_job (job), lateral (
            select digest from pgsched._definitions d where d.job = each_job.job
            order by first_seen_at desc offset newest_kept) old)
        except select name, digest from pgsched._jobs
        except select job, digest from pgsched._manifests
        except select job, digest from pgsched._guarded_manifests
        except select job, digest from pgsched._changes where kind = 'defined'
        limit 20000);
end $$;
