"""A chain that could never run is refused, with the cause and the fix."""

import pytest

from pgsched import After, DeclarationError, InvalidRequestError, Job


async def nothing():
    pass


def jobs(**options):
    return [Job(f"app.{name}", nothing, **given) for name, given in options.items()]


HOURLY = {"every": "1h"}


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ({"a": {"after": "app.b"}, "b": {"after": "app.a"}}, '"app.a" after "app.b" after "app.a"'),
        (
            {
                "a": {"after": "app.b", **HOURLY},
                "b": {"after": "app.c"},
                "c": {"after": "app.b", **HOURLY},
            },
            'cycle: "app.b" after "app.c" after "app.b"',
        ),
        ({"import": HOURLY, "b": {"after": "app.imprt"}}, 'Did you mean "app.import"'),
        ({"a": {}, "b": {"after": "app.a"}}, '"app.a" declares no schedule'),
        ({"a": {**HOURLY, "measured_from": "end"}, "b": {"after": "app.a"}}, "fixed instants"),
        ({"a": {**HOURLY, "single_instance": False}, "b": {"after": "app.a"}}, "single_instance"),
    ],
)
async def test_a_wrong_chain_stops_the_start_and_stores_nothing(start, db, chain, message):
    with pytest.raises(DeclarationError, match=message):
        await start(*jobs(**chain))
    assert db.rows("select from pgsched.job_status") == []


async def test_a_job_cannot_follow_itself(start):
    with pytest.raises(DeclarationError, match=r"itself|cycle"):
        await start(*jobs(a={"after": "app.a", **HOURLY}))


@pytest.mark.parametrize("value", [["app.a", "app.b"], "app.a, app.b", 7, " ", {"name": "app.a"}])
def test_after_takes_one_name(value):
    with pytest.raises(DeclarationError, match=r"one job|name of a job|unknown option"):
        Job("app.b", nothing, after=value)


def test_after_takes_a_job_a_name_or_a_mapping():
    (job,) = jobs(a=HOURLY)
    given = [job, " app.a ", {"job": "app.a", "even_if_failed": "no"}]
    assert {Job("app.b", nothing, after=value).after for value in given} == {After("app.a")}


async def test_a_job_of_another_application_can_be_followed_but_not_in_a_cycle(declare, db):
    await declare(*jobs(a=HOURLY))
    await declare(*jobs(b={"after": "app.a"}))
    with pytest.raises(DeclarationError, match=r"cycle"):
        await declare(*jobs(a={"after": "app.b", **HOURLY}))
    status = "select error from pgsched.job_status where job = 'app.b'"
    assert db.value(status) is None
    db.execute("select pgsched.forget('app.a')")
    assert 'It follows "app.a", and there is no such job' in db.value(status)


async def test_a_stored_schedule_of_a_follower_needs_fixed_instants(declare, client):
    await declare(*jobs(a=HOURLY, b={"after": "app.a"}))
    with pytest.raises((DeclarationError, InvalidRequestError), match=r"follows"):
        await client.schedule("app.b", "poll", every="1m", measured_from="end")


@pytest.mark.parametrize(
    ("after", "status", "line"),
    [
        ("app.a", 0, "0 errors, 0 warnings"),
        ("app.typo", 2, "error UNKNOWN_JOB"),
        ("other.import", 0, "only if another application"),
    ],
)
def test_check_finds_an_unknown_job(cli, app, after, status, line):
    source = f"""
        scheduler.job("app.a", every="1h")(lambda: None)
        scheduler.job("app.b", after="{after}")(lambda: None)
    """
    done = cli("check", app(source))
    assert done.returncode == status and line in done.stdout + done.stderr
