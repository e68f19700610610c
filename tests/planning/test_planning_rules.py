"""Every instant that a schedule owes either runs or is counted in a gap, exactly once."""

from datetime import UTC, datetime, timedelta
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgsched._calendar.timing import Timing
from pgsched._planning.due import MAX_CATCH_UP, Gap, Span, find_due, next_anywhere, owed_spans

START = datetime(2025, 10, 25, 20, tzinfo=UTC)  # five hours before the clocks go back in Paris
ZONE = "Europe/Paris"
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
TIMINGS = st.sampled_from(
    [
        None,  # paused
        Timing.parse(every="7s", offset="250ms"),
        Timing.parse(every="10m", exclude="2025-10-26"),
        Timing.parse(every="1m", starts_at=START + 30 * MINUTE, ends_at=START + 90 * MINUTE),
        Timing.parse(cron="*/20 2 * * *", time_zone=ZONE),
        Timing.parse(cron="*/30 * * * * *", time_zone=ZONE),
        Timing.parse(cron="0 */2 * * *", time_zone="tenant"),
        Timing.parse(at=START + 60 * MINUTE),
    ]
)
# Whole minutes often land exactly on an instant; the others fall between two.
STEPS = st.integers(0, 240).map(MINUTE.__mul__) | st.timedeltas(timedelta(), 2 * MINUTE)
MOMENTS = st.lists(STEPS, min_size=1, max_size=6).map(
    lambda steps: list(accumulate(steps, initial=START))[1:]
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.lists(TIMINGS, min_size=6, max_size=6),
    MOMENTS,
    MOMENTS,
    st.none() | MOMENTS,
    st.sampled_from(["skip", "run-once", "run-all", None]),
)
def test_each_instant_runs_or_is_counted_once_whatever_the_checkpoints(
    timings, ends, passes, disabled, missed
):
    history = list(zip(timings, ends, strict=False))
    disabled_from, disabled_until = [*(disabled or []), None, None][:2]

    def enabled(at):
        return not disabled_from or at <= disabled_from or (disabled_until and at > disabled_until)

    owed = [
        at
        for (timing, until), after in zip(history, [START, *ends], strict=False)
        if timing is not None
        for at in (timing.in_zone(ZONE) if timing.cron else timing).between(after, until)
        if enabled(at)
    ]
    accounted, checkpoint = [], START
    for now in [*passes, max(ends[-1], passes[-1])]:
        so_far = [(timing, min(until, now)) for timing, until in history]
        spans = owed_spans(so_far, checkpoint, disabled_from, disabled_until)
        due = find_due(spans, missed, 60, now, ZONE)
        if due.gap:
            counted = [at for at in owed if due.gap.first <= at <= due.gap.last]
            assert due.gap == (counted[0], counted[-1], len(counted))
            accounted += counted
        accounted += [at for at, _ in due.runs]
        assert accounted == [at for at in owed if at <= now]
        assert len(due.runs) <= {"run-all": MAX_CATCH_UP, None: 0}.get(missed, 1)
        checkpoint = now
    assert accounted == owed


@pytest.mark.parametrize(
    ("missed", "late", "runs"),
    [
        ("skip", 60, [(30, "schedule")]),
        ("skip", 61, []),
        ("run-once", 60, [(30, "schedule")]),
        ("run-once", 61, [(30, "catch-up")]),
        ("run-all", 0, [(10, "catch-up"), (20, "catch-up"), (30, "schedule")]),
        (None, 0, []),
    ],
)
def test_the_missed_policy_chooses_what_runs(missed, late, runs):
    now = START + 30 * MINUTE + late * SECOND
    due = find_due([Span(Timing.parse(every="10m"), START, now)], missed, 60, now)
    assert [((at - START) // MINUTE, origin) for at, origin in due.runs] == runs


def test_a_year_of_downtime_runs_the_newest_instants_and_counts_the_rest():
    now = START + timedelta(days=365)
    due = find_due([Span(Timing.parse(every=1), START, now)], "run-all", 60, now)
    assert [at for at, _ in due.runs] == [now - n * SECOND for n in reversed(range(MAX_CATCH_UP))]
    assert due.gap == Gap(START + SECOND, now - MAX_CATCH_UP * SECOND, 365 * 86_400 - MAX_CATCH_UP)


def test_a_tenant_schedule_is_next_due_in_the_zone_that_gets_there_first():
    new_year = Timing.parse(cron="@yearly", time_zone="tenant")
    assert next_anywhere(new_year, START) == datetime(2025, 12, 31, 10, tzinfo=UTC)  # UTC+14
