-- Whether a lane of the upstream belongs to the round. $zones and $instants are pairs. With no
-- zones, all lanes of the instant do.
schedule_key is null and scheduled_at = any (array(select distinct unnest($instants::timestamptz[])))
and ($zones::text[] is null
     or (time_zone, scheduled_at) in (select * from unnest($zones::text[], $instants::timestamptz[])))
