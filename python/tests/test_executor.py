import concurrent.futures as cf
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from harness import Process, start_worker, until

from nsd_client import CallFailed, Executor
from nsd_client._executor import pickles

pytestmark = pytest.mark.usefixtures("user")

POOLS = {
    "process pool": "cf.ProcessPoolExecutor(2)",
    "nsd": 'Executor(launch=["--slots", "2"])',
}


def hold(name):
    """Note this process in a file, and wait until the test lets it go."""
    Path(f"{name}.new").write_text(str(os.getpid()))
    os.rename(f"{name}.new", f"{name}.pid")
    while not os.path.exists("go"):
        time.sleep(0.01)
    return name


def pid_of(name):
    until(Path(f"{name}.pid").exists, f"the start of {name}")
    return int(Path(f"{name}.pid").read_text())


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def leftovers():
    return list(Path.cwd().rglob("nsd-executor-*"))


@pytest.mark.parametrize("kind", POOLS)
def test_it_behaves_as_a_process_pool(kind):
    pool = eval(POOLS[kind])
    assert list(pool.map(pow, range(300), [2] * 301, chunksize=7)) == [n * n for n in range(300)]
    results = pool.map(int, ["1", "x", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="invalid literal") as raised:
        next(results)
    assert "Traceback" in str(raised.value.__cause__)
    assert isinstance(pool.submit(sys.exit, 3).exception(), SystemExit)
    assert "pickle" in str(pool.submit(id, threading.Lock()).exception())
    assert "pickle" in str(pool.submit(threading.Lock).exception())

    a, quick = pool.submit(hold, "a"), pool.submit(int, "ff", base=16)
    assert next(cf.as_completed([a, quick])).result() == 255
    assert cf.wait([a, quick], return_when=cf.FIRST_COMPLETED) == ({quick}, {a})
    b = pool.submit(hold, "b")
    pids = pid_of("a"), pid_of("b")
    assert (a.running(), a.cancel(), b.cancel(), quick.cancel()) == (True, False, False, False)
    with pytest.raises(cf.TimeoutError):
        a.result(0.01)

    # Either pool may have taken the first few in hand.
    waiting = [pool.submit(os.mkdir, f"ran-{n}") for n in range(600)]
    late = waiting[200], waiting[-1]
    assert [(f.running(), f.cancel(), f.cancel(), f.cancelled()) for f in late] == [
        (False, True, True, True)
    ] * 2
    with pytest.raises(cf.TimeoutError):
        next(pool.map(os.mkdir, ["mapped"], timeout=0.01))
    threading.Thread(target=lambda: until(waiting[-2].cancelled, "the cancel") and Path("go").touch()).start()
    pool.shutdown(cancel_futures=True)

    assert (a.result(0), b.result(0)) == ("a", "b")
    assert all(f.done() for f in waiting)
    assert all(f.cancelled() for f in waiting[200:])
    assert [not f.cancelled() for f in waiting] == [os.path.exists(f"ran-{n}") for n in range(600)]
    assert not os.path.exists("mapped")
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(int)
    assert all(map(is_gone, pids))
    assert leftovers() == []


def start_script(text):
    head = (
        "import concurrent.futures as cf\nfrom nsd_client import Executor\nfrom test_executor import hold\n"
    )
    Path("script.py").write_text(f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\n{head}{text}")
    return subprocess.Popen(
        [sys.executable, "script.py"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )


@pytest.mark.parametrize("kind", POOLS)
def test_ctrl_c_ends_the_calls_and_the_program(kind):
    script = start_script(
        f"if __name__ == '__main__':\n with {POOLS[kind]} as pool:\n  list(pool.map(hold, 'ab'))"
    )
    pids = pid_of("a"), pid_of("b")
    os.killpg(script.pid, signal.SIGINT)
    assert script.communicate(timeout=120)[1].endswith("KeyboardInterrupt\n")
    assert script.returncode == -signal.SIGINT
    assert all(map(is_gone, pids))
    assert leftovers() == []


def test_a_killed_program_leaves_no_worker_job_or_file(shared, client):
    before = len(list(client.jobs()))
    script = start_script(f"Executor(launch=['--addr', {shared.endpoint!r}]).submit(hold, 'a')")
    pid = pid_of("a")
    assert len(list(client.jobs())) == before + 1
    script.kill()
    script.communicate(timeout=120)
    until(lambda: is_gone(pid) and not leftovers(), "the worker and the files to go")
    assert len(list(client.jobs())) == before


def test_functions_and_classes_of_main_work_and_keep_their_globals():
    script = start_script(
        textwrap.dedent("""
        class Diverged(Exception):
            def __init__(self, step, *, loss):
                super().__init__(f"at step {step}")
                self.loss = loss
        seen = []
        def train(step):
            seen.append(step)
            if step == 2:
                raise Diverged(len(seen), loss=9.5)
        pool = Executor(launch=[])
        error = [pool.submit(train, step).exception() for step in range(3)][-1]
        assert (type(error), str(error), error.loss) == (Diverged, "at step 3", 9.5), error
        assert "in train" in str(error.__cause__)
        pool.submit(lambda: open("at-exit", "w").close())
        """)
    )
    assert (script.communicate(timeout=120)[1], script.returncode) == ("", 0)
    assert os.path.exists("at-exit")
    assert leftovers() == []


def test_a_call_that_crashes_fails_alone():
    def crash(how):
        with open(f"attempts-{how}", "a") as file:
            print(os.environ["NSD_ATTEMPT"], file=file)
        print("the last words", file=sys.stderr)
        return os.kill(os.getpid(), signal.SIGKILL) if how == "signal" else os._exit(0)

    def flaky():
        return "second" if os.environ["NSD_ATTEMPT"] != "1" else os._exit(1)

    def raises():
        os.mkdir("once")
        raise KeyError(threading.Lock())

    with Executor(launch=["--slots", "2"], max_attempts=2) as pool:
        killed, exited = pool.submit(crash, "signal"), pool.submit(crash, "exit")
        closures = [pool.submit(lambda: n) for n in range(50)]  # noqa: B023
        assert pool.submit(flaky).result() == "second"
        with pytest.raises(RuntimeError, match="a KeyError, which cannot be pickled"):
            pool.submit(raises).result()
    assert [f.result() for f in closures] == list(range(50))
    with pytest.raises(CallFailed, match=r"SIGKILL.*the last words"):
        killed.result()
    with pytest.raises(CallFailed, match="exited with 0"):
        exited.result()
    assert [len(Path(f"attempts-{how}").read_text().split()) for how in ("signal", "exit")] == [2, 2]


def test_calls_that_were_claimed_ahead_are_canceled_too():
    pool = Executor(launch=["--slots", "1"])
    for _ in range(2000):  # these make the worker claim ahead
        pool.submit(int)
    pool.submit(hold, "a")
    late = [pool.submit(int) for _ in range(200)]
    pid_of("a")
    pool.shutdown(wait=False, cancel_futures=True)
    until(lambda: all(f.cancelled() for f in late), "the calls that were handed back", timeout=60)
    Path("go").touch()
    pool.shutdown()


def test_a_forgotten_executor_finishes_its_calls_and_ends():
    pid = Executor(launch=[]).submit(os.getpid).result()
    until(lambda: is_gone(pid) and not leftovers(), "the worker and the files to go")


def test_a_killed_launcher_is_started_again(shared):
    with Executor(launch=["--addr", shared.endpoint, "--ttl", "3s"]) as pool:
        launcher = pool.submit(os.getppid).result()
        call = pool.submit(hold, "a")
        pid = pid_of("a")
        os.kill(launcher, signal.SIGKILL)
        until(lambda: is_gone(pid), "the end of the first attempt")
        Path("go").touch()
        assert call.result() == "a"


def test_workers_started_elsewhere(shared, client, monkeypatch):
    job = client.create_job("elsewhere")
    with (
        Executor("elsewhere", client=client) as pool,
        Executor("elsewhere", client=client, max_attempts=1) as other,
    ):
        array, text = np.arange(500_000.0), "x" * 300_000
        scaled = [pool.submit(np.multiply, array, n) for n in range(20)]
        long = pool.submit(lambda: text + "y")
        assert len(list(Path(pool._dispatcher.files.folder).iterdir())) == 2, "equal data shares a file"

        removed = pool.submit(int)
        until(lambda: removed.task is not None, "the task")
        subprocess.run(
            ["nsd", "queue", "cancel", "--addr", shared.endpoint, "elsewhere", str(removed.task)], check=True
        )
        assert "was removed" in str(removed.exception())

        with monkeypatch.context() as patch:
            patch.setattr(pickles, "_PYTHON", b"cpython 3.4")
            old = other.submit(int)
            until(lambda: old.task is not None, "the task")
        [foreign] = job.submit([b"lr=0.1"], max_attempts=1)
        unseen = other.submit(len, text)
        os.remove(next(Path(other._dispatcher.files.folder).iterdir()))

        with start_worker(shared, "elsewhere"):
            assert [f.result()[-1] for f in scaled] == [499_999.0 * n for n in range(20)]
            assert scaled[1].result().flags.writeable
            assert len(pool.submit(list, [array[:15_000].copy() for _ in range(60)]).result()) == 60
            assert long.result() == text + "y"
            assert "comes from cpython 3.4, and this worker runs cpython 3.1" in str(old.exception())
            assert "a folder on a shared file system" in str(unseen.exception())
            assert list(other.map(abs, [-1, -2])) == [1, 2]
            until(
                lambda: [(t["task"], t["state"]) for t in job.tasks()] == [(foreign, "dead")],
                "the rest to be freed",
            )
        assert "not a call of an nsd_client.Executor" in next(job.tasks())["message"]
        assert [list(folder.iterdir()) for folder in leftovers()] == [[], []]

        orphan = pool.submit(int)
        job.delete(force=True)
        assert isinstance(orphan.exception(), cf.BrokenExecutor)
        with pytest.raises(cf.BrokenExecutor):
            pool.submit(int)
    assert leftovers() == []


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"job": 4}, TypeError, "four processes"),
        ({"launch": "--slots 4"}, TypeError, "list of strings"),
        ({"launch": ["--slots", 4]}, TypeError, "list of strings"),
        ({"launch": ["--job=x"]}, ValueError, "launch has --job"),
        ({"launch": ["--slots", "many"]}, cf.BrokenExecutor, "nsd work has ended, with exit code 2"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Executor(**arguments)
    assert leftovers() == []


def test_the_worker_says_how_it_is_started(tmp_path):
    worker = Process([sys.executable, "-m", "nsd_client.worker"], tmp_path / "log")
    assert worker.wait() == 1
    assert "nsd work --persistent" in worker.output()
