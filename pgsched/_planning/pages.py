"""Planning work of any size in steps of a bounded size.

An instant that fans out, a backfill or a re-run is first *staged* in the table _pages. A fan-out's
tenants are then *listed* into pages, and each page is *planned* in a short transaction. Any worker
may take any step, and each step commits with the record of it, so a crash repeats nothing.
"""

from collections.abc import Iterable
from datetime import datetime

from pgsched._db.statements import Rows, Script, call, sql
from pgsched._planning.early_runs import without_early_runs
from pgsched._planning.lanes import Entry, Lanes, Written, in_batches, insert, listed
from pgsched._planning.listing import Listing

PAGE_SIZE = 500
LANES_AT_ONCE = 2_000  # planned in one transaction
# The transaction that finds an instant due lists this many tenants. A smaller directory is done.
FIRST_LISTING = 5_000
_SMALL_LISTING_LANES = 20_000  # for the instants of a small directory that are listed together


def stage(entries: Iterable[Entry], written: Written) -> Script[None]:
    for batch in in_batches(entries):
        yield from stage_lanes(listed(batch), written)


def stage_lanes(lanes: Lanes, written: Written) -> Script[None]:
    yield lanes.query("planning/stage_lanes", page_size=PAGE_SIZE)
    written.pages = True


def begin(job: str, listing: Listing | None, now: datetime, written: Written) -> Script[None]:
    """Take the first steps for what this transaction has staged, so that its first runs start."""
    if listing is not None:
        yield from list_tenants(job, listing, quickly=True)
    yield from plan_pages(job, now, written, PAGE_SIZE)
    written.pages = (yield sql("planning/has_pages")(job=job))[0]["found"]


def lock_unlisted(job: str, instants: int = 1, *, untouched: bool = False) -> Script[Rows]:
    lock = sql("planning/lock_unlisted_pages")
    return (yield lock(job=job, instants=instants, untouched=untouched))


def list_tenants(job: str, listing: Listing, *, quickly: bool) -> Script[None]:
    """List the tenants of a job's next instant. ``quickly`` lists only the first of them."""
    size = yield from listing.size(FIRST_LISTING)
    small = size < FIRST_LISTING
    instants = _SMALL_LISTING_LANES // max(size, 1) if small else 1
    rows = yield from lock_unlisted(job, instants, untouched=quickly)
    listing.check_can_list(row["spelling"] for row in rows)
    most = FIRST_LISTING if quickly and not small else None
    unserved_first = any(row["has_unserved"] for row in rows)
    if most is not None and unserved_first:  # only the whole listing can tell who goes first
        return
    for by_zone in {row["by_zone"] for row in rows}:
        alike = [row for row in rows if row["by_zone"] == by_zone]
        zones = list({row["spelling"] for row in alike})
        tenants = (yield from listing.in_zones(zones)) if by_zone else listing.tenants(limited=True)
        statement = sql("planning/list_tenants_into_pages").around(
            chosen=sql("planning/tenants_of_entry"), directory=tenants
        )
        yield statement(
            **listing.parameters,
            ids=[row["id"] for row in alike],
            most=most,
            by_zone=by_zone,
            zones=zones,
            unserved_first=unserved_first,
            page_size=PAGE_SIZE,
        )
    # A request whose instants turned out to have no tenants may be over.
    for request_id in sorted({row["request_id"] for row in rows} - {None}):
        yield call("_advance_request", p_id=request_id, p_lanes=0)


def plan_pages(job: str, now: datetime, written: Written, most: int) -> Script[bool]:
    """Plan a job's next pages. False if none could be planned now."""
    (taken,) = yield call("_lock_pages", p_job=job, p_lanes=most)
    if not taken["ids"]:
        return False
    lanes, count = Lanes(sql("planning/list_page_lanes"), {"page_ids": taken["ids"]}), 0
    if taken["is_repair"]:
        lanes = lanes.through("planning/omit_done_lanes", force=taken["force"])
    lanes = yield from without_early_runs(lanes, [job] if taken["rewound"] else [], written)
    if (stops := taken["stops"]) is not None:
        cancelled = yield lanes.query("planning/record_cancelled_lanes", stops=stops)
        written.runs += [row["id"] for row in cancelled]
        lanes, count = lanes.through("planning/omit_cancelled_lanes", stops=stops), len(cancelled)
    count += yield from insert(
        lanes,
        now,
        written,
        expires=taken["expires"],
        backfilling=taken["backfilling"],
        follows=taken["follows"],
    )
    yield sql("planning/finish_pages")(ids=taken["ids"])
    if taken["request_id"] is not None:
        yield call("_advance_request", p_id=taken["request_id"], p_lanes=count)
    return True
