"""Runs the tests marked ``each_python`` on each Python that it is given.

    python -m tools.each_python python3.11 python3.12 python3.13 python3.14

They cover what leans on private parts of Python, and what differs between its versions.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
_MARKER = "each_python"
_TEST_PACKAGES = ("pytest", "pytest-asyncio", "pytest-timeout")


def passes_on(python: str) -> bool:
    # Only these files are collected, as the others import packages that are not installed here.
    tests = sorted((ROOT / "tests").rglob("test_*.py"))
    marked = [str(path) for path in tests if f"mark.{_MARKER}" in path.read_text()]
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run([python, "-m", "venv", directory], check=True)
        inside = [f"{directory}/bin/python", "-m"]
        install = ["pip", "install", "--quiet", "--no-compile", "-e", ".[postgres]"]
        subprocess.run([*inside, *install, *_TEST_PACKAGES], cwd=ROOT, check=True)
        pytest = subprocess.run([*inside, "pytest", "-q", "-m", _MARKER, *marked], cwd=ROOT)
    return pytest.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    if failed := [python for python in parser.parse_args().pythons if not passes_on(python)]:
        sys.exit(f"Tests failed on: {', '.join(failed)}")


if __name__ == "__main__":
    main()
