import pytest

from pgsched import Scheduler
from pgsched.testing import ManualJobScheduler
from pgsched.testing.contract import JobSchedulerContract


class TestOnPostgres(JobSchedulerContract):
    @pytest.fixture(autouse=True)
    def _database(self, url, db):
        self.url, self.db = url, db

    def make_scheduler(self, tenants):
        self.db.execute("insert into pgsched.tenants (id) select unnest(%s::text[])", list(tenants))
        return Scheduler(self.url)


class TestInMemory(JobSchedulerContract):
    def make_scheduler(self, tenants):
        return ManualJobScheduler(tenants=tenants)

    async def let_time_pass(self, scheduler, seconds):
        await scheduler.advance(seconds)
