-- Tells a pooler from a server, and finds the default isolation. Locks: nothing.
select pg_backend_pid() as pid, current_setting('default_transaction_isolation') as isolation
