import pytest


class Handler:
    """Fails for the tenants in ``broken``, where None stands for "no tenant"."""

    def __init__(self):
        self.broken, self.calls = set(), []

    async def run(self, execution):
        self.calls.append((execution.tenant_id, execution.scheduled_at))
        if execution.tenant_id in self.broken:
            raise ValueError("no card")


@pytest.fixture
def handler():
    return Handler()


@pytest.fixture
def state(db):
    """The state of the only job, or of the named one."""

    def state(job=None):
        query = "select state from pgsched.job_status where job = coalesce(%s, job)"
        (found,) = db.column(query, job)
        return found

    return state


@pytest.fixture
def outcomes(db):
    return lambda: db.column(
        "select outcome from pgsched.outcomes order by scheduled_at, tenant_id, schedule_key"
    )
