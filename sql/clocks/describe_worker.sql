-- Records a worker's zone rules, handlers and warnings.
-- Locks: its details, and its own row against removal.
insert into pgsched._worker_details
select id, $zone_rules::text, $application::text, $handlers::text, $messages::text[]
from (select id from pgsched._workers where id = $worker::text for key share) w
on conflict (worker) do update set application = excluded.application, handlers = excluded.handlers
