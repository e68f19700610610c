"""The schedules that the rig runs. The checker works out their instants from this table alone."""

from typing import NamedTuple


class Entry(NamedTuple):
    period: int  # seconds, counted from the epoch
    keys: int = 0  # stored schedules; none means the one declared in code
    fans_out: bool = False


MIX = {
    "chaos.global": Entry(1),
    "chaos.cron": Entry(2),
    "chaos.broken": Entry(2),
    "chaos.fan-out": Entry(1, fans_out=True),
    "chaos.stored": Entry(1, keys=20),
    "chaos.retried": Entry(2, keys=10),
    "chaos.once": Entry(1, keys=6),
    "chaos.once-in-thread": Entry(1, keys=4),
    "chaos.slow": Entry(1, keys=12),
    "chaos.rated": Entry(1, keys=15),
    "chaos.remembering": Entry(1, keys=6),
    "chaos.follower": Entry(1),
    "chaos.summary": Entry(1),
    "chaos.typed": Entry(1, keys=4),
    "chaos.old-name": Entry(1),
}
BROKEN, POISON, BYSTANDER = "chaos.broken", "chaos.poison", "chaos.bystander"
IN_THREAD = "chaos.once-in-thread"
PAGED = "chaos.paged"  # its one-off fan-outs are cut off between pages
SMALL_FAN_OUT = 2500  # planning more tenants than this takes several transactions
EXACTLY_ONCE = ["chaos.once", IN_THREAD, "chaos.old-name"]
RATED, RATE = "chaos.rated", 10  # starts a second, which is fewer than fall due
REMEMBERING = "chaos.remembering"
FOLLOWER, SUMMARY = "chaos.follower", "chaos.summary"
UPSTREAM = {FOLLOWER: "chaos.global", SUMMARY: "chaos.fan-out"}
HELD = "chaos.held"  # a hold pauses it too, so its instants are not counted
LEASE = 3
SOON_ARCHIVED = "5s"  # the retention of some jobs

DRAINED, CROWD = "chaos.drained", "public.crowd"  # the backlog's job, and its own directory
BILLING, BILLING_SLOTS = "chaos.billing", 4  # so few that their runs are claimed ahead
MENDED = "chaos.mended"  # it fails until its alert has been delivered
TYPED, MISTYPED_KEY = "chaos.typed", "4"  # it keeps its logs too
OLD_NAME, NEW_NAME = "chaos.old-name", "chaos.new-name"
DEPLOYED, ONE_OFF = "chaos.deployed", "chaos.one-off"  # only the soak runs these
FIRST_LEAVER = 987_650_000_001  # tenants from here on join, and are then erased
