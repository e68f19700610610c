"""The directory of tenants, as the loops of one worker share it."""

import asyncio
from contextlib import AbstractAsyncContextManager

from pgsched._db.failures import StatementError
from pgsched._db.pool import Connection, Pool
from pgsched._planning.directory import READ_TIMEOUT, Directory, TenantTable, describe_directory
from pgsched._planning.listing import Listing
from pgsched._values.errors import ConfigurationError

LOCK_TIMEOUT = "55P03"
_WAIT_FOR_TURN = 2.0
_IDLE_TIMEOUT = 15


class DirectoryReader:
    def __init__(self, directory: Directory, pool: Pool) -> None:
        self.is_in_code = not isinstance(directory, TenantTable)
        self.description = describe_directory(directory)
        self._directory, self._pool = directory, pool
        self._reading = asyncio.Lock()
        self._of_table: Listing | None = None  # known once the table has been checked

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        """A transaction that may stay idle for as long as a reading takes."""
        return self._pool.transaction(idle=_IDLE_TIMEOUT + READ_TIMEOUT * self.is_in_code)

    async def listing(self) -> Listing:
        """One loop at a time asks a directory in code, so a hung one leaves the others free."""
        if self._of_table is not None:
            return self._of_table
        try:
            await asyncio.wait_for(self._reading.acquire(), _WAIT_FOR_TURN)
        except TimeoutError:
            raise ConfigurationError("The directory has yet to answer an earlier call.") from None
        try:
            return await Listing.read(self._directory)
        finally:
            self._reading.release()

    async def check(self) -> None:
        """Refuse a table whose name, columns or condition are wrong. It reads no row."""
        if not isinstance(self._directory, TenantTable):
            return
        try:
            async with self._pool.transaction() as connection:
                self._of_table = await connection.run(Listing.of_table(self._directory).located())
                await connection.run(self._of_table.size(0))
        except StatementError as error:
            if error.sqlstate != LOCK_TIMEOUT:
                raise ConfigurationError(
                    f'Cannot read the tenant table "{self._directory.table}". {error} '
                    "Create it, or correct TenantTable(...)."
                ) from None
