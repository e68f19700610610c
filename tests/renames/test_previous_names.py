"""How previous_names is written, and where an earlier name still works."""

import pytest

from pgsched import BackgroundService, DeclarationError, Job, Scheduler, scheduled
from pgsched.testing import ManualJobScheduler

OLD, NEW = "billing.charge", "invoicing.charge"


def nothing():
    pass


@pytest.mark.parametrize("written", [["a.b", "c.d"], ("a.b", " c.d", "a.b"), " a.b, c.d ,"])
def test_the_names_may_be_a_list_or_text(written):
    assert Job(NEW, nothing, previous_names=written).previous_names == ("a.b", "c.d")


@pytest.mark.parametrize(
    ("written", "refusal"),
    [
        ({"a.b"}, "takes a list, oldest first"),
        (["Billing_Charge"], "no job can have had"),
        ([None], "no job can have had"),
        ([NEW], "only the job's own name"),
    ],
)
def test_wrong_names_are_refused(written, refusal):
    with pytest.raises(DeclarationError, match=refusal):
        Job(NEW, nothing, previous_names=written)


@pytest.mark.parametrize(
    "jobs",
    [
        {NEW: [OLD], OLD: [NEW]},
        {NEW: [OLD], "other.job": [OLD]},
        {NEW: [OLD], OLD: []},
        {OLD: [], NEW: [OLD]},
    ],
    ids=["swap", "one previous name", "reuse", "old job kept"],
)
def test_two_jobs_cannot_claim_one_name(jobs):
    scheduler = Scheduler()
    first, second = (Job(name, nothing, previous_names=old) for name, old in jobs.items())
    scheduler.register(first)
    with pytest.raises(DeclarationError, match="both claim the name"):
        scheduler.register(second)


async def test_settings_and_variables_of_an_earlier_name_apply_and_later_ones_win(monkeypatch):
    monkeypatch.setenv("PGSCHED_JOB_BILLING_CHARGE_ENABLED", "false")
    settings = {NEW: {"every": "2h"}, OLD: {"every": "1h", "tenancy": "per-tenant"}}
    scheduler = ManualJobScheduler(settings=settings)
    scheduler.register(Job(NEW, nothing, previous_names=[OLD]))
    async with scheduler:
        (status,) = await scheduler.describe()
    assert (status.enabled, status.per_tenant, status.schedule) == (False, True, "every 2h")


@pytest.mark.parametrize("way", ["decorator", "attribute", "settings", "variable"])
async def test_classes_settings_and_the_environment_can_rename(way, monkeypatch):
    @scheduled(NEW, previous_names=[OLD] if way == "decorator" else None)
    class Charge:
        def run(self):
            pass

    class Service(BackgroundService):
        name, previous_names = NEW, (OLD,)

        def run(self):
            pass

    if way == "variable":
        monkeypatch.setenv("PGSCHED_JOB_INVOICING_CHARGE_PREVIOUS_NAMES", OLD)
    scheduler = ManualJobScheduler(
        settings={NEW: {"previous_names": [OLD]}} if way == "settings" else {}
    )
    scheduler.register(Service if way == "attribute" else Charge)
    run = await scheduler.run_now(OLD)
    assert (run.job, run.outcome) == (NEW, "succeeded")
