"""How a node is named and reached."""

import ipaddress
import os
import socket
import uuid

from torch.distributed.elastic.rendezvous import RendezvousConnectionError

from .._member import Placement


def new_id() -> str:
    """Containers may share both the host name and the pid."""
    return f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:6]}"


def ip(addr: str | None) -> str | None:
    """Return `addr` unless it is a host name."""
    try:
        return str(ipaddress.ip_address(addr or ""))
    except ValueError:
        return None


def check_reach(place: Placement, master: str) -> None:
    if ip(master) and ipaddress.ip_address(master).is_loopback and place.root_host != socket.gethostname():
        raise RendezvousConnectionError(
            f"nsd: node 0, on {place.root_host}, has the loopback address {master}; pass --local-addr there"
        )
