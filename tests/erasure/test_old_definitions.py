"""The definitions that jobs have had do not pile up."""

from pgsched import Job


async def nothing():
    pass


async def test_only_the_newest_and_those_in_use_are_kept(db, stepped):
    worker = (await stepped(Job("shop.bill", nothing, cron="@yearly"))).worker
    held = db.value("select digest from pgsched._definitions")
    db.execute("""
        insert into pgsched._definitions
        select job, n, definition, first_seen_at + n * interval '1 second'
        from pgsched._definitions, generate_series(1, 80) n;
        insert into pgsched._changes (job, kind, digest) values ('shop.bill', 'defined', '7')""")
    await worker.retention.step()
    kept = db.column("select digest from pgsched._definitions order by first_seen_at")
    assert kept == [held, "7", *map(str, range(31, 81))]
