-- For each job, the details of the live workers that declare it.
create or replace view pgsched._job_workers as
select m.job, live.zone_rules, live.application, live.warnings
from (
    select distinct w.manifest, d.zone_rules, d.application, d.warnings
    from pgsched._workers w join pgsched._worker_details d on d.worker = w.id
    where w.seen_at + w.lease > statement_timestamp()) live
join pgsched._manifests m on m.manifest = live.manifest;
