"""A client for nsd, the replicated name service and job coordinator."""

from . import errors
from ._client import Client
from ._executor import CallFailed, Executor
from ._job import Job
from ._lock import Lease, Lock
from ._member import Member, Placement, Pulse
from ._meta import Change, Entry, Meta

__all__ = [
    "CallFailed",
    "Change",
    "Client",
    "Entry",
    "Executor",
    "Job",
    "Lease",
    "Lock",
    "Member",
    "Meta",
    "Placement",
    "Pulse",
    "errors",
]
