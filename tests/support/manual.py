"""The project that a page of the manual builds."""

import re
from pathlib import Path

_FILE = re.compile(r'^```\w+ title="([^"]+)"\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def write_files_of(page, folder):
    for name, code in _FILE.findall((Path(__file__).parents[2] / "docs" / page).read_text()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
