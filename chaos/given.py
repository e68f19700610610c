"""An existing server in place of the rig's own. It is never stopped or reconfigured."""

from chaos.cluster import Server
from pgsched._db.dsn import Dsn
from tools.given_server import has_citus

# Each stops the server, or changes it for all its users.
NEED_A_PRIVATE_SERVER = ("restart", "crash", "read-only", "down-at-start", "failover")


class GivenServer(Server):
    def __init__(self, url: str) -> None:
        parameters = Dsn.parse(url).parameters
        self._url, self.host = url, parameters["host"]
        self.ports = [int(parameters.get("port", 5432))]
        self.has_citus = has_citus(url)

    @property
    def url(self) -> str:
        return self._url
