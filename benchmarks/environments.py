"""The peers' own Python environments."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOME = ROOT / ".pgsched" / "bench"

_PSYCOPG, _UVLOOP = "psycopg[binary]==3.3.11", "uvloop==0.24.0"
PINS = {
    "pgqueuer": ["pgqueuer==1.6.0", "asyncpg==0.32.0", _UVLOOP],
    "oban": ["oban==0.7.0", _PSYCOPG, _UVLOOP],
    "dbos": ["dbos==3.9.0", "asyncpg==0.32.0", _PSYCOPG],
    "procrastinate": ["procrastinate==3.10.0", _PSYCOPG, _UVLOOP],
    "apscheduler": ["apscheduler==3.11.4", "sqlalchemy==2.1.10", _PSYCOPG],
}


def python_for(peer: str) -> Path:
    """Installs the peer, unless it is there at these versions."""
    if peer == "bare":
        return Path(sys.executable)
    folder, pins = HOME / peer, " ".join(PINS[peer])
    mark = folder / "pins"
    if not mark.exists() or mark.read_text() != pins:
        uv = _uv()
        if not folder.exists():
            subprocess.run([uv, "venv", "--quiet", "--python", ">=3.12", folder], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--python", folder, *PINS[peer]], check=True)
        mark.write_text(pins)
    return folder / "bin" / "python"


def _uv() -> Path:
    folder = HOME / "uv"
    if not (folder / "bin" / "uv").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", "uv"], check=True)
    return folder / "bin" / "uv"
