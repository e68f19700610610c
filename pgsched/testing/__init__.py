"""Testing jobs and schedules with no database and no waiting."""

from pgsched.testing._clock import FixedClock
from pgsched.testing._execution import execution
from pgsched.testing._manual import ManualJobScheduler
from pgsched.testing._memory import InMemoryLock

__all__ = ["FixedClock", "InMemoryLock", "ManualJobScheduler", "execution"]
