"""HTTP exchanges with one server."""

import contextlib
import http.client
import json
import re
import ssl
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._fork import PerProcess
from ._owner import check_server
from .errors import Conflict, Error

_MAX_IDLE = 16
_LOOPBACK = re.compile(r"(localhost|127[\d.]+|\[::1\]):")
_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
# The refusal of a route, operation or field. This client sends none that its own release lacks.
_UNKNOWN_TO_SERVER = re.compile(r'(there is no route|unknown (op|field|query parameter)) ".*"; ')


class NotSent(Exception):
    """The server cannot have seen the request."""


class NoReply(Exception):
    """The server may have seen the request."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def error(self) -> Error | None:
        if self.status == 200:
            return None
        try:
            return to_error(self.json()["error"])
        except (ValueError, LookupError, TypeError):
            raise NoReply(f"the reply is not nsd's (HTTP {self.status}, {self.body[:80]!r})") from None


def to_error(fields: Mapping[str, str]) -> Error:
    if _UNKNOWN_TO_SERVER.match(fields["message"]):
        return Conflict(
            "the cluster is too old for this request; replace its servers with this release, "
            f"and run `nsd cluster upgrade`. A server said: {fields['message']}"
        )
    error = _BY_CODE.get(fields["code"], Error)(fields["message"])
    error.code = fields["code"]
    return error


class Server:
    """An address, with its idle connections. It is safe for threads and forks."""

    def __init__(self, addr: str, tls: ssl.SSLContext | None, own_user_only: bool) -> None:
        self.addr = addr
        self.trusted_until = 0.0  # when to ask for its status again
        self.failed_at = -float("inf")
        self._tls, self._own_user_only = tls, own_user_only
        self._idle: PerProcess[deque[http.client.HTTPConnection]] = PerProcess(deque)

    def exchange(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None,
        limit: float,
        wait: float = 0,
    ) -> Reply:
        """Allow `limit` seconds for each step, and `wait` more for the reply."""
        connection = self._connection(limit)
        try:
            connection.sock.settimeout(limit + wait)
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        except BaseException as e:
            connection.close()
            if isinstance(e, OSError | http.client.HTTPException):
                self.close()  # the idle ones are likely as dead
                raise NoReply(str(e)) from e
            raise
        if response.will_close or len(idle := self._idle.get()) >= _MAX_IDLE:
            connection.close()
        else:
            idle.append(connection)
        return reply

    def check_plain(self, limit: float) -> None:
        """Ask with no token first, so that a client that lacks its CA sends none over a network."""
        if self._tls or _LOOPBACK.match(self.addr):
            return
        if self.exchange("GET", "/livez", {}, None, limit).status == 400:
            raise NotSent("it refuses plain HTTP; give its CA (tls_ca), or an https:// address")

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.get().pop().close()

    def _connection(self, limit: float) -> http.client.HTTPConnection:
        with contextlib.suppress(IndexError):
            return self._idle.get().pop()
        connection = (
            http.client.HTTPSConnection(self.addr, timeout=limit, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self.addr, timeout=limit)
        )
        try:
            connection.connect()
            if self._own_user_only:
                check_server(connection.sock, limit)
        except BaseException as e:
            connection.close()
            if isinstance(e, OSError):
                raise NotSent(str(e)) from e
            raise
        return connection
