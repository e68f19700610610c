"""Databases exist that a released revision made, so a change to the schema is a new revision."""

import hashlib

import pytest

from pgsched._db.statements import FILES

# At a release, add its revision here and start the next one.
RELEASED = {"0001": "c69358adc71b19fdc101a0f9da1fcbe031dccf4e302ef3b6c6b0c2e8e47ee67f"}


@pytest.mark.parametrize(("revision", "digest"), RELEASED.items())
def test_no_released_revision_has_changed(revision, digest):
    versions = FILES / "migrations" / "versions"
    (script,) = versions.glob(f"{revision}_*.py")
    paths = [script, *sorted((versions / revision).glob("*.sql"))]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert hashlib.sha256(text.encode()).hexdigest() == digest
