"""What pgsched does differently in a database that has the Citus extension."""

from pgsched._db.statements import Script, Statement, call, sql
from pgsched._values.errors import SchemaError

# A migration turns these off. Each would take pgsched's own objects to the data nodes.
SPREADING_SETTINGS = (
    "citus.enable_ddl_propagation",
    "citus.enable_schema_based_sharding",
    "citus.use_citus_managed_tables",
)


def keep_schema_local() -> str:
    """SQL for the start of a migration."""
    names = Statement(", ".join(f"'{name}'" for name in SPREADING_SETTINGS))
    return sql("citus/keep_schema_local").around(names=names).text


def is_installed() -> Script[bool]:
    return bool((yield sql("citus/is_installed")())[0]["found"])


def prepare() -> Script[None]:
    yield call("_prepare_for_citus")


def check_prepared() -> Script[None]:
    if (yield call("_citus_needs_preparing"))[0]["answer"]:
        raise SchemaError(
            "This database has gained Citus data nodes since pgsched was migrated, so "
            "complete(on=) would not be atomic with writes to them. Run: pgsched migrate"
        )


def read_apart(rows: Statement, *, limited: bool) -> Statement:
    """The same rows of a directory, in a form that may be joined to pgsched's own tables.

    ``rows`` may have one parameter, a list of text. If ``limited``, the result also takes $most.
    """
    (wanted,) = [f"${name}" for name in rows.names] or ["null"]
    text = f"select * from ({rows.numbered}) source limit $2" if limited else rows.numbered
    literal = "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
    return Statement(sql("citus/read_apart").text, literal).around(
        wanted=Statement(wanted), most=Statement("$most" if limited else "null")
    )
