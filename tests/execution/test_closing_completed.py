"""A batch of runs whose handlers called complete(on=)."""

CLAIMED_AGAIN = """
    insert into pgsched._occurrences (
        job, key, tenant, scheduled_at, run_at, origin, time_zone, exclusive, recoverable,
        state, worker, started_at, token, attempt)
    values ('a.job', '', '', now(), now(), 'manual', 'UTC', true, true, 'running', 'w', now(), 3, 2)
    returning id"""


def test_a_lost_attempt_is_not_taken_for_its_successor_in_the_same_batch(db):
    id = db.value(CLAIMED_AGAIN)
    db.value("select pgsched._complete_v2(%s, 3, 0, null, null, null, null)", id)
    closing = "select unwritten from pgsched._close_completed(%s::bigint[], '{1,3}')"
    assert db.value(closing, [id, id]) == [id]
    assert db.value("select count(*) from pgsched._occurrences") == 0
