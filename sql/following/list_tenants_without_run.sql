-- Those of some tenants that have no run in a round, and are not paused in any job of $chain.
-- Locks: nothing.
select tenant_id from (
    select unnest($tenants::text[]) collate "C" as tenant_id
    except
    select tenant_id from pgsched.runs where job = any (pgsched._all_names($upstream::text)) and {{in_round}}) absent
where not pgsched._tenant_is_paused($chain::text[], tenant_id, $last::timestamptz)
