-- Whether the server can send this text to a worker, which reads UTF-8. A SQL_ASCII database stores
-- any bytes, and one value that cannot be sent would fail a statement about many runs.
create or replace function pgsched._is_readable(value text) returns boolean language sql stable
return getdatabaseencoding() = 'UTF8' or pgsched._converts_to_utf8(value);
