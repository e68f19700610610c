-- Records a worker's zone rules and handlers. Locks: its details, and its own row against removal.
insert into pgsched._worker_details
select id, $zone_rules::text, $application::text, $handlers::text::jsonb
from (select id from pgsched._workers where id = $worker::text for key share) w
on conflict (worker) do update set application = excluded.application, handlers = excluded.handlers
