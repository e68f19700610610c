-- Locks: nothing.
select current_setting('server_version_num')::integer as version
