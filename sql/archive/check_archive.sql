-- What is wrong with the archive's table. No row if there is no archive.
select pgsched._check_archive() as problem from pgsched._archives where is_current
