"""Reading and writing a test's database with plain SQL."""

from urllib.parse import urlsplit

import psycopg
from psycopg.rows import dict_row


class Database:
    """One connection in autocommit, opened on first use. Placeholders are %s."""

    def __init__(self, url):
        self.url = url
        self._connection = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._connection is not None:
            self._connection.close()

    @property
    def connection(self):
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(
                self.url, autocommit=True, prepare_threshold=None, application_name="test"
            )
        return self._connection

    def rows(self, sql, *params):
        with self.connection.cursor(row_factory=dict_row) as cursor:
            return cursor.execute(sql, params or None).fetchall()

    def column(self, sql, *params):
        return [row[0] for row in self.connection.execute(sql, params or None)]

    def value(self, sql, *params):
        """The first column of the first row, or None if there is no row."""
        return next(iter(self.column(sql, *params)), None)

    def execute(self, sql, *params):
        """Gives the number of rows affected. Without parameters, it takes several statements."""
        return self.connection.execute(sql, params or None).rowcount


def with_parts(url, *, user=None, password=None, port=None, database=None):
    """The URL with some of its parts replaced."""
    old = urlsplit(url)
    login = f"{user or old.username}:{password or old.password}"
    return old._replace(
        netloc=f"{login}@{old.hostname}:{port or old.port or 5432}",
        path=f"/{database}" if database else old.path,
    ).geturl()
