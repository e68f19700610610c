"""Business calendars in memory: the versions that the database would keep."""

from datetime import datetime

from pgsched._calendar.timing import Timing
from pgsched._model.policy import Policy
from pgsched._planning.calendar_history import CalendarHistory
from pgsched._planning.directory import Calendars


class CalendarVersions:
    """Lets a scheduler that restarts with a changed calendar neither repeat nor drop a date."""

    def __init__(self) -> None:
        self._versions: dict[str | None, Calendars] = {}
        self._planned_with: dict[str, dict[str, str | None]] = {}  # by job, as its row would say

    def version_of(self, calendars: Calendars) -> str | None:
        for version, known in self._versions.items():
            if known == calendars:
                return version
        version = str(len(self._versions))
        self._versions[version] = calendars
        return version

    def history(self, job: str, policy: Policy, checkpoint: datetime) -> CalendarHistory:
        row = self._planned_with.get(job, {"calendars": None, "earlier_calendars": None})
        return CalendarHistory({**row, "checkpoint": checkpoint}, policy, self._versions)

    def note_planned(
        self, job: str, history: CalendarHistory, timing: Timing, checkpoint: datetime
    ) -> None:
        earlier = history.to_keep(timing, checkpoint)
        self._planned_with[job] = {"calendars": history.version, "earlier_calendars": earlier}
