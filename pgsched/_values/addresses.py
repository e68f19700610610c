"""Reading a web address. It may be a secret, so no error quotes it."""

from urllib.parse import urlsplit

from pgsched._values.errors import DeclarationError


def read_http_url(value: object, field: str) -> str:
    text = value.strip() if isinstance(value, str) else ""
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not (is_whole and text.isascii() and text.isprintable() and " " not in text):
        raise DeclarationError(
            f"{field} takes a whole address, such as https://example.com/path, in ASCII and with "
            "no spaces or quotes around it. What was given is not shown, as it may be a secret.",
            field=field,
        )
    return text


def read_link_base(value: object, field: str) -> str:
    """An address to which paths are added, and which is then stored and sent to others."""
    text = read_http_url(value, field)
    if not set(text).isdisjoint("@?#"):
        raise DeclarationError(
            f"{field} goes into every alert, so it may hold no password, token or query. "
            "Give only the host and the path, such as https://example.com/scheduler.",
            field=field,
        )
    return text
