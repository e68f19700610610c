"""The schedules that the rig runs. The checker works out their instants from this table alone."""

import os
from typing import NamedTuple

# Seconds between the instants of most jobs. A longer beat leaves more of the machine to a backlog.
BEAT = int(os.environ.get("CHAOS_BEAT", "1"))
if BEAT not in (1, 2, 3, 5, 6, 10, 15):
    raise SystemExit("CHAOS_BEAT must fit a cron expression: use 1, 2, 3, 5, 6, 10 or 15.")


class Entry(NamedTuple):
    period: int  # seconds, counted from the epoch
    keys: int = 0  # stored schedules; none means the one declared in code
    fans_out: bool = False


MIX = {
    "chaos.global": Entry(BEAT),
    "chaos.cron": Entry(2 * BEAT),
    "chaos.broken": Entry(2 * BEAT),
    "chaos.fan-out": Entry(BEAT, fans_out=True),
    "chaos.stored": Entry(BEAT, keys=20),
    "chaos.retried": Entry(2 * BEAT, keys=10),
    "chaos.once": Entry(BEAT, keys=6),
    "chaos.once-in-thread": Entry(BEAT, keys=4),
    "chaos.slow": Entry(BEAT, keys=12),
    "chaos.rated": Entry(BEAT, keys=15),
    "chaos.remembering": Entry(BEAT, keys=6),
    "chaos.follower": Entry(BEAT),
    "chaos.summary": Entry(BEAT),
    "chaos.typed": Entry(BEAT, keys=4),
    "chaos.old-name": Entry(BEAT),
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
