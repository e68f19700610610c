import pytest

from pgsched import Job


class Billing:
    """Makes the job "a.bill", and keeps the execution of each of its starts."""

    def __init__(self):
        self.seen = []

    def job(self, then=lambda execution: None, **options):
        async def bill(execution):
            self.seen.append(execution)
            if (waiting := then(execution)) is not None:
                await waiting

        return Job("a.bill", bill, **{"once_per": "month", **options})

    def list(self, *fields):
        return [tuple(getattr(execution, field) for field in fields) for execution in self.seen]


@pytest.fixture
def billing():
    return Billing()


@pytest.fixture
def run(client, finished):
    """Triggers "a.bill", and gives the outcomes of its runs."""

    async def run(key=None, **more):
        request = await finished(await client.trigger("a.bill", key, **more))
        assert request.error is None
        return sorted(each.outcome for each in request.runs)

    return run
