import pickle
import traceback
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

from pgsched._db.dsn import Dsn, each_host
from pgsched._values.errors import ConfigurationError

CLEAN = "postgresql://ann:s3cret@db:5433/shop"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
pieces = st.sampled_from(
    [*"@:/?&=,[]%'\"\\ #\0\ud800é9a", "%ff", "%00", "postgres://", "host=", "port=", "password="]
)
words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)


def shown(text):
    """All that a log could show of reading the text."""
    try:
        dsn = Dsn.parse(text)
    except ConfigurationError as error:
        return "".join(traceback.format_exception(error))
    return f"{dsn} {dsn!r}"


def test_a_dsn_is_a_value_that_shows_only_where_the_database_is():
    dsn = Dsn.parse(CLEAN)
    assert (str(dsn), repr(dsn)) == ("db:5433/shop", "<Dsn db:5433/shop>")
    assert {dsn, pickle.loads(pickle.dumps(dsn))} == {Dsn.parse(f' "{CLEAN}"\n')}
    assert str(Dsn.parse("postgres://[::1]:1,b:2/shop")) == "[::1]:1,b:2/shop"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "postgresql://user:password@host"),
        ("db:5432/shop", "postgresql://user:password@host"),
        (b"postgresql://db", "not bytes"),
        ("mysql://ann:s3cret@db/shop", "needs PostgreSQL"),
        ("postgres://ann:p@s3cret@db/shop", "%40"),
        ("postgres://ann:12/s3cret@db/shop", "%2F"),
        ("postgres://ann:s3cret%zz@db/shop", "%25"),
        ("postgres://db:5432?password=a@s3cret", "%40"),
        ("postgres://ann:s3cret@db:70000/shop", "1 to 65535"),
        (f"{CLEAN}?sslmod=require", 'Did you mean "sslmode"?'),
        (f"{CLEAN}?schema=public", 'no parameter "schema"'),
        (f"{CLEAN}?options=-c%20search_path=shop", "%3D"),
        (f"{CLEAN}?sslmode=yes", "verify-full"),
        (f"{CLEAN}?connect_timeout=soon", "number of seconds"),
        ("host=a,b,c port=1,2", "one for each host"),
        ("host=db password=two s3cret=words", "does not know"),
        ("dbname= password=s3cret", "dbname is missing"),
    ],
)
def test_a_bad_string_gets_advice_without_its_password(text, advice):
    with pytest.raises(ConfigurationError) as raised:
        Dsn.parse(text)
    assert advice in str(raised.value)
    assert "s3cret" not in shown(text)


def test_the_argument_comes_before_each_variable_in_turn(monkeypatch):
    with pytest.raises(ConfigurationError, match=r"PGSCHED_DATABASE_URL.*pgsched dev"):
        Dsn.resolve(None)
    monkeypatch.setenv("DATABASE_URL", "postgres://h:1/general")
    monkeypatch.setenv("PGSCHED_DATABASE_URL", " ")
    assert str(Dsn.resolve(None)) == "h:1/general"
    monkeypatch.setenv("PGSCHED_DATABASE_URL", "postgres://h:1/own")
    assert str(Dsn.resolve(None)) == "h:1/own"
    assert str(Dsn.resolve("postgres://h:1/given")) == "h:1/given"


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///shop.db")
    with pytest.raises(ConfigurationError, match=r"^DATABASE_URL: "):
        Dsn.resolve(None)


@seeded
@given(st.text() | st.lists(pieces).map("".join), st.sampled_from(["", "postgres://", "host=a "]))
def test_any_text_gives_a_configuration_error_or_a_dsn_that_libpq_reads_back(text, opening):
    with suppress(ConfigurationError):
        dsn = Dsn.parse(opening + text)
        assert each_host(dsn.parameters)
        assert f"{dsn!r}".startswith("<Dsn ")
        if dsn.items:
            assert Dsn.parse(make_conninfo(**dsn.parameters)) == dsn


@seeded
@given(words)
def test_any_escaped_password_is_read_exactly(password):
    url = Dsn.parse(f"postgres://ann:{quote(password, safe='')}@db/shop")
    escaped = password.replace("\\", "\\\\").replace("'", "\\'")
    assert url.parameters["password"] == password
    assert url == Dsn.parse(f"user=ann host=db dbname=shop password='{escaped}'")


@seeded
@given(
    st.lists(pieces | st.just("s3cret"), max_size=6).map("".join),
    st.sampled_from(["postgres://ann:{}@db/shop", "postgres://ann:{}@db:1/shop?sslmode=require"]),
)
def test_an_unescaped_password_is_never_shown(password, url):
    assert "s3cret" not in shown(url.format(password))
