"""The page for each kind of error."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pgsched._db.failures import is_outage
from pgsched._values.errors import DeclarationError, InvalidRequestError, UnknownJobError
from pgsched.dashboard._rendering import problem


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(request, error.status_code, error.detail, headers=error.headers)
    if isinstance(error, UnknownJobError):
        return problem(request, 404, str(error))
    if isinstance(error, InvalidRequestError | DeclarationError):
        return problem(request, 400, str(error))
    title = "The database cannot be reached" if is_outage(error) else "The database cannot be used"
    return problem(request, 503, str(error), title)
