"""Schema 2. Not breaking: workers and clients of schema 1 keep running on it.

The files in 0002/ are part of this revision, and run in the order of their names.
"""

from pathlib import Path

from alembic import op
from sqlalchemy import text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for path in sorted((Path(__file__).parent / revision).glob("*.sql")):
        op.execute(text(path.read_text(encoding="utf-8").replace(":", r"\:")))
