"""Which tests are slow without carrying the mark themselves. ``make quick`` leaves them out."""

# A test that asks for one of these starts a process, which takes about a second each time.
_FIXTURES = {"browser", "cli", "spawn"}
# Beginnings of test ids.
_GROUPS = (
    "tests/benchmarks/",
    "tests/calendar/test_calendar_walk.py",
    "tests/clocks/",
    "tests/dashboard/",
    "tests/db/test_encodings.py",
    "tests/db/test_moving.py",
    "tests/db/test_role_settings.py",
    "tests/deploy/",
    "tests/dev/",
    "tests/execution/test_process_isolation.py",
    "tests/explain/test_why.py",
    "tests/faults/",
    "tests/planning/test_local_time.py",
    "tests/planning/test_planning_ahead.py",
    "tests/process/",
    "tests/worker/",
)


def is_slow(item):
    return item.nodeid.startswith(_GROUPS) or not _FIXTURES.isdisjoint(item.fixturenames)
