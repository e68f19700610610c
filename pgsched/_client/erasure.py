"""Asking for a tenant to be erased."""

from typing import Any

from pgsched._db.statements import Script, call
from pgsched._values.attribution import attribution
from pgsched._values.errors import InvalidRequestError
from pgsched._values.text import read_id


def erase_tenant(
    tenant_id: str, *, on: Any = None, by: str | None = None, reason: str | None = None
) -> Script[int]:
    (row,) = yield call("erase_tenant", tenant_id=read_tenant(tenant_id), **attribution(by, reason))
    request: int = row["answer"]
    return request


def read_tenant(tenant_id: object) -> str:
    if tenant_id is None:
        raise InvalidRequestError("erase_tenant needs a tenant id, and was given None.")
    return read_id(tenant_id, "tenant_id")
