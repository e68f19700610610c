import subprocess

import pytest

PARTITIONED_ARCHIVE = """
create schema analytics;
create table analytics.job_runs (like pgsched.runs) partition by range (scheduled_at);
create table analytics.job_runs_old partition of analytics.job_runs
    for values from (minvalue) to ('2020-01-01Z');
create table analytics.job_runs_new partition of analytics.job_runs
    for values from ('2020-01-01Z') to (maxvalue);
create index on analytics.job_runs (id);
"""


@pytest.fixture
def archive(db):
    db.execute(PARTITIONED_ARCHIVE)
    return "analytics.job_runs"


@pytest.fixture
def add_runs(db):
    """Adds runs that ended in 2019 and 2020, long past any retention. Gives their ids."""

    def add_runs(job, count=1, **columns):
        names = "".join(f", {name}" for name in columns)
        return db.column(
            f"""insert into pgsched.runs (job, scheduled_at, finished_at, origin, outcome{names})
                select %s, at, at, 'schedule', 'succeeded'{", %s" * len(columns)}
                from generate_series(1, %s) n, lateral (
                    select timestamptz '2019-12-31Z' + n * interval '1 minute' as at) instant
                returning id""",
            *(job, *columns.values(), count),
        )

    return add_runs


@pytest.fixture
def dumped(postgres, url):
    """The lines of a real dump that hold some text, each with the table that it is in."""

    def dumped(text):
        command = [postgres.bin / "pg_dump", "--schema=pgsched", "--schema=analytics", url]
        table, found = None, []
        for line in subprocess.check_output(command, text=True).splitlines():
            table = line.split()[1] if line.startswith("COPY ") else table
            if text in line:
                found.append((table, line))
        return found

    return dumped


@pytest.fixture
def erase(client, finished):
    async def erase(tenant_id, **options):
        return await finished(await client.erase_tenant(tenant_id, **options))

    return erase
