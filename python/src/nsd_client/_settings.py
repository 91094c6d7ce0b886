"""Reading the addresses, the token and the CA."""

import os
import ssl
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

StrPath = str | os.PathLike[str]


def parse_addrs(addrs: str | Sequence[str]) -> tuple[list[str], bool]:
    """Return each address as HOST:PORT, and whether any asks for TLS."""
    parsed, secure = [], False
    for addr in map(str.strip, addrs.split(",") if isinstance(addrs, str) else addrs):
        try:
            url = urlsplit(addr if "://" in addr else "//" + addr)
            valid = url.hostname and url.port and url.scheme in ("", "http", "https")
        except ValueError:
            valid = False
        if not valid or url.path.strip("/") or url.query or "@" in addr or " " in addr:
            raise ValueError(f"the address {addr!r} is not HOST:PORT")
        parsed.append(url.netloc)
        secure |= url.scheme == "https"
    if not parsed:
        raise ValueError("there is no address; give one or more as HOST:PORT")
    return parsed, secure


def read_token(path: StrPath) -> str:
    lines = Path(path).read_text(encoding="utf-8-sig").strip().splitlines()
    if len(lines) != 1:
        raise ValueError(f"{path} has {len(lines)} lines; a token file holds one, the token")
    return lines[0]


def trust(ca: StrPath | None) -> ssl.SSLContext:
    """Trust the certificates in the file `ca`, or else those of the system."""
    if not ca:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=Path(ca).read_text(encoding="ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise ValueError(f"{ca} holds no PEM certificate") from None
    return context
