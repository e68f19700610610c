import json

import pytest

OPENING = "from pgsched import *\n"
CLASS = """
class Bus: ...

@scheduled("mail.send", cron="30 2 * * *", time_zone="Europe/Paris")
class SendJob:
    def __init__(self, bus: Bus): ...
    def run(self): ...

scheduler.register(SendJob)
"""
DEPENDENCIES = """
class InvoiceRepository: ...
class PostgresInvoices(InvoiceRepository): ...
class SendInvoices: ...

invoices, use_case = PostgresInvoices(), SendInvoices()
scheduler = Scheduler(resolve=lambda hint: object())

@scheduled("a.injected")
class InjectedJob:
    def __init__(self, all: list[InvoiceRepository] | None): ...
    def run(self): ...

scheduler.register(InjectedJob)
scheduler.register(Job("a.by-name", lambda: [invoices.save(n) for n in range(2)]))
scheduler.register(Job("a.clean", lambda: use_case.execute()))
scheduler.register(Job("legacy.old", lambda: invoices.save()))
"""


@pytest.fixture
def check(write, offline):
    def check(source, *args, **options):
        write("app.py", OPENING + source)
        status, output = offline("check", "app.py", "--json", *args, **options)
        return status, json.loads(output)["findings"]

    return check


def codes(findings):
    return [finding["code"] for finding in findings]


def test_a_sound_application_passes(write, offline):
    write("app.py", OPENING + 's = Scheduler()\ns.register(Job("a.b", lambda: 1, every="1h"))')
    assert offline("check", "app") == (0, "1 job, 0 errors, 0 warnings.\n")


@pytest.mark.parametrize(
    ("names", "code"), [(["Send"], "INVALID_JOB_NAME"), (["a.b", "a.b"], "DUPLICATE_JOB")]
)
def test_names_must_be_valid_and_unique(check, names, code):
    status, found = check(f"s = Scheduler()\nfor n in {names}: s.register(Job(n, lambda: 1))")
    assert (status, codes(found)) == (2, [code])


def test_every_stale_setting_and_missing_argument_is_reported(check):
    source = 'scheduler = Scheduler(settings={"mail.sent": {}})' + CLASS
    status, found = check(source, env={"PGSCHED_JOB_MAIL_OLD_ENABLED": "no"})
    errors = codes([finding for finding in found if finding["level"] == "error"])
    assert (status, errors) == (2, ["UNKNOWN_JOB", "UNKNOWN_JOB", "INVALID_JOB_SETTINGS"])
    assert 'SendJob: nothing provides its argument "bus"' in found[2]["message"]


def test_an_argument_that_only_the_lifespan_could_provide_is_a_note(check):
    source = "scheduler = Scheduler(lifespan=lambda: 1 / 0)" + CLASS
    status, found = check(source)
    assert (status, codes(found)) == (0, ["NOT_BUILT", "CLOCK_CHANGE", "CLOCK_CHANGE"])
    assert "only the lifespan" in found[0]["message"]


@pytest.mark.parametrize("zone", ["Europe/Paris", "tenant"])
def test_a_time_that_a_clock_change_skips_or_repeats_is_a_warning(check, zone):
    job = f'Job("a.b", lambda: 1, cron="30 2 * * *", time_zone="{zone}", tenancy="per-tenant")'
    status, found = check(f"s = Scheduler()\ns.register({job})", "--strict")
    said = " ".join(finding["message"] for finding in found)
    assert (status, "02:30 does not exist" in said, "02:30 happens twice" in said) == (1, 1, 1)


def test_the_dependency_rule_applies_only_once_it_is_set(check, write):
    assert check(DEPENDENCIES) == (0, [])
    rule = '[tool.pgsched]\nforbidden-dependencies = ["*Repository"]\nexempt-jobs = ["legacy.*"]'
    write("pyproject.toml", rule)
    status, found = check(DEPENDENCIES)
    assert (status, [finding["job"] for finding in found]) == (2, ["a.injected", "a.by-name"])


def test_a_mistyped_rule_is_refused(check, write):
    write("pyproject.toml", '[tool.pgsched]\nforbiden-dependencies = ["*Repository"]')
    status, (finding,) = check(DEPENDENCIES)
    assert (status, 'Did you mean "forbidden-dependencies"' in finding["message"]) == (2, True)
