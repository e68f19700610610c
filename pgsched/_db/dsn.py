"""A connection string, read once, so that both drivers reach the same database."""

import os
import re
from dataclasses import dataclass, field

from pgsched._db.passwords import PasswordFunction
from pgsched._values.errors import ConfigurationError, suggestion

_VARIABLES = ("PGSCHED_DATABASE_URL", "DATABASE_URL")
_EXAMPLE = "postgresql://user:password@host:5432/database"
_ESCAPE = "In a URL's password, write @ as %40, / as %2F, % as %25 and a space as %20."
_SCHEME = re.compile(r"([a-z][a-z0-9]*)(?:\+\w+)?://", re.IGNORECASE)
_HOST = re.compile(r"/.*|[\w.:%-]*")
_PORT = re.compile(r"[0-9]{0,5}")
# What Supabase, Prisma and SQLAlchemy add to a URL for a pooler. pgsched finds a pooler by itself.
_POOLER_HINT = re.compile(
    r"(pgbouncer|supa|connection_limit|pool_timeout|(prepared_)?statement_cache_size)=[\w.-]*"
)
_CHOICES = {
    "channel_binding": ("disable", "prefer", "require"),
    "gssencmode": ("disable", "prefer", "require"),
    "sslcertmode": ("disable", "allow", "require"),
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "target_session_attrs": (
        "any",
        "read-write",
        "read-only",
        "primary",
        "standby",
        "prefer-standby",
    ),
}


@dataclass(frozen=True, repr=False)
class Dsn:
    """libpq's parameters. As text it is ``host:port/database``, which is safe to log."""

    items: tuple[tuple[str, str], ...]
    password: PasswordFunction | None = field(default=None, compare=False)  # before any other

    @staticmethod
    def parse(text: str, password: PasswordFunction | None = None) -> "Dsn":
        return Dsn(tuple(sorted(checked(_read(_tidied(text))).items())), password)

    @staticmethod
    def resolve(url: str | None = None, password: PasswordFunction | None = None) -> "Dsn":
        """The given string, or else the environment's."""
        if url is not None:
            return Dsn.parse(url, password)
        for variable in _VARIABLES:
            if text := os.environ.get(variable, "").strip():
                try:
                    return Dsn.parse(text, password)
                except ConfigurationError as error:
                    raise ConfigurationError(f"{variable}: {error}") from None
        raise ConfigurationError(
            f"No database is configured. Set PGSCHED_DATABASE_URL to a URL such as {_EXAMPLE}. "
            "To try pgsched on a private PostgreSQL instead, run: pgsched dev APP"
        )

    @property
    def parameters(self) -> dict[str, str]:
        return dict(self.items)

    def __str__(self) -> str:
        hosts = ",".join(map(address, each_host(self.parameters)))
        return f"{hosts}/{self.parameters.get('dbname', '')}".removesuffix("/")

    def __repr__(self) -> str:
        return f"<Dsn {self}>"


def each_host(parameters: dict[str, str]) -> list[dict[str, str]]:
    """The parameters for each host alone, in the order given."""
    shared = dict(parameters)
    lists = {name: shared.pop(name, "").split(",") for name in ("host", "hostaddr", "port")}
    return [
        shared | {name: got for name, each in lists.items() if (got := each[index % len(each)])}
        for index in range(max(map(len, lists.values())))
    ]


def checked(parameters: dict[str, str]) -> dict[str, str]:
    """The parameters with their choices in lower case, or an error that says what is wrong."""
    parameters = dict(parameters)
    for name, choices in _CHOICES.items():
        if name in parameters:
            parameters[name] = parameters[name].lower()
            if parameters[name] not in choices:
                raise _invalid(f"{name} must be one of {', '.join(choices)}.")
    _check(parameters)
    return parameters


def address(parameters: dict[str, str]) -> str:
    """``host:port``, for one of ``each_host()``."""
    if "service" in parameters and "host" not in parameters:
        return f"service {parameters['service']}"
    host = parameters.get("host") or parameters.get("hostaddr") or os.environ.get("PGHOST")
    port = parameters.get("port") or os.environ.get("PGPORT") or "5432"
    return f"[{host}]:{port}" if host and ":" in host else f"{host or 'localhost'}:{port}"


def _tidied(text: object) -> str:
    if not isinstance(text, str):
        raise _invalid(f"it must be text such as {_EXAMPLE}, not {type(text).__name__}.")
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    if re.search("[\0\ud800-\udfff]", text):
        raise _invalid("it holds a NUL, or bytes that are not UTF-8.")
    if not (scheme := _SCHEME.match(text)):
        if "=" not in text:
            raise _invalid(f'write it as {_EXAMPLE}, or as "host=... dbname=... user=...".')
        return text
    if scheme[1].lower() not in ("postgres", "postgresql"):
        raise _invalid("pgsched needs PostgreSQL, and a URL that starts with postgresql://.")
    rest = text[scheme.end() :]
    # libpq would take a piece of such a password for the host or the database, which are logged.
    if re.match(r"[^/]*/[^?]*@|[^/@]*\?[a-z_]+=[^/@]*@", rest):
        raise _invalid(f"it has an @ in the wrong place. {_ESCAPE}")
    start, mark, query = rest.rpartition("?")
    if mark and "@" not in query:
        kept = "&".join(pair for pair in query.split("&") if not _POOLER_HINT.fullmatch(pair))
        rest = f"{start}?{kept}" if kept else start
    # SQLAlchemy's URLs for asyncpg spell sslmode as ssl.
    return "postgresql://" + re.sub(r"([?&])ssl=(?!true)(?=[^@]*$)", r"\1sslmode=", rest)


def _read(text: str) -> dict[str, str]:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    try:
        return {name: str(value) for name, value in conninfo_to_dict(text).items() if value}
    except (psycopg.Error, UnicodeError) as error:
        complaint = str(error)
    # libpq's complaints quote the string, so the error is raised with no link to them.
    unknown = re.search(r'invalid (?:URI query parameter:|connection option) "(\w+)"', complaint)
    if "extra key/value separator" in complaint:
        raise _invalid("a parameter's value has an = in it. In a URL, write that as %3D.")
    if unknown is None:
        raise _invalid(f"write it as {_EXAMPLE}. {_ESCAPE}")
    known = [option.keyword.decode() for option in psycopg.pq.Conninfo.parse(b"")]
    hint = suggestion(unknown[1], known) or " Remove it."
    if "password" in text.lower() or "@" in text.partition("?")[2]:  # the name may be a piece of it
        raise _invalid(f"it has a parameter that libpq does not know.{hint}")
    raise _invalid(f'libpq has no parameter "{unknown[1]}".{hint}')


def _check(parameters: dict[str, str]) -> None:
    hosts, addresses, ports = (
        parameters.get(name, "").split(",") for name in ("host", "hostaddr", "port")
    )
    if not all(_HOST.fullmatch(host) for host in hosts + addresses):
        raise _invalid(f"its host is not a name, an address or a socket's folder. {_ESCAPE}")
    if not all(_PORT.fullmatch(port) and 0 < int(port or 1) < 65536 for port in ports):
        raise _invalid(f"its port must be a number from 1 to 65535. {_ESCAPE}")
    if len(ports) not in (1, max(len(hosts), len(addresses))):
        raise _invalid("give one port, or one for each host.")
    if "host" in parameters and "hostaddr" in parameters and len(hosts) != len(addresses):
        raise _invalid("give one hostaddr for each host.")
    if not re.fullmatch(r"-?[0-9]{1,6}", parameters.get("connect_timeout", "0")):
        raise _invalid("connect_timeout must be a whole number of seconds.")
    for name, value in parameters.items():
        if "password" not in name and re.search(r"password\s*=|://", value, re.IGNORECASE):
            raise _invalid(f"the value of {name} is missing, or runs into the next parameter.")


def _invalid(reason: str) -> ConfigurationError:
    return ConfigurationError(f"The connection string is not valid: {reason}")
