"""Installs conda-forge's PostgreSQL: ``download.py VERSION PREFIX``.

It is a program of its own, so that the installer's event loop and threads stay out of the caller.
"""

import asyncio
import sys
from pathlib import Path


async def download(version: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {version}.*"],
        gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=prefix.parent / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )


if __name__ == "__main__":
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        sys.exit(str(error))
