-- One wall time passes through all the world's zones within this.
create or replace function pgsched._longest_round() returns interval language sql immutable
return interval '27 hours';
