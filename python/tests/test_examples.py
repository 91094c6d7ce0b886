"""The Python programs in the examples folder."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import REPO, Launchers, Process, until

EXAMPLES = REPO / "examples"

pytestmark = pytest.mark.usefixtures("user")


def test_the_training_script_resumes_from_its_checkpoint(shared, tmp_path):
    def first_step(name, until_step):
        with Launchers("nsd run", shared, tmp_path, "1", name=name) as job:
            node = job.start(sys.executable, EXAMPLES / "train.py")
            until(lambda: re.search(f"step {until_step} on 1 workers", node.output()), "a checkpoint")
            return int(re.search(r"step (\d+)", node.output())[1])

    assert first_step("begins", "500") == 0
    assert first_step("resumes", r"\d+") > 500


def test_a_checkpoint_is_saved_on_sigterm_with_loader_workers(shared, tmp_path):
    with Launchers("nsd run", shared, tmp_path, "1", name="save", flags=["--procs-per-node=2"]) as job:
        node = job.start(sys.executable, EXAMPLES / "save_on_sigterm.py")
        # At step 0 a second loader worker may still be starting, and not yet ignore the signal.
        until(lambda: "step 500" in node.output(), "a batch from every loader worker")
        node.signal(signal.SIGTERM)
        assert node.wait() == 1
        assert "saved step" in node.output()
        assert "Traceback" not in node.output()
        assert Path("checkpoint.pt").exists()


def test_the_pool_prints_each_loss():
    losses = subprocess.check_output([sys.executable, EXAMPLES / "pool.py"], text=True, timeout=180)
    assert [float(loss) for loss in losses.split()] == pytest.approx([0.0081, 0, 0.000081])


def test_members_take_new_ranks_when_one_goes(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("NSD_ADDR", shared.endpoint)
    copies = [
        Process([sys.executable, "-u", EXAMPLES / "member.py"], tmp_path / f"{n}.log") for n in range(4)
    ]

    def ranks(size):
        return sorted(re.findall(rf"rank (\d) of {size}", "".join(copy.output() for copy in copies)))

    try:
        until(lambda: ranks(4) == list("0123"), "four ranks")
        before = len(ranks(3))
        copies[0].signal(signal.SIGINT)
        until(lambda: len(ranks(3)) == before + 3, "three new ranks")
    finally:
        for copy in copies:
            copy.kill()
