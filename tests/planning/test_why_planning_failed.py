import pytest

from pgsched import DatabaseError, Job


async def nothing():
    pass


@pytest.mark.parametrize("tenancy", ["global", "per-tenant"])
async def test_instants_missed_on_a_read_only_database_say_so(stepped, db, tenants, tenancy):
    tenants("acme")
    s = await stepped(Job("app.job", nothing, every="1s", tenancy=tenancy))
    await s.tick(1)
    name = db.value("select current_database()")

    def set_read_only(value):
        db.execute(f"alter database {name} set default_transaction_read_only = {value}")
        s.worker.pool._close_idle()  # new connections take the setting

    await s.worker.maintenance.stop()  # it would open a connection in between
    set_read_only("on")
    for second in (2, 4, 6):
        with pytest.raises(DatabaseError):
            await s.plan(second)
    set_read_only("off")
    await s.tick(8)
    (reason,) = [
        error for _, outcome, error in s.history("outcome", "error") if outcome == "missed"
    ]
    assert reason.startswith("A worker was there, but could not plan it.")
    assert "read-only" in reason
