"""The options of --rdzv-conf."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, None: 1}


@dataclass(frozen=True)
class Options:
    ttl: float
    settle: float
    join_timeout: float
    token_file: str
    namespace: str
    tls_ca: str


def parse(conf: Mapping[str, object]) -> Options:
    """Take each option from `conf`, or else from its NSD_ variable."""
    names = [field.name for field in fields(Options)]
    # torchrun adds timeout, for its static backend, whether or not the user gave it.
    if unknown := sorted(conf.keys() - {*names, "timeout"}):
        raise ValueError(f"--rdzv-conf: nsd has no option {unknown[0]!r}; it has {', '.join(names)}")

    def text(name: str, default: str = "") -> str:
        return str(conf.get(name, os.getenv(f"NSD_{name.upper()}") or default))

    def seconds(name: str, default: str) -> float:
        value = text(name, default)
        if match := re.fullmatch(r"(\d+(?:\.\d+)?)(ms|s|m|h)?", value):
            return float(match[1]) * _UNITS[match[2]]
        raise ValueError(f"{name} is {value!r}; give a time such as 10, 10s, 500ms or 2m")

    return Options(
        ttl=seconds("ttl", "10s"),
        settle=seconds("settle", "3s"),
        join_timeout=seconds("join_timeout", "10m"),
        token_file=str(conf.get("token_file", "")),  # the client reads these variables itself
        namespace=str(conf.get("namespace", "")),
        tls_ca=str(conf.get("tls_ca", "")),
    )
