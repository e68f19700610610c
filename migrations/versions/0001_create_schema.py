"""Create the schema. Not breaking: there is nothing before it.

The files in 0001/ are part of this revision. A test pins their digest.
"""

from pathlib import Path

from alembic import op
from sqlalchemy import text

revision = "0001"
down_revision = None


def upgrade() -> None:
    for path in sorted((Path(__file__).parent / revision).glob("*.sql")):
        op.execute(text(path.read_text(encoding="utf-8").replace(":", r"\:")))
