"""Which tests are slow without carrying the mark themselves. ``make quick`` leaves them out."""

# A test that asks for one of these starts a process, which takes about a second each time.
_FIXTURES = {"browser", "cli", "spawn"}
# Beginnings of test ids.
_GROUPS = (
    "tests/benchmarks/",
    "tests/deploy/",
    "tests/dev/",
    "tests/faults/",
    "tests/process/",
)


def is_slow(item):
    return item.nodeid.startswith(_GROUPS) or not _FIXTURES.isdisjoint(item.fixturenames)
