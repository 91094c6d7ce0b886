"""The rendezvous backend of `torchrun --rdzv-backend nsd`."""

from collections.abc import Callable
from typing import Any


def plugin() -> Callable[[Any], Any]:
    """Return the maker of handlers. torch calls this while it is itself being imported."""

    def create(params: Any) -> Any:
        from .handler import Handler

        return Handler(params)

    return create
