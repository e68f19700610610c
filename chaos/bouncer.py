"""PgBouncer in transaction mode, with no support for prepared statements."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from chaos.proxy import HOST
from chaos.waiting import RigError, require


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


class PgBouncer:
    def __init__(self, target: int, user: str, password: str, host: str = HOST) -> None:
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if program is None:
            raise RigError("PgBouncer is not installed. On Debian: apt-get install pgbouncer")
        self.port, self._host = free_port(), host
        self._program, self._target, self._login = program, target, f'"{user}" "{password}"\n'

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="pgsched-bouncer-", dir="/tmp"))
        self._folder.chmod(0o755)  # it refuses to run as root
        (self._folder / "users").write_text(self._login)
        self._configure()
        log = self._folder / "log"
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [self._program, *user, str(self._folder / "ini")], stdout=output, stderr=output
            )
        try:
            require("PgBouncer to start", lambda: "process up" in log.read_text(), 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def point_at(self, target: int) -> None:
        self._target = target
        self._configure()
        self._process.send_signal(signal.SIGHUP)

    def _configure(self) -> None:
        said = subprocess.check_output([self._program, "--version"], text=True)
        version = tuple(map(int, re.findall(r"\d+", said)[:2]))
        (self._folder / "ini").write_text(
            f"[databases]\n* = host={self._host} port={self._target}\n[pgbouncer]\n"
            f"listen_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {self._folder / 'users'}\n"
            "pool_mode = transaction\nmax_client_conn = 500\ndefault_pool_size = 30\n"
            # Each transaction gets another server connection, so that session state shows at once.
            "server_round_robin = 1\nserver_login_retry = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
            + ("max_prepared_statements = 0\n" if version >= (1, 21) else "")
        )
