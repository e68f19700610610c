"""pgsched dev --reload --dashboard."""

import os
import signal
import socket
import sys

import httpx
import pytest

from support import free_port, wait_for

APP = """
import pgsched, words
scheduler = pgsched.Scheduler(password=lambda: "that of production")
scheduler.job("t.say", every="200ms")(lambda: words.WORD)
"""


@pytest.fixture
def dev(spawn, url, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "words.py").write_text("WORD = 'one'")
    command = sys.executable, "-m", "pgsched", "dev", "app.py", "--database-url", url
    return lambda *options: spawn(*command, *options)


def wait_for_word(db, word):
    wait_for(lambda: db.value("select 1 from pgsched.runs where result #>> '{}' = %s", word), 90)


def test_it_follows_edits_and_outlives_a_syntax_error(dev, db, tmp_path):
    port, words = free_port(), tmp_path / "words.py"
    process = dev("--reload", "--dashboard", "--listen", f":{port}")
    wait_for_word(db, "one")
    for ignored in (".hidden/a.py", "env/pyvenv.cfg", "env/a.py", "notes.txt"):
        (tmp_path / ignored).parent.mkdir(exist_ok=True)
        (tmp_path / ignored).touch()
    words.write_text("WORD = ")
    wait_for(lambda: "It starts again when a file changes" in process.output, 90)
    assert "SyntaxError" in process.output
    assert "t.say" in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, timeout=60).text
    words.write_text("WORD = 'two'")
    wait_for_word(db, "two")
    process.signal(signal.SIGINT)
    assert process.wait() == 0
    assert db.rows("select from pgsched.workers") == []
    assert process.output.count("has changed") == process.output.count(" words.py has changed")


def test_its_worker_does_not_outlive_it(dev, db):
    process = dev("--reload")
    wait_for_word(db, "one")
    os.kill(process.pid, signal.SIGKILL)
    wait_for(lambda: not db.rows("select from pgsched.workers"), 60)


def test_an_address_that_will_not_do_is_reported(dev):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = dev("--dashboard", "--listen", f":{taken.getsockname()[1]}")
        assert (process.wait(), "Give --listen another" in process.output) == (1, True)
    process = dev("--listen", ":8080")
    assert (process.wait(), "goes with --dashboard" in process.output) == (2, True)
