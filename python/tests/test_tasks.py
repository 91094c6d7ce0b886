import functools
import hashlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from harness import until

from nsd_client import Client, errors


def test_a_sweep_from_submit_to_results(client):
    def square(payload):
        if payload == b"exit":
            sys.exit(3)
        return "text" if payload == b"text" else b"%d" % int(payload) ** 2

    job = client.create_job()
    assert job.submit([b"3", b"x", b"exit", b"text", b"4"], max_attempts=1) == [0, 1, 2, 3, 4]
    job.work(square, slots=2, until_empty=True)
    assert job.results() == [b"9", None, None, None, b"16"]
    bad, exited, text = job.tasks(state="dead")
    assert bad["payload"] == b"x"
    assert all(part in bad["message"] for part in ("Traceback", "in square", "ValueError"))
    assert "SystemExit: 3" in exited["message"]
    assert "give bytes" in text["message"]
    assert job.info()["alive"] == 0


@pytest.mark.parametrize(("format", "timed"), [(2, False), (3, True)])
def test_a_report_has_its_time_only_if_the_cluster_takes_that(client, monkeypatch, format, timed):
    call, reports = client._cluster.call, []

    def spy(request):
        if request.path == "/status":
            return SimpleNamespace(json=lambda: {"format": format})
        if request.path.endswith("/complete"):
            reports.append(b"took_ms" in request.content())
        return call(request)

    monkeypatch.setattr(client._cluster, "call", spy)
    job = client.create_job()
    job.submit([b"a"])
    job.work(bytes.upper, until_empty=True)
    assert reports == [timed]


def test_a_worker_ends_when_nothing_is_left_for_it(client):
    empty, sized = client.create_job(), client.create_job()
    assert empty.submit([]) == []
    empty.work(bytes.upper, until_empty=True)
    sized.submit([b"large"], gpus=2)
    sized.submit([b"small"], cpus=1)
    sized.work(bytes.upper, until_empty=True)
    assert sized.results() == [None, b"SMALL"]
    assert [task["needs"] for task in sized.tasks()] == [{"gpus": 2}, {"cpus": 1}]


def test_a_result_file_is_read_and_checked(client, tmp_path):
    job, path = client.create_job(), tmp_path / "result"
    path.write_bytes(b"abc")
    job.submit([b""])
    member = job.join("w")
    post = functools.partial(job._cluster.json, "POST")
    post(job._path + "/tasks/claim", {"member": "w", "incarnation": member.incarnation})
    file = {"path": str(path), "sha256": hashlib.sha256(b"abc").hexdigest(), "bytes": 3}
    post(job._path + "/tasks/0/complete", {"attempt": 1, "result_file": file})
    member.leave()
    assert job.results() == [b"abc"]
    for damage, cause in (lambda: path.write_bytes(b"abd"), "has changed"), (path.unlink, "No such file"):
        damage()
        with pytest.raises(errors.Error, match=f"task 0 is the file .*result.*{cause}"):
            job.results()


def test_submit_checks_all_and_splits(client):
    job = client.create_job()
    for payloads in (b"ab", [b"", "a"], [b"", bytes(1 << 19)]):
        with pytest.raises((TypeError, errors.TooLarge), match="list of payloads"):
            job.submit(payloads)
    assert job.submit([bytes(256 << 10)] * 4 + [b""] * 1500) == list(range(1504))


def test_a_fenced_worker_stops_and_records_nothing(client):
    job, calls = client.create_job(), []

    def get_replaced(payload):
        calls.append(payload)
        job.join(next(job.members())["id"], replace=True).leave()
        return b"late"

    job.submit([b"a", b"b"])
    with pytest.raises(errors.Fenced):
        job.work(get_replaced, until_empty=True)
    assert (calls, job.results()) == ([b"a"], [None, None])


def test_a_broken_worker_kills_no_task(client):
    job, begun, failed = client.create_job(), threading.Event(), []

    def slow(payload):
        begun.set()
        until(lambda: len(failed) >= 5, "the other worker to fail the rest")
        return payload

    job.submit([b"a"] * 6, max_attempts=2)
    with ThreadPoolExecutor() as pool:
        well = pool.submit(job.work, slow, until_empty=True)
        begun.wait()
        job.work(lambda payload: failed.append(payload) or 1 / 0, until_empty=True)
        well.result()
    assert (job.results(), len(failed)) == ([b"a"] * 6, 5)


def test_work_rides_out_an_election(cluster):
    runs, once = [], threading.Lock()

    def echo(payload):
        runs.append(payload)
        if len(runs) >= 20 and once.acquire(blocking=False):
            cluster.servers[leader].kill()
        return payload

    leader, payloads = cluster.leader(), [b"%d" % i for i in range(60)]
    with Client(cluster.endpoint) as client:
        job = client.create_job()
        job.submit(payloads, max_attempts=1)
        job.work(echo, slots=3, until_empty=True)
        assert job.results() == payloads
    assert len(runs) == 60


def test_a_repeated_barrier_holds_every_time(client):
    job, steps = client.create_job(roles={"worker": 2}), []
    a, b = job.join("a"), job.join("b")

    def loop(member):
        for step in range(5):
            steps.append(step)
            member.barrier("step", 60, repeat=True)

    with a, b, ThreadPoolExecutor() as pool:
        list(pool.map(loop, [a, b]))
        assert steps == sorted(steps)
        for _ in range(2):  # a call that fails does not count
            with pytest.raises(TimeoutError, match="lacks b"):
                a.barrier("step", 0.05, repeat=True)
        b.barrier("step", 60, repeat=True)
        with pytest.raises(TimeoutError):  # an old round is gone
            a.barrier("step#1.0", 0)
