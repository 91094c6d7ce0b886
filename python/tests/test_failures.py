"""What nsd run does and records when real PyTorch jobs go wrong."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import Launchers, steps, training, until

FAULTY = Path(__file__).with_name("faulty.py")


def nsd(cluster, *args):
    lines = subprocess.check_output([cluster.binary, *args, "--json", "--addr", cluster.endpoint], text=True)
    return [json.loads(line) for line in lines.splitlines()]


def failures(cluster, name):
    return [event for event in nsd(cluster, "job", "events", name) if event["kind"] == "failure"]


def test_a_broken_node_leaves_its_tracebacks_and_its_place_to_a_spare(shared, tmp_path):
    with Launchers("nsd run", shared, tmp_path, "2", name="broken") as job:
        nodes = [job.start(sys.executable, FAULTY, "none")]
        until(lambda: "1 of 2 nodes" in nodes[0].output(), "the first node")
        job.args[-1:] = ["--id=~last", "--"]
        broken = job.start(sys.executable, FAULTY, "raise")
        until(lambda: "generation 1:" in broken.output(), "the job to form")
        del job.args[-2]
        nodes.append(job.start(sys.executable, FAULTY, "none"))
        assert [node.wait() for node in [*nodes, broken]] == [0, 0, 1]
        assert "has not run to its end" in broken.output()  # its command differs from the others'
        assert "generation 3 trains" in nodes[1].output()

        recorded = failures(shared, "broken")
        assert [(event["generation"], event["rank"]) for event in recorded] == [(1, 1), (2, 1)]
        for event in recorded:
            assert event["at"]
            assert "ValueError: bad batch" in event["message"]
            assert "in load_batch" in event["output"]


def test_a_rank_that_outlives_its_peers_is_still_the_cause(shared, tmp_path):
    with Launchers("nsd run", shared, tmp_path, "2", name="slow", restarts=0) as job:
        nodes = [job.start(sys.executable, FAULTY, "clean") for _ in range(2)]
        assert [node.wait() for node in nodes] == [1, 1]
        [event] = failures(shared, "slow")
        assert event["rank"] == 1
        assert "ValueError: bad batch" in event["output"]


def test_a_killed_launcher_is_blamed_and_not_waited_for(shared, tmp_path):
    with Launchers("nsd run", shared, tmp_path, "1:2", name="killed", ttl="1h") as job:
        nodes = [job.train(), job.train()]
        rank = until(lambda: training(nodes), "two nodes to train")[1]["rank"]
        nodes.pop().signal(signal.SIGKILL)
        killed = time.time()
        until(lambda: training(nodes, killed), "one node to train")
        [info] = nsd(shared, "job", "get", "killed")
        assert (info["restarts"], info["last_failure"]["rank"]) == (1, rank)
        assert "its launcher was killed" in info["last_failure"]["message"]
        assert steps(nodes[0])[-1]["size"] == 1


def test_a_sleeping_rank_fails_the_job_and_shows_where_it_slept(shared, tmp_path):
    # The shell makes progress until the rank trains, however long PyTorch takes to load.
    script = """mark=$TMPDIR/trains$RANK
        until [ -s $mark ]; do touch $NSD_PROGRESS_FILE; sleep 0.1; done &
        ulimit -c unlimited; cd $TMPDIR; "$@" >$mark; true"""
    flags = ["--stall-timeout=2s"]
    with Launchers("nsd run", shared, tmp_path, "2", name="asleep", restarts=0, flags=flags) as job:
        nodes = [job.start("sh", "-c", script, "sh", sys.executable, FAULTY, "sleep") for _ in range(2)]
        assert [node.wait() for node in nodes] == [1, 1]
        assert all("generation 1 stalled" in node.output() for node in nodes)
        stacks = {event["rank"]: event["output"] for event in failures(shared, "asleep") if "output" in event}
        assert "in all_reduce" in stacks[0]
        assert "in wait_for_data" in stacks[1]
        assert not list(tmp_path.glob("core*"))
