"""Where an executor's calls go: the cluster, the job, the folder, and any workers that it starts."""

import argparse
import contextlib
import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from .._client import Client
from .._config import Settings, resolve
from .._job import Job
from .._settings import StrPath, split_addrs
from ..errors import Conflict, Error, NotFound, Unavailable

PATH_VARIABLE = "NSD_PYTHON_PATH"
"""Gives the workers that an executor starts its sys.path."""

_CONNECTION_FLAGS = ("addr", "state-dir", "config", "token-file", "namespace", "tls-ca")
# Calls to the cluster are repeated until it answers. In between, the executor looks after its workers.
_TIMEOUT = 6


def need_cloudpickle() -> None:
    if not importlib.util.find_spec("cloudpickle"):
        raise ModuleNotFoundError(f"{sys.executable} lacks cloudpickle; pip install 'nsd-client[executor]'")


def open_job(client: Client, name: str) -> Job:
    try:
        return client.create_job(name)
    except Conflict:  # it exists, with another ttl
        return client.get_job(name)


def _make_folder(parent: StrPath | None) -> str:
    return os.path.abspath(tempfile.mkdtemp(prefix="nsd-executor-", dir=parent))


class Workers:
    """Workers that somebody else starts and stops."""

    owns_job = False

    def __init__(self, name: str, client: Client | None, folder: StrPath | None) -> None:
        self._client, self._owns_client = client or Client(timeout=_TIMEOUT), client is None
        self.job = open_job(self._client, name)
        self.folder = _make_folder(folder or ".")

    def check(self) -> None:
        """Raise if no call can run any more."""

    def close(self) -> None:
        if self._owns_client:
            self._client.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class LaunchedWorkers:
    """An `nsd work` of the executor's own. Without a name the job is its own too."""

    def __init__(self, name: str | None, launch: Sequence[str], folder: StrPath | None) -> None:
        if not (nsd := shutil.which("nsd")):
            raise FileNotFoundError("Executor starts nsd work, and there is no nsd on the PATH")
        connection = _connection_of(launch)
        private = name is None and not _is_configured(connection)
        self.owns_job, name = name is None, name or f"executor-{secrets.token_hex(6)}"
        self.folder = _make_folder(folder or ("." if "--slurm" in launch or not self.owns_job else None))
        if private:
            connection["state_dir"] = os.path.join(self.folder, "state")
            launch = [*launch, "--state-dir", connection["state_dir"]]
        flags = [f"--{flag.replace('_', '-')}={value}" for flag, value in connection.items()]
        work = [nsd, "work", f"--job={name}", "--persistent", *launch]
        orders = {
            "parent": os.getpid(),
            "work": [*work, "--", sys.executable, "-m", "nsd_client.worker"],
            "clean_up": [nsd, "job", "delete", "--force", name, *flags]
            if self.owns_job and not private
            else [],
            "folder": self.folder,
        }
        self._guardian = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-S",
                os.path.join(os.path.dirname(__file__), "guardian.py"),
                json.dumps(orders),
            ],
            stdin=subprocess.DEVNULL,
            env={**os.environ, PATH_VARIABLE: json.dumps([os.path.abspath(path) for path in sys.path])},
            start_new_session=True,  # what a Ctrl-C means is for this program to say
        )
        try:
            self._client = Client(**connection, token=None, timeout=_TIMEOUT)
            self.job = self._await_job(name, connection.get("state_dir"))
        except BaseException:
            self._guardian.terminate()
            self._guardian.wait()
            shutil.rmtree(self.folder, ignore_errors=True)  # it may have been stopped before it could
            raise

    def _await_job(self, name: str, state_dir: str | None) -> Job:
        """The worker creates it, with any --ttl of its own."""
        while True:
            self.check()
            if not state_dir or (os.path.isdir(state_dir) and "config.json" in os.listdir(state_dir)):
                with contextlib.suppress(NotFound, Unavailable):
                    return self._client.get_job(name)
            time.sleep(0.01)

    def check(self) -> None:
        if (code := self._guardian.poll()) is not None:
            raise BrokenExecutor(f"nsd work has ended, with exit code {code}; see its standard error")

    def close(self) -> None:
        drained = False
        if self.owns_job and self._guardian.poll() is None:
            with contextlib.suppress(Error):  # unlike a signal, this ends idle workers without a word
                queue = self.job._cluster.json("POST", self.job._path + "/queue/drain")
                drained = not queue["running"]
        self._client.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a node may still be starting
            self._guardian.wait(_TIMEOUT if drained else 0)
        self._guardian.terminate()
        self._guardian.wait()


def _connection_of(launch: Sequence[str]) -> dict[str, str]:
    """Return the arguments of `Client` that the flags of `nsd work` give."""
    if isinstance(launch, str) or not all(isinstance(arg, str) for arg in launch):
        raise TypeError(f'launch is {launch!r}; give a list of strings, such as ["--slots", "4"]')
    if own := {"--", "--job", "--until-empty"} & {arg.partition("=")[0] for arg in launch}:
        raise ValueError(f"launch has {min(own)}; Executor gives the job, the command and their end itself")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in _CONNECTION_FLAGS:
        parser.add_argument("--" + flag, nargs="?")
    return {name: value for name, value in vars(parser.parse_known_args(launch)[0]).items() if value}


def _is_configured(connection: dict[str, str]) -> bool:
    get = connection.get
    addr = split_addrs(connection["addr"]) if "addr" in connection else None
    found = resolve(Settings(addr, get("token_file"), get("tls_ca"), None, get("state_dir")), get("config"))
    return bool(found.addr or found.state_dir or found.token_file or found.tls_ca)
