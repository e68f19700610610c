"""Databases exist that a released revision made, so a change to the schema is a new revision."""

import hashlib

from pgsched._db.statements import FILES

RELEASED = {"0001": "c69358adc71b19fdc101a0f9da1fcbe031dccf4e302ef3b6c6b0c2e8e47ee67f"}


def test_no_released_revision_has_changed():
    versions, found = FILES / "migrations" / "versions", {}
    for script in versions.glob("[0-9]*.py"):
        revision = script.name.partition("_")[0]
        paths = [script, *sorted((versions / revision).glob("*.sql"))]
        text = "".join(path.read_text(encoding="utf-8") for path in paths)
        found[revision] = hashlib.sha256(text.encode()).hexdigest()
    assert found == RELEASED
