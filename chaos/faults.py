"""The faults. Each returns when it has healed, and says whether it struck anything."""

import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from random import Random

from chaos import ledger
from chaos.fleet import Place
from chaos.mix import HELD, IN_THREAD, LEASE, PAGED, POISON
from chaos.rig import ROLE, Rig
from chaos.waiting import happens, require

BETWEEN_PAGES = "kill-between-pages"
# What the replies hold of a claim, of an explicit commit, and of any statement.
_MARKERS = (b"\0\0\0\x08schedule", b"COMMIT\0", b"SELECT ")
_PAST_THE_LEASE = LEASE + 1.5
_TERMINATE = f"select count(pg_terminate_backend(pid)) from pg_stat_activity where usename='{ROLE}'"
_LOST = """
    select true from pgsched.runs
    where occurrence_id = %s and attempt = %s and error_code = 'WORKER_LOST'"""

# It is noted, and the checker wants it run once for every tenant.
_FAN_OUT = """
    with noted as (insert into paged values (gen_random_uuid()) returning key)
    select key, pgsched.schedule(%s, key, at => now() + interval '1 s') from noted"""
_HALF_PLANNED = """
    select exists (select from pgsched._pages where job = %(job)s and key = %(key)s)
        and exists (
            select from pgsched.occurrences where job = %(job)s and schedule_key = %(key)s
            union all select from pgsched.runs where job = %(job)s and schedule_key = %(key)s)"""


def kill(place: Place, random: Random) -> bool:
    process = place.send(signal.SIGKILL)
    require("a new worker", lambda: place.process is not process)
    if random.random() < 0.2:  # and the next, somewhere in its start
        time.sleep(random.uniform(0.2, 1.5))
        place.send(signal.SIGKILL).wait()
    return True


def suspend(place: Place, random: Random) -> bool:
    process = place.send(signal.SIGSTOP)
    time.sleep(_PAST_THE_LEASE + random.random())
    process.send_signal(signal.SIGCONT)
    return True


def terminate(place: Place, _: Random) -> bool:
    place.send(signal.SIGTERM).wait()
    return True


def terminate_twice(place: Place, random: Random) -> bool:
    process = place.send(signal.SIGTERM)
    time.sleep(random.uniform(0.05, 0.5))
    process.terminate()
    process.wait()
    return True


def _wrong_clock(sign: int) -> Callable[[Place, Random], bool]:
    def restart(place: Place, random: Random) -> bool:
        place.clock = sign * random.uniform(180, 900)  # until the next such fault
        return terminate(place, random)

    return restart


def cut(place: Place, _: Random) -> bool:
    return place.proxy.cut() > 0


def freeze(place: Place, random: Random) -> bool:
    frozen = place.proxy.freeze()
    time.sleep(random.uniform(0.5, _PAST_THE_LEASE + 1))
    if random.random() < 0.5:
        place.proxy.cut()
    place.proxy.thaw()
    return frozen > 0


def freeze_one(place: Place, random: Random) -> bool:
    """For longer than any deadline, while other faults go on."""
    if not (links := place.proxy.links):
        return False
    link = random.choice(links)
    place.proxy.freeze([link])

    def heal() -> None:
        if link in place.proxy.links:
            place.proxy.thaw([link])

    timer = threading.Timer(15, heal)
    timer.daemon = True
    timer.start()
    return True


def lose_reply(place: Place, random: Random) -> bool:
    before = place.proxy.replies_lost
    place.proxy.lose_reply(random.choice(_MARKERS))
    happens(lambda: place.proxy.replies_lost > before, 2)
    place.proxy.lose_reply(None)
    return place.proxy.replies_lost > before


def restart(rig: Rig, _: Random) -> bool:
    rig.private.primary.restart()
    return True


def crash(rig: Rig, _: Random) -> bool:
    rig.private.primary.stop("immediate")
    rig.private.primary.start()
    return True


def terminate_backends(rig: Rig, _: Random) -> bool:
    return bool(rig.cluster.value(_TERMINATE))


def no_free_connections(rig: Rig, random: Random) -> bool:
    rig.cluster.value(f"alter role {ROLE} connection limit 0")
    rig.cluster.value(_TERMINATE)
    time.sleep(random.uniform(0.5, _PAST_THE_LEASE))
    rig.cluster.value(f"alter role {ROLE} connection limit -1")
    return True


def read_only(rig: Rig, random: Random) -> bool:
    rig.private.configure("default_transaction_read_only", "on")
    time.sleep(random.uniform(0.5, _PAST_THE_LEASE))
    rig.private.configure("default_transaction_read_only", "off")
    return True


def down_at_start(rig: Rig, random: Random) -> bool:
    rig.private.primary.stop()
    random.choice(rig.places).send(signal.SIGKILL)
    time.sleep(random.uniform(2, _PAST_THE_LEASE))
    rig.private.primary.start()
    return True


def failover(rig: Rig, _: Random) -> bool:
    rig.private.start_standby()
    rig.private.fail_over()
    if rig.bouncer is not None:
        rig.bouncer.point_at(rig.private.primary.port)
    return True


def lock_directory(rig: Rig, random: Random) -> bool:
    with rig.cluster.connect() as connection, connection.transaction():
        connection.execute(f"lock table {rig.directory}")
        time.sleep(random.uniform(1, 3))
    return True


def kill_all(rig: Rig, _: Random) -> bool:
    for place in rig.places:
        place.send(signal.SIGKILL)
    return True


def kill_between_pages(rig: Rig, _: Random) -> bool:
    """Every worker, when some of a fan-out's tenants are planned and others are not."""
    fan_out = {"job": PAGED, "key": rig.cluster.value(_FAN_OUT, PAGED)}
    with rig.cluster.connect() as connection:

        def half_planned() -> bool:
            return bool(connection.execute(_HALF_PLANNED, fan_out).fetchall()[0][0])

        if not happens(half_planned, 4 * LEASE, pause=0.002):
            return False
        for process in [place.send(signal.SIGKILL) for place in rig.places]:
            process.wait()
        return half_planned()  # the last page may have got in before the kill


def suspend_writer(rig: Rig, random: Random) -> bool:
    """A worker whose thread is about to write, until another has taken that run over."""
    for place in random.sample(rig.places, len(rig.places)):
        if not place.ready:
            continue
        path = place.ledger
        process = place.send(signal.SIGSTOP)
        try:
            time.sleep(0.05)  # for the signal to land
            if runs := ledger.unfinished(path, IN_THREAD):
                lost = happens(partial(rig.cluster.value, _LOST, *runs[0]), 4 * LEASE, 0.2)
                break
        finally:
            process.send_signal(signal.SIGCONT)
    else:
        return False
    time.sleep(2)  # for the thread to try its write
    return lost


def hold(rig: Rig, random: Random) -> bool:
    """Retries and queued instants are waiting, and the workers' own faults go on meanwhile."""
    rig.cluster.value("select pgsched.pause(%s, hold => true)", HELD)
    since = rig.now()
    time.sleep(random.uniform(1, 3))
    rig.cluster.value("insert into holds values (to_timestamp(%s), now())", since)
    rig.cluster.value("select pgsched.resume(%s)", HELD)
    return True


def hold_snapshot(rig: Rig, random: Random) -> bool:
    """As a long report does, while other faults go on. No dead row can be removed meanwhile."""
    connection = rig.cluster.connect()
    rig.stack.callback(connection.close)
    connection.execute("begin isolation level repeatable read; select")
    timer = threading.Timer(random.uniform(10, 40), connection.close)
    timer.daemon = True
    timer.start()
    return True


def poison(rig: Rig, _: Random) -> bool:
    rig.cluster.value("select pgsched.trigger(%s)", POISON)
    return True


# With how many cards of each the deck is made.
OF_ONE_WORKER: dict[str, tuple[Callable[[Place, Random], bool], int]] = {
    "kill": (kill, 3),
    "suspend": (suspend, 2),
    "terminate": (terminate, 1),
    "terminate-twice": (terminate_twice, 1),
    "clock-ahead": (_wrong_clock(1), 1),
    "clock-behind": (_wrong_clock(-1), 1),
    "cut": (cut, 5),
    "freeze": (freeze, 2),
    "freeze-one": (freeze_one, 3),
    "lose-reply": (lose_reply, 7),
}
OF_ALL: dict[str, tuple[Callable[[Rig, Random], bool], int]] = {
    "restart": (restart, 2),
    "crash": (crash, 2),
    "terminate-backends": (terminate_backends, 3),
    "no-free-connections": (no_free_connections, 1),
    "read-only": (read_only, 1),
    "down-at-start": (down_at_start, 1),
    "failover": (failover, 1),
    "lock-directory": (lock_directory, 1),
    "kill-all": (kill_all, 1),
    BETWEEN_PAGES: (kill_between_pages, 1),
    "suspend-writer": (suspend_writer, 1),
    "poison": (poison, 1),
    "hold": (hold, 2),
    "hold-snapshot": (hold_snapshot, 2),
}
KINDS = (*OF_ONE_WORKER, *OF_ALL)
