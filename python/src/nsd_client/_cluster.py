"""Calls that any server may answer: discovery, failover and retries."""

import json
import logging
import math
import os
import random
import ssl
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from ._config import Settings, read
from ._fork import PerProcess
from ._server import NoReply, NotSent, Reply, Server
from ._settings import Token, parse_addrs, trust
from .errors import Error, NotFound, OutcomeUnknown, TooLarge, Unauthorized, Unavailable

log = logging.getLogger("nsd_client")

DEFAULT_ADDR = "127.0.0.1:7400"
# A server that is silent for this long is passed over. The limit doubles with each
# pass over the servers, so that a cluster that is only slow still gets to answer.
FIRST_LIMIT = 2.0
# A long wait is a series of short ones, so that it cannot stick to a server that hangs.
WAIT_SLICE = 5.0
# Servers remember an idempotency key for five minutes.
MAX_TIMEOUT = 240.0
# Launchers take this long to replace a state folder's server that has died.
_TAKEOVER = 15.0
_MAX_BODY_BYTES = 1 << 20
_TRUST_FOR = 30.0
_WARN_AFTER = 5.0
_WARN_EVERY = 60.0
_TRANSIENT = ("unavailable", "outcome_unknown", "overloaded")
# These come before the key is looked up, so they say nothing of an earlier attempt.
_AT_THE_DOOR = ("unauthorized", "forbidden", "no_space")


def segment(name: str) -> str:
    return quote(name, safe="")


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def slices(seconds: float) -> Iterator[float]:
    """Yield waits, at least one, until `seconds` have passed."""
    end = time.monotonic() + seconds
    yield min(seconds, WAIT_SLICE)
    while (left := end - time.monotonic()) > 0:
        yield min(left, WAIT_SLICE)


@dataclass
class Request:
    method: str
    path: str
    body: Mapping[str, Any] | bytes | None = None
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    wait: float = 0
    timeout: float | None = None  # in place of the client's; 0 makes one attempt
    limit: float = FIRST_LIMIT
    keyed: bool = True  # false for a heartbeat, which may act twice

    @property
    def writes(self) -> bool:
        return self.keyed and self.method != "GET"

    def target(self, wait: float, namespace: str | None) -> str:
        query = given({**self.query, "wait": f"{wait:.3f}s" if wait >= 0.001 else None})
        if namespace is not None:
            query["namespace"] = namespace
        return f"/v1{self.path}?{urlencode(query)}".removesuffix("?")

    def content(self) -> bytes | None:
        body = self.body
        if isinstance(body, Mapping):
            body = json.dumps(given(body), ensure_ascii=False).encode()
        # A server hangs up on such a body, and its refusal would be lost.
        if body and len(body) > _MAX_BODY_BYTES:
            raise TooLarge(f"the request has {len(body)} bytes; the limit is {_MAX_BODY_BYTES}")
        return body


class Cluster:
    """The servers of one cluster. It is safe for threads and forks."""

    def __init__(self, settings: Settings, token: str | None, timeout: float) -> None:
        self._namespace, self._timeout = settings.namespace or None, timeout
        self._state_dir = os.path.abspath(settings.state_dir) if settings.state_dir else None
        self.waits_for_token = False
        """Whether a refused token is tried again, like a server that is down."""
        self._lock = PerProcess(threading.Lock)
        self._servers: dict[str, Server] = {}
        self._id = self._leader = ""
        self._warned_at = -math.inf
        self._doubted = True  # the state folder may name another server
        if not self._state_dir:
            self._use(settings, token)

    def _use(self, settings: Settings, token: str | None) -> None:
        addrs, secure = parse_addrs(DEFAULT_ADDR if settings.addr is None else settings.addr)
        secret = Token(token, settings.token_file)
        tls = trust(settings.tls_ca) if settings.tls_ca or secure else None
        own_user_only = settings.addr is None and not secret.headers and not tls
        self.close()
        with self._lock.get():
            self._seeds, self._token = addrs, secret
            self._new_server = partial(Server, tls=tls, own_user_only=own_user_only)
            old, self._servers = self._servers, {addr: self._new_server(addr) for addr in addrs}
            for addr in old.keys() & self._servers.keys():
                self._servers[addr].failed_at = old[addr].failed_at

    def _follow(self, failures: dict[str, Exception]) -> None:
        """Read where the state folder's server is, if the last one has failed."""
        if not self._state_dir or not self._doubted:
            return
        try:
            os.listdir(self._state_dir)  # which makes NFS forget that the file was missing
            self._use(read(self._state_dir), None)
            self._doubted = False
            failures.pop(self._state_dir, None)
        except FileNotFoundError:
            failures[self._state_dir] = NotSent(
                "no server is running on the state folder; nsd run and nsd work start one"
            )

    def json(self, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any) -> Any:
        return self.call(Request(method, path, body, query)).json()

    def lookup(self, path: str, wait: float, **query: Any) -> Reply:
        """Get what may be yet to appear."""
        for part in slices(wait):
            try:
                return self.call(Request("GET", path, query=query, wait=part))
            except NotFound as e:
                missing = e
        raise missing

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        while True:
            page = self.json("GET", path, **query)
            yield from page["items"]
            if "next" not in page:
                return
            query["cursor"] = page["next"]

    def call(self, request: Request) -> Reply:
        """Try one server after another until one gives a definite answer, or the time is up."""
        headers, content = dict(request.headers), request.content()
        if request.writes:
            headers["Idempotency-Key"] = uuid.uuid4().hex
        wait_end = time.monotonic() + request.wait
        failures: dict[str, Exception] = {}
        uncertain = False
        for server, limit in self._attempts(request, failures):
            try:
                self._handshake(server, limit)
                if self._id:  # the handshake may be old, and another cluster may have taken the address
                    headers["Nsd-Cluster"] = self._id
                wait = max(wait_end - time.monotonic(), 0)
                target = request.target(wait, self._namespace)
                return self._exchange(server, request.method, target, headers, content, limit, wait)
            except (Error, NotSent, NoReply) as e:
                if isinstance(e, Error) and self._is_definite(e, uncertain):
                    raise
                uncertain |= request.writes and isinstance(e, NoReply | OutcomeUnknown)
                failures[server.addr] = e
                server.failed_at, server.trusted_until = time.monotonic(), 0
                self._doubted = True
        if uncertain:
            raise OutcomeUnknown(
                f"the write may have been applied, but no server confirmed it: {_describe(failures)}"
            )
        raise Unavailable(f"no nsd server served the call: {_describe(failures)}")

    def close(self) -> None:
        for server in self._ranked():
            server.close()

    @property
    def _headers(self) -> Mapping[str, str]:
        return self._token.headers

    def _is_definite(self, error: Error, uncertain: bool) -> bool:
        if isinstance(error, Unauthorized) and self.waits_for_token:
            return False
        return error.code not in _TRANSIENT + (_AT_THE_DOOR if uncertain else ())

    def _exchange(
        self,
        server: Server,
        method: str,
        target: str,
        headers: Mapping[str, str],
        content: bytes | None,
        limit: float,
        wait: float = 0,
    ) -> Reply:
        """Raise the server's error, unless that refuses a token whose file has a newer one."""
        while True:
            sent = self._headers
            reply = server.exchange(method, target, {**sent, **headers}, content, limit, wait)
            self._leader = reply.headers.get("Nsd-Leader", self._leader)
            if (error := reply.error()) is None:
                return reply
            if not isinstance(error, Unauthorized):
                raise error
            self._token.reload()
            if self._headers == sent:
                self._warn_of_refusal(error)
                raise error

    def _warn_of_refusal(self, error: Unauthorized) -> None:
        if self.waits_for_token and time.monotonic() - self._warned_at > _WARN_EVERY:
            self._warned_at = time.monotonic()
            log.warning("nsd: the cluster refuses the token (%s); work goes on, and calls keep trying", error)

    def _attempts(self, request: Request, failures: dict[str, Exception]) -> Iterator[tuple[Server, float]]:
        """Yield the servers to try, each with its time limit, and pause between passes."""
        timeout = self._timeout if request.timeout is None else request.timeout
        start, limit, pause, warned = time.monotonic(), request.limit, 0.05, False
        while True:
            self._follow(failures)
            tried: list[Server] = []
            while server := next((s for s in self._ranked() if s not in tried), None):
                tried.append(server)
                if self._state_dir and request.timeout is None:
                    timeout = min(self._timeout + _TAKEOVER, MAX_TIMEOUT)
                yield server, limit
                if timeout == 0 or time.monotonic() - start >= timeout + request.wait:
                    return
            untrusted = all(isinstance(e.__cause__, ssl.SSLCertVerificationError) for e in failures.values())
            if (untrusted and not self._state_dir) or (not tried and time.monotonic() - start >= timeout):
                return
            if not warned and time.monotonic() - start > _WARN_AFTER + request.wait:
                log.warning("nsd: still trying to reach the cluster: %s", _describe(failures))
                warned = True
            time.sleep(random.uniform(pause / 2, pause))
            limit, pause = min(2 * limit, 4 * request.limit), min(2 * pause, request.limit / 2)

    def _ranked(self) -> list[Server]:
        """Put the leader first, unless it has failed lately, and the latest to fail last."""
        lately = time.monotonic() - _TRUST_FOR
        with self._lock.get():
            return sorted(
                self._servers.values(), key=lambda s: (max(s.failed_at, lately), s.addr != self._leader)
            )

    def _handshake(self, server: Server, limit: float) -> None:
        """Learn the cluster from the server's status, so that no write goes to another cluster."""
        if time.monotonic() < server.trusted_until:
            return
        try:
            if self._headers and not self._id:
                server.check_plain(limit)
            status = self._exchange(server, "GET", "/v1/status", {}, None, limit).json()
            cluster_id, addrs = status["cluster_id"], {s["id"]: s["http"] for s in status["servers"]}
        except NoReply as e:
            raise NotSent(str(e)) from e
        except (ValueError, LookupError, TypeError) as e:
            raise NotSent("the reply is not nsd's; check the address") from e
        if not cluster_id:  # it is yet to join one, and has nothing to teach
            return
        with self._lock.get():
            self._id = self._id or cluster_id
            if cluster_id != self._id:
                raise NotSent(f"it belongs to cluster {cluster_id}, and this client began with {self._id}")
            known = [*self._seeds, *filter(None, addrs.values())]
            if status["leader"] in addrs and all(addrs.values()):
                self._leader, server.trusted_until = addrs[status["leader"]], time.monotonic() + _TRUST_FOR
            else:  # its list may be old or partial
                known += self._servers
            self._servers = {addr: self._servers.get(addr) or self._new_server(addr) for addr in known}


def _describe(failures: Mapping[str, Exception]) -> str:
    return "; ".join(f"{addr}: {failure}" for addr, failure in failures.items())
