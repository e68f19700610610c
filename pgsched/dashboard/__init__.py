"""The web dashboard, as an ASGI application. It needs the extra ``pgsched[dashboard]``."""

from pgsched.dashboard._site import create_app

__all__ = ["create_app"]
