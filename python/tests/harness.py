"""Real nsd servers and launchers on loopback, for the tests and the benchmark."""

import contextlib
import http.client
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections import defaultdict
from pathlib import Path

REPO = Path(__file__).parents[2]
TRAIN = Path(__file__).with_name("train.py")


def nsd_binary(folder):
    if path := os.getenv("NSD_BINARY"):
        return str(Path(path).resolve())
    subprocess.run(["go", "build", "-o", folder / "nsd", "./cmd/nsd"], cwd=REPO, check=True)
    return str(folder / "nsd")


def until(condition, what, timeout=180):
    """Return the first true value of `condition`."""
    end = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"still waiting for {what} after {timeout} s")
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def forked(work):
    """Run `work` in a forked child during the block, and fail unless it then returns."""
    if (pid := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    try:
        yield
    finally:
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code == 0, "the child hung" if code == -signal.SIGALRM else "the child failed"


def free_addrs(count):
    """Pick ports below the ephemeral range, so that no connection takes one before its server does."""
    addrs = []
    for port in random.sample(range(15000, 32000), 1000):
        with socket.socket() as s, contextlib.suppress(OSError):
            s.bind(("127.0.0.1", port))
            addrs.append(f"127.0.0.1:{port}")
        if len(addrs) == count:
            return addrs
    raise OSError("no free ports")


class Process:
    def __init__(self, args, log, env=None):
        self.log = log
        with log.open("ab") as out:
            self.popen = subprocess.Popen(args, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=env)

    def output(self):
        return self.log.read_text(errors="replace")

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(180)

    def kill(self):
        """Kill it and its descendants, as the loss of their machine would."""
        if self.popen.poll() is not None:
            return
        self.signal(signal.SIGSTOP)  # so that it starts no more
        children = defaultdict(list)
        for line in subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines():
            pid, parent = map(int, line.split())
            children[parent].append(pid)
        doomed = [self.popen.pid]
        for pid in doomed:
            doomed += children[pid]
        for pid in reversed(doomed):  # a guardian must not see its launcher go
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.wait()


class Cluster:
    """Servers, each a process of its own, by HTTP address."""

    def __init__(self, binary, folder, size=3, flags=(), addrs=None):
        self.binary, self.servers = binary, {}
        free = free_addrs(2 * size)
        self.addrs, rafts = addrs or free[:size], free[size:]
        self.endpoint = ",".join(self.addrs)
        peers = ",".join(f"n{i}={raft}" for i, raft in enumerate(rafts))
        for i, addr in enumerate(self.addrs):
            args = [binary, "serve", "--id", f"n{i}", "--data-dir", folder / f"n{i}", "--peers", peers]
            args += ["--http", addr, "--raft", rafts[i], *flags]
            self.servers[addr] = Process(args, folder / f"n{i}.log")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers.values():
            server.kill()

    def leader(self):
        return until(lambda: next(filter(self._leads, self.addrs), None), "a leader")

    def _leads(self, addr):
        with (
            contextlib.closing(http.client.HTTPConnection(addr, timeout=1)) as c,
            contextlib.suppress(OSError),
        ):
            c.request("GET", "/v1/status")
            status = json.load(c.getresponse())
            return status["state"] == "leader" and all(server["http"] for server in status["servers"])
        return False


@contextlib.contextmanager
def start_worker(cluster, job):
    """A worker for the calls of an Executor."""
    args = [cluster.binary, "work", "--addr", cluster.endpoint, "--job", job, "--persistent"]
    worker = Process([*args, "--", sys.executable, "-m", "nsd_client.worker"], Path("workers.log"))
    try:
        yield worker
    finally:
        worker.kill()


class Launchers:
    """The nodes of one job. `how` is "nsd run", "torchrun+nsd" or "torchrun+c10d"."""

    def __init__(
        self, how, cluster, folder, nodes, name="train", ttl=None, settle=None, restarts=3, flags=()
    ):
        self.folder, self.name, self.started = folder, name, []
        timing = {option: value for option, value in {"ttl": ttl, "settle": settle}.items() if value}
        if how == "nsd run":
            self.args = [cluster.binary, "run", "--addr", cluster.endpoint, "--job", name, "--nodes", nodes]
            self.args += [f"--{option}={value}" for option, value in timing.items()]
            self.args += [f"--max-restarts={restarts}", *flags, "--"]
            return
        backend = how.removeprefix("torchrun+")
        endpoint = cluster.endpoint if backend == "nsd" else free_addrs(1)[0]
        self.args = [sys.executable, "-m", "torch.distributed.run", "--nnodes", nodes, "--rdzv-id", name]
        self.args += ["--rdzv-backend", backend, "--rdzv-endpoint", endpoint, "--local-addr", "127.0.0.1"]
        self.args += ["--rdzv-conf", ",".join(f"{option}={value}" for option, value in timing.items())]
        self.args += [f"--max-restarts={restarts}", "--no-python"]

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for node in self.started:
            node.kill()
            if failure:
                print(f"--- {node.log.name}\n{node.output()[-4000:]}", file=sys.stderr)

    def start(self, *command):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        env = {
            **os.environ,
            "GLOO_SOCKET_IFNAME": loopback,
            "OMP_NUM_THREADS": "1",
            "TMPDIR": str(self.folder),
        }
        log = self.folder / f"{self.name}-{len(self.started)}.log"
        self.started.append(Process([*self.args, *command], log, env))
        return self.started[-1]

    def train(self):
        # The shell notes the start, which Python would do only once it has loaded.
        note = """printf '{"size": %s, "time": %s}\\n' "$WORLD_SIZE" "$(date +%s.%N)"; exec "$@" """
        return self.start("sh", "-c", note, "sh", sys.executable, TRAIN, self.folder)


def starts(node):
    """Return the world size and the time of each start of train.py on a node."""
    return [json.loads(line) for line in node.output().split("\n")[:-1] if line.startswith('{"size"')]


def steps(node):
    """Return what train.py has printed on a node, one dict for each step."""
    return [json.loads(line) for line in node.output().split("\n")[:-1] if line.startswith('{"step"')]


def training(nodes, since=0.0):
    """Return the last step of each node, if all are training together since that time."""
    last = [(steps(node) or [None])[-1] for node in nodes]
    return last if all(s and s["size"] == len(nodes) and s["time"] > since for s in last) else None
