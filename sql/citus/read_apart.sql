-- A directory that Citus may have distributed. The verbatim part is a statement, as a literal.
select * from pgsched._read_directory({{verbatim}}, {{wanted}}::text[], {{most}}::bigint)
