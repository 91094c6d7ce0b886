"""Reading the addresses, the token and the CA, as the command line does."""

import codecs
import contextlib
import os
import re
import ssl
from collections.abc import Sequence
from urllib.parse import urlsplit

StrPath = str | os.PathLike[str]

_MAX_FILE_BYTES = 4 << 20
_MAX_TOKEN_BYTES = 4096
_DEFAULT_PORTS = {"": None, "http": 80, "https": 443}


def split_addrs(text: str) -> list[str]:
    """Split a list with commas, which may end in one."""
    return [addr.strip() for addr in text.strip().removesuffix(",").split(",")]


def parse_addrs(addrs: str | Sequence[str]) -> tuple[list[str], bool]:
    """Return each address as HOST:PORT, and whether any asks for TLS."""
    if isinstance(addrs, str):
        addrs = split_addrs(addrs)
    if not (parsed := [_parse_addr(addr.strip()) for addr in addrs]):
        raise ValueError("there is no address; give one or more as HOST:PORT")
    return [addr for _, addr in parsed], any(scheme == "https" for scheme, _ in parsed)


def _parse_addr(addr: str) -> tuple[str, str]:
    with contextlib.suppress(ValueError, KeyError):
        url = urlsplit(addr if "://" in addr else "//" + addr)
        default_port = _DEFAULT_PORTS[url.scheme]
        port = default_port if url.port is None else url.port
        host = re.sub(r":\d*$", "", url.netloc) or "localhost"
        if url.netloc and port is not None and not (url.path.strip("/") or url.query or {*addr} & {"@", " "}):
            return url.scheme, f"{host}:{port}"
    raise ValueError(f"the address {addr!r} is neither HOST:PORT nor an http:// or https:// URL with no path")


def read_text(path: StrPath) -> str:
    """Bytes that are not UTF-8 come out as surrogates, so that a token keeps them."""
    with open(path, "rb") as file:
        if len(data := file.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if utf16 else "utf-8-sig", "surrogateescape")


def read_token(path: StrPath) -> str:
    lines = re.findall(r"[^\r\n]+", read_text(path).strip())
    if len(lines) != 1:
        raise ValueError(f"{path} has {len(lines)} lines; a token file holds one, the token")
    if len(lines[0].encode(errors="surrogateescape")) > _MAX_TOKEN_BYTES:
        raise ValueError(f"the token in {path} is longer than the limit of {_MAX_TOKEN_BYTES} bytes")
    return str(lines[0])


class Token:
    """The secret that is sent, and the file that may hold a newer one."""

    def __init__(self, secret: str | None, file: StrPath | None) -> None:
        self._file = None
        if secret is None and file:
            secret = read_token(file)
            if os.path.isfile(file):  # a second read of a pipe could block for ever
                self._file = os.path.abspath(file)
        self.headers = {"Authorization": authorization(secret)} if secret else {}

    def reload(self) -> None:
        """After an error the secret stays as it was, since the file may be half written."""
        if self._file:
            with contextlib.suppress(OSError, ValueError):
                self.headers = {"Authorization": authorization(read_token(self._file))}


def authorization(token: str) -> str:
    """Return the header's value, spelled so that http.client's Latin-1 sends the token as UTF-8."""
    if re.search(r"[\x00-\x1f\x7f-\x9f]|^\ufeff", token):
        raise ValueError("the token has a line break, another control character or a byte-order mark")
    return "Bearer " + token.encode(errors="surrogateescape").decode("latin-1")


def trust(ca: StrPath | None) -> ssl.SSLContext:
    """Trust the certificates in the file `ca`, or else those of the system."""
    if not ca:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    lines = read_text(ca).encode("ascii", "ignore").decode().splitlines()
    for block in re.split("(?m)^(?=-----BEGIN)", "\n".join(filter(None, map(str.strip, lines)))):
        with contextlib.suppress(ssl.SSLError, ValueError):  # one bad block does not spoil the rest
            context.load_verify_locations(cadata=block)
    if not context.cert_store_stats()["x509"]:
        raise ValueError(f"{ca} holds no PEM certificate")
    return context
