"""Runs each page of the manual from top to bottom, in a new folder and on a new database.

A fenced block with title="name" is saved as that file. Any other python, sql or sh block is run;
python may use await, and a shell line that ends in & keeps running until the page ends.
Two comments, which readers do not see, steer it:

    <!-- until: select ... -->    waits for the query to give true
    <!-- not run: the reason -->  passes over the next block
"""

import re
import sys
from pathlib import Path

import pytest

from support import wait_for

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
STEP = re.compile(
    r"^<!-- (?P<verb>until|not run): (?P<rest>.*?) -->$"
    r'|^```(?P<language>\w*)(?: title="(?P<title>[^"]+)")?\n(?P<code>.*?)^```$',
    re.MULTILINE | re.DOTALL,
)
WITH_AWAIT = """
import ast, asyncio, sys
code = compile(sys.argv[1], "example", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if (pending := eval(code, {"__name__": "__main__"})) is not None:
    asyncio.run(pending)
"""
RUNNABLE = re.compile(r"^```(python|sql|sh)\b", re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if RUNNABLE.search(p.read_text())], ids=name_of)
def test_the_examples_work(page, url, db, spawn, tmp_path):
    path = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
    env = {"PGSCHED_DATABASE_URL": url, "PATH": path}
    skipping = False
    for step in STEP.finditer(page.read_text()):
        language, code = step["language"], step["code"]
        if step["verb"] == "until":
            wait_for(lambda query=step["rest"]: db.value(query), timeout=60)
        elif step["verb"] or skipping:
            skipping = bool(step["verb"])
        elif step["title"]:
            (tmp_path / step["title"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / step["title"]).write_text(code)
        elif language == "sql":
            db.execute(code)
        elif language == "python":
            assert spawn(sys.executable, "-c", WITH_AWAIT, code, env=env).wait() == 0, code
        elif language == "sh":
            assert spawn("bash", "-e", "-c", code, env=env).wait() == 0, code


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
