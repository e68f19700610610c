"""Two applications that declare one job name, and what only looks like that."""

import signal

import pytest

from support import wait_for

pytestmark = pytest.mark.slow


def jobs(*names, function="tidy", body="pass"):
    return "".join(
        f'@scheduler.job("t.{name}", cron="0 7 * * *")\ndef {function}():\n    {body}\n'
        for name in names
    )


@pytest.fixture
def url(moving_url):
    return moving_url


@pytest.fixture
def warnings(db):
    """By job, once every worker has had time to compare itself with the others."""

    def warnings():
        described = "select count(*) from pgsched._worker_details"
        wait_for(lambda: db.value(described) == db.value("select count(*) from pgsched.workers"))
        # Each comparison clears away the clashes of applications that have gone, such as this one.
        applications = "select count(distinct application) from pgsched._job_workers group by job"
        if max(db.column(applications)) > 1:
            wait_for(lambda: not db.value("select true from pgsched._name_clashes where job = ''"))
        rows = db.rows("select job, warning from pgsched.job_status where warning ~ 'applications'")
        return {row["job"]: row["warning"] for row in rows}

    db.execute("insert into pgsched._name_clashes values ('', 'gone', 'gone too', '', now())")
    return warnings


@pytest.fixture
def two_hours_pass(clock, db):
    def two_hours_pass():
        clock.move(7200)
        wait_for(lambda: db.value("select bool_and(alive) from pgsched.workers"))

    return two_hours_pass


@pytest.mark.parametrize(
    ("billing", "mail"),
    [
        (jobs("cleanup", "invoice"), jobs("cleanup", "send")),
        (jobs("cleanup"), jobs("cleanup", function="purge", body="print()")),
    ],
    ids=["each has other jobs", "nothing but the name is alike"],
)
def test_two_applications_are_reported_while_both_run(run_app, warnings, billing, mail):
    first, second = run_app("billing", billing), run_app("mail", mail)
    found = wait_for(warnings)
    assert list(found) == ["t.cleanup"]
    assert "with billing.tidy and mail." in found["t.cleanup"]
    for process in (first, second):
        wait_for(lambda p=process: 'Job "t.cleanup": Two different' in p.output)
    second.signal(signal.SIGTERM)
    second.wait()
    assert warnings() == {}


def test_what_a_deploy_could_explain_is_reported_after_an_hour(run_app, warnings, two_hours_pass):
    run_app("app", jobs("cleanup"))
    run_app("app", jobs("cleanup", function="purge_old_files"))
    assert warnings() == {}
    two_hours_pass()
    assert "if this is a deploy" in warnings()["t.cleanup"]


def test_a_long_deploy_and_its_rollback_are_not_reported(run_app, warnings, two_hours_pass):
    run_app("app", jobs("cleanup", "invoice", "removed"))
    run_app("app", jobs("cleanup", "invoice", "added", body="print()").replace("0 7", "0 9"))
    run_app("app", jobs("cleanup", "invoice", "removed"))
    assert warnings() == {}
    two_hours_pass()
    assert warnings() == {}


def test_workers_with_only_some_jobs_are_not_reported_while_their_code_moves(
    run_app, warnings, two_hours_pass
):
    source = jobs("cleanup", "invoice", "send")
    run_app("before", source, "--only", "t.cleanup", "--only", "t.invoice")
    run_app("after", source, "--only", "t.cleanup", "--only", "t.send")
    assert warnings() == {}
    two_hours_pass()
    assert warnings() == {}


def test_a_name_that_only_leaves_out_is_not_reported(run_app, warnings):
    run_app("billing", jobs("cleanup", "invoice"))
    run_app("mail", jobs("cleanup", "send"), "--only", "t.send")
    assert warnings() == {}


def test_a_released_worker_beside_a_new_one_is_not_reported(run_app, released, url, db):
    run_app("app", jobs("cleanup"))
    released.start(url, "worker", "app")
    wait_for(lambda: db.value("select workers = 2 from pgsched.job_status"), 90)
    assert db.value("select warning from pgsched.job_status") is None
