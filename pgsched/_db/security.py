"""libpq's security parameters, for connections that asyncpg makes."""

import logging
import os
import ssl
import time
from typing import Any

from pgsched._db.dsn import Dsn
from pgsched._db.parameters import Parameters, hosts_to_try, is_socket
from pgsched._platform.portable import libpq_file

_WARN_EVERY = 3600.0
_warned_at: dict[Dsn, float] = {}

logger = logging.getLogger("pgsched")


def requires_tls(host: Parameters) -> bool:
    """Channel binding is impossible without TLS, so requiring one requires the other."""
    asked = host.get("sslmode") in ("require", "verify-ca", "verify-full")
    return not is_socket(host) and (asked or host.get("channel_binding") == "require")


def tls_context(host: Parameters) -> ssl.SSLContext:
    """For a host that requires TLS. It accepts the servers that libpq accepts."""
    checks_name = host.get("sslmode") == "verify-full"
    if checks_name and "host" not in host:
        raise ValueError("sslmode=verify-full needs a host name beside hostaddr")
    name = host.get("host") if checks_name or host.get("sslsni") != "0" else None

    # Defined here, because gevent may replace ssl.SSLContext after this module is imported.
    class Context(ssl.SSLContext):
        """Checks the certificate against host, even where the connection goes to hostaddr."""

        def wrap_bio(self, incoming: Any, outgoing: Any, *_: Any, **__: Any) -> ssl.SSLObject:
            return super().wrap_bio(incoming, outgoing, server_hostname=name)

    context = Context(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = checks_name
    context.set_alpn_protocols(["postgresql"])
    context.minimum_version = _tls_version(host.get("ssl_min_protocol_version", "TLSv1.2"))
    if newest := host.get("ssl_max_protocol_version"):
        context.maximum_version = _tls_version(newest)
    _trust_authorities(context, host)
    certificate = _file(host, "sslcert", "postgresql.crt")
    if os.path.exists(certificate) and host.get("sslcertmode") != "disable":
        key = _file(host, "sslkey", "postgresql.key")
        context.load_cert_chain(certificate, key, lambda: host.get("sslpassword", ""))
    return context


def only_libpq_enforces(host: Parameters) -> list[str]:
    """The host's security parameters that asyncpg has no way to enforce."""
    certificate_mode = host.get("sslcertmode", "allow")
    asked = {
        "channel_binding": host.get("channel_binding") == "require",
        "gssencmode": host.get("gssencmode") == "require",
        "require_auth": "require_auth" in host,
        "requirepeer": "requirepeer" in host and is_socket(host),
        "sslcertmode": certificate_mode == "require"
        or (certificate_mode == "disable" and not requires_tls(host)),
    }
    return [f"{name}={host[name]}" for name, is_asked in asked.items() if is_asked]


def security_warnings(dsn: Dsn) -> list[str]:
    """What the owner of this connection string should know. For most strings, nothing."""
    options = {option for host in hosts_to_try(dsn) for option in only_libpq_enforces(host)}
    return [
        f"The asyncpg driver cannot enforce {option}. Before each of its connections, pgsched "
        "checks with libpq that the server passes, but an attacker on the network could tell the "
        "two connections apart. Use sslmode=verify-full instead, which both drivers enforce."
        for option in sorted(options)
    ]


def log_security_warnings(dsn: Dsn) -> None:
    """At most once an hour."""
    if time.monotonic() - _warned_at.get(dsn, float("-inf")) >= _WARN_EVERY:
        _warned_at[dsn] = time.monotonic()
        for warning in security_warnings(dsn):
            logger.warning("%s", warning)


def _trust_authorities(context: ssl.SSLContext, host: Parameters) -> None:
    authorities = _file(host, "sslrootcert", "root.crt")
    if authorities == "system":
        context.set_default_verify_paths()
    elif os.path.exists(authorities):
        context.load_verify_locations(authorities)
    elif host.get("sslmode", "").startswith("verify-"):
        raise ValueError(f'root certificate file "{authorities}" does not exist')
    else:
        context.verify_mode = ssl.CERT_NONE
        return
    folder = host.get("sslcrldir")
    revoked = host.get("sslcrl") if folder else _file(host, "sslcrl", "root.crl")
    revoked = revoked if revoked and os.path.exists(revoked) else None
    if revoked or folder:
        context.load_verify_locations(revoked, folder)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN


def _file(host: Parameters, parameter: str, default_name: str) -> str:
    return host.get(parameter) or libpq_file(f".postgresql/{default_name}", default_name)


def _tls_version(name: str) -> ssl.TLSVersion:
    for version in ssl.TLSVersion:
        if version.name.lower() == name.lower().replace(".", "_"):
            return version
    raise ValueError(f'"{name}" is not a version of TLS, such as TLSv1.2')
