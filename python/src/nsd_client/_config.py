"""Which cluster is meant: arguments, then variables, then a configuration, as on the command line."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ._settings import StrPath, read_text, split_addrs

_PATHS = ("token_file", "tls_ca", "state_dir")
_FIELDS = ("addr", "token_file", "tls_ca", "namespace", "timeout", "state_dir")


@dataclass(frozen=True)
class Settings:
    addr: Sequence[str] | None = None
    token_file: StrPath | None = None
    tls_ca: StrPath | None = None
    namespace: str | None = None
    state_dir: StrPath | None = None

    def over(self, under: "Settings") -> "Settings":
        """Fill in what is lacking. Addresses override a state folder too."""
        where = self if self.addr is not None or self.state_dir else under
        return Settings(
            where.addr,
            self.token_file or under.token_file,
            self.tls_ca or under.tls_ca,
            self.namespace or under.namespace,
            where.state_dir,
        )

    def is_elsewhere(self, file: "Settings") -> bool:
        """Whether it names a server that a configuration does not."""
        scheme = "https://" if file.tls_ca else "http://"
        own = {addr.removeprefix(scheme) for addr in file.addr or ()}
        return bool(self.state_dir) or any(
            addr.strip().removeprefix(scheme) not in own for addr in self.addr or ()
        )


def resolve(given: Settings, config: StrPath | None) -> Settings:
    if given.state_dir and (given.addr is not None or given.token_file or given.tls_ca):
        raise ValueError("state_dir stands in for addr, the token and tls_ca; give it or them")
    addr, *others = (
        os.getenv(f"NSD_{name}") or None
        for name in ("ADDR", "TOKEN_FILE", "TLS_CA", "NAMESPACE", "STATE_DIR")
    )
    if addr == os.getenv("NSD_DEFAULT_ADDR"):  # a launcher has set it, and no user has said to trust it
        addr = None
    settings = given.over(Settings(split_addrs(addr) if addr else None, *others))
    named = config or os.getenv("NSD_CONFIG")
    default = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "nsd")
    file = read(named or default) if named or os.path.exists(default / "config.json") else Settings()
    if not settings.is_elsewhere(file):
        settings = settings.over(file)
    elif named and not settings.state_dir:
        settings = settings.over(replace(file, token_file=None))
    return (
        Settings(namespace=settings.namespace, state_dir=settings.state_dir)
        if settings.state_dir
        else settings
    )


def read(folder: StrPath) -> Settings:
    """Return a configuration's settings, with absolute paths. Its timeout is the command line's."""
    path = Path(os.path.abspath(folder), "config.json")
    try:
        fields = json.loads(read_text(path), object_pairs_hook=_unique)
    except ValueError as e:
        raise ValueError(f"{path} is not a JSON object: {e}") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{path} is not a JSON object")
    text = {}
    for name, value in sorted(fields.items()):
        if name not in _FIELDS:
            raise ValueError(f'{path}: a client has no setting "{name}"; it has {", ".join(_FIELDS)}')
        if name == "addr" and isinstance(value, list) and all(isinstance(addr, str) for addr in value):
            value = ",".join(value)
        if not isinstance(value, str | None):
            raise ValueError(f"{path}: {name} is {json.dumps(value)}; give a string")
        if value:
            text[name] = os.path.normpath(path.parent / value) if name in _PATHS else value
    if "addr" in text and "state_dir" in text:
        raise ValueError(f"{path} has both addr and state_dir; give one of them")
    addr = split_addrs(text["addr"]) if "addr" in text else None
    return Settings(
        addr, text.get("token_file"), text.get("tls_ca"), text.get("namespace"), text.get("state_dir")
    )


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("it has a duplicate name")
    return fields
