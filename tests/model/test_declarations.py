from datetime import datetime

import pytest

from pgsched import DeclarationError, Job, Scheduler, TenantTable


def handler():
    pass


SCHEDULE, SETTINGS = "INVALID_JOB_SCHEDULE", "INVALID_JOB_SETTINGS"


@pytest.mark.parametrize(
    ("options", "code", "hint"),
    [
        ({"cron": "0 7 * * *", "time_zone": "Europe/Pari"}, SCHEDULE, '"Europe/Paris"?'),
        ({"cron": "0 25 * * *"}, SCHEDULE, "23"),
        ({"cron": "0 0 30 2 *"}, SCHEDULE, "never"),
        ({"every": 0}, SCHEDULE, "every"),
        ({"every": "5 fortnights"}, SCHEDULE, "fortnights"),
        ({"every": "1m", "cron": "* * * * *"}, SCHEDULE, "one of"),
        ({"every": "1m", "time_zone": "Europe/Paris"}, SCHEDULE, "zone"),
        ({"every": "1m", "starts_at": datetime(2030, 1, 1)}, SCHEDULE, "starts_at"),  # noqa: DTZ001
        ({"cron": "@daily", "time_zone": "tenant"}, SCHEDULE, 'tenancy="per-tenant"'),
        ({"timezone": "UTC"}, SETTINGS, '"time_zone"?'),
        ({"missed": "runonce"}, SETTINGS, '"run-once"?'),
        ({"timeout": -1}, SETTINGS, "timeout"),
        ({"concurrency": 0}, SETTINGS, "from 1"),
        ({"enabled": "maybe"}, SETTINGS, "true or false"),
        ({"retry": "often"}, SETTINGS, "Retry("),
    ],
)
def test_a_bad_option_fails_where_it_is_declared(options, code, hint):
    with pytest.raises(DeclarationError) as raised:
        Scheduler().job("billing.export", **options)(handler)
    assert raised.value.code == code
    assert str(raised.value).startswith('Job "billing.export": ')
    assert hint in str(raised.value)


@pytest.mark.parametrize(
    ("name", "suggested"),
    [("Billing.SendInvoices", "billing.send-invoices"), ("send_mail", "app.send-mail")],
)
def test_a_bad_name_gets_a_suggestion(name, suggested):
    with pytest.raises(DeclarationError, match=f'Did you mean "{suggested}"') as raised:
        Job(name, handler)
    assert raised.value.code == "INVALID_JOB_NAME"


def test_the_decorator_returns_the_handler_and_refuses_a_second_of_its_name():
    scheduler = Scheduler()
    assert scheduler.job("a.b-c")(handler) is handler
    for name in ("a.b-c", "a-b.c"):
        with pytest.raises(DeclarationError) as raised:
            scheduler.job(name)(handler)
        assert raised.value.code == "DUPLICATE_JOB"


def test_a_handler_takes_the_execution_or_nothing():
    with pytest.raises(DeclarationError, match="the execution or nothing"):
        Job("a.b", lambda one, two: None)


def test_options_read_as_people_type_them():
    job = Job("a.b", handler, cron=" 0  7 * * mon ", time_zone="europe/paris", missed="Run_Once")
    assert (job.time_zone, job.missed) == ("Europe/Paris", "run-once")


@pytest.mark.parametrize(
    ("make", "hint"),
    [
        (lambda: Scheduler(lease=2), "at least 3s"),
        (lambda: Scheduler(concurency=2), '"concurrency"?'),
        (lambda: Scheduler(tenants="app.customers"), "TenantTable("),
        (lambda: Scheduler(on_run=3), "function"),
        (lambda: TenantTable("customers; drop table x"), "not the name of a table"),
    ],
)
def test_a_bad_scheduler_option_names_the_fix(make, hint):
    with pytest.raises(DeclarationError) as raised:
        make()
    assert hint in str(raised.value)
