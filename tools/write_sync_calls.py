"""Writes the calls of ``SyncClient`` from those of ``Client``, so that each is kept only once."""

import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "pgsched/_client/calls.py"
TARGET = SOURCE.with_name("sync_calls.py")
_HEADER = '"""Generated from calls.py by ``python -m tools.write_sync_calls``. Do not edit."""'


def sync_calls() -> str:
    """The text that sync_calls.py must have."""
    text = re.sub(r'\A""".*?"""', _HEADER, SOURCE.read_text("utf-8"), flags=re.DOTALL)
    text = text.replace("class Calls:", "class SyncCalls:")
    text = text.replace("async def ", "def ").replace("await self.", "self.")
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(TARGET)]
    return subprocess.check_output(formatter, input=text, encoding="utf-8")


if __name__ == "__main__":
    TARGET.write_text(sync_calls(), "utf-8")
