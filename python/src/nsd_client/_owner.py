"""Who owns the other end of a connection on loopback. Only Linux tells."""

import errno
import ipaddress
import os
import socket
import struct
import sys
import time

from .errors import Forbidden

# See sock_diag(7).
_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ERROR = 4, 20, 1, 2
_ESTABLISHED, _SYN_RECV, _LISTEN = 1, 3, 10


def check_server(sock: socket.socket, limit: float) -> None:
    """Raise Forbidden if a server on loopback is neither this user's nor root's."""
    host, port = sock.getpeername()[:2]
    if sys.platform != "linux" or not ipaddress.ip_address(host).is_loopback:
        return
    if (uid := _owner(sock, limit)) not in (0, os.geteuid()):
        raise Forbidden(
            f"another user ({uid}) listens at {host}:{port}; start a server of your own on another port, "
            "or, if you trust that one, name it in NSD_ADDR"
        )


def _owner(sock: socket.socket, limit: float) -> int:
    """Wait until the server accepts the connection. Until then it has no inode, and is listed as root's."""
    end, pause = time.monotonic() + limit, 0.0001
    while True:
        state, uid, inode = _look_up(sock)
        if inode and state != _LISTEN:
            return uid
        if state not in (_ESTABLISHED, _SYN_RECV, _LISTEN):
            raise OSError(errno.ECONNRESET, "the connection was closed")
        if time.monotonic() > end:
            raise TimeoutError("timed out")
        time.sleep(pause := min(2 * pause, 0.02))


def _look_up(sock: socket.socket) -> tuple[int, int, int]:
    """Return the state, the user and the inode of the other end."""
    ends = sock.getpeername(), sock.getsockname()
    ips = (socket.inet_pton(sock.family, end[0]) for end in ends)
    request = (
        struct.pack("=BB6x", sock.family, socket.IPPROTO_TCP)
        + struct.pack("!HH16s16s", *(end[1] for end in ends), *ips)
        + struct.pack("=Iq", 0, -1)  # any interface, any cookie
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("=IHH8x", 16 + len(request), _BY_FAMILY, _REQUEST) + request)
        reply = kernel.recv(512)
    kind, code = struct.unpack_from("=4xH10xi", reply)
    if kind == _ERROR:
        raise OSError(-code, f"cannot tell who owns the server ({os.strerror(-code)}); name it in NSD_ADDR")
    state, uid, inode = struct.unpack_from("=17xB62xII", reply)
    return state, uid, inode
