"""Python calls as the tasks of a job."""

from .dispatch import CallFailed
from .executor import Executor

__all__ = ["CallFailed", "Executor"]
