"""Each library's real work gives the same answer while a worker and the leader are killed."""

import contextlib
import os
import pickle
import sys
import threading
from pathlib import Path

import joblib
import optuna
import pytest
from harness import Process, start_worker, until
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import nsd_client.joblib
import nsd_client.optuna
from nsd_client import Client

pytestmark = pytest.mark.usefixtures("user")

# A call notes its process, and waits, until the faults are over.
HOLD = """
import os, time
def hold():
    open(f"held-{os.getpid()}", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
"""


def await_held(count):
    until(lambda: len(list(Path().glob("held-*"))) >= count, f"{count} processes at work")


@contextlib.contextmanager
def faults(cluster, job):
    """Start two workers, and kill one and the leader once both are in a call."""

    def strike():
        try:
            await_held(2)
            doomed.kill()
            cluster.servers[cluster.leader()].kill()
        finally:
            Path("go").touch()

    with Client(cluster.endpoint) as client:
        client.create_job(job, ttl=3)
    with start_worker(cluster, job) as doomed, start_worker(cluster, job):
        (striking := threading.Thread(target=strike)).start()
        yield
        striking.join()
        assert doomed.popen.poll() is not None


def test_a_grid_search(cluster):
    exec(HOLD, scope := {})
    hold = scope["hold"]

    def score(model, x, y):
        hold()
        return model.score(x, y)

    def search(scoring):
        grid = {"max_depth": [1, 2, 4, 8], "criterion": ["gini", "entropy"]}
        found = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, scoring=scoring, cv=3)
        found.fit(*make_classification(1000, random_state=0))
        return found.best_params_, list(found.cv_results_["mean_test_score"])

    with (
        faults(cluster, "grid"),
        Client(cluster.endpoint) as client,
        joblib.parallel_config(backend="nsd", job="grid", client=client),
    ):
        got = search(score)
    assert got == search(None)


def test_joblib_starts_workers_and_stops_them_at_a_failure():
    def call(n):
        return threading.Event().wait() if n == "hang" else (1 // n, os.getpid())

    with joblib.parallel_config(backend="nsd", launch=["--slots", "2"]), joblib.Parallel() as parallel:
        pids = {pid for _ in range(3) for _, pid in parallel(joblib.delayed(call)(n) for n in (1, 2))}
        assert len(pids - {os.getpid()}) == len(pids) <= 2
        for _ in range(2):  # the second finds a slot only if the first has been stopped
            with pytest.raises(ZeroDivisionError):
                parallel(joblib.delayed(call)(n) for n in ("hang", 0))
        assert parallel([joblib.delayed(call)(1)])[0][0] == 1
    assert not list(Path().rglob("nsd-executor-*"))
    with pytest.raises(TypeError, match="launch is 'wrong'"):
        joblib.Parallel(backend="nsd", launch="wrong")([joblib.delayed(call)(1)])


APP = f"""{HOLD}
import hydra, logging
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None)
def main(cfg):
    hold()
    run = HydraConfig.get()
    logging.info("logged")
    with open(run.runtime.output_dir + "/answer", "w") as file:
        print(run.job.num, 12 // cfg.n, file=file)

main()
"""


def multirun(*overrides, env=None):
    Path("app.py").write_text(APP)
    args = [sys.executable, "app.py", "--multirun", "hydra/launcher=nsd", "hydra.sweep.dir=runs", *overrides]
    return Process(args, Path("app.out"), env)


def test_a_hydra_multirun(cluster):
    with faults(cluster, "runs"):
        app = multirun(
            "hydra.launcher.job=runs", "+n=1,2,3,4", env={**os.environ, "NSD_ADDR": cluster.endpoint}
        )
        assert app.wait() == 0, app.output()
    assert [Path(f"runs/{n}/answer").read_text() for n in range(4)] == ["0 12\n", "1 6\n", "2 4\n", "3 3\n"]
    assert all("logged" in Path(f"runs/{n}/app.log").read_text() for n in range(4))


def test_hydra_starts_workers_and_shows_a_failed_run():
    Path("go").touch()
    app = multirun("hydra.launcher.launch=[--slots,1]", "+n=0,6")
    assert app.wait() == 1
    assert "12 // cfg.n" in app.output()
    assert "ZeroDivisionError" in app.output()
    assert Path("runs/1/answer").read_text() == "1 2\n"


STUDY = f"""{HOLD}
import optuna, pickle
def objective(trial):
    if trial.number >= 8:
        hold()
    return (trial.suggest_int("x", -20, 20) - 7) ** 2
study = optuna.load_study(study_name="s", storage=pickle.load(open("storage", "rb")))
while any(t.state == optuna.trial.TrialState.WAITING for t in study.trials):
    study.optimize(objective, n_trials=1)
"""


def test_an_optuna_study_of_four_processes(cluster):
    storage = nsd_client.optuna.storage("study", addr=cluster.endpoint)
    Path("storage").write_bytes(pickle.dumps(storage))
    study = optuna.create_study(study_name="s", storage=storage)
    for x in [*range(-20, 21), 7]:  # the best is there twice, as the killed process takes one along
        study.enqueue_trial({"x": x})
    processes = [Process([sys.executable, "-c", STUDY], Path(f"{n}.log")) for n in range(4)]
    try:
        await_held(4)
        processes[0].kill()
        cluster.servers[cluster.leader()].kill()
        Path("go").touch()
        assert [p.wait() for p in processes[1:]] == [0] * 3, [p.output() for p in processes]
    finally:
        for process in processes:
            process.kill()
    again = optuna.load_study(
        study_name="s", storage=nsd_client.optuna.storage("study", addr=cluster.endpoint)
    )
    assert again.trials == study.trials
    assert (again.best_params, again.best_value) == ({"x": 7}, 0)
    complete = [t for t in again.trials[:42] if t.state == optuna.trial.TrialState.COMPLETE]
    assert len(complete) == 41
    assert all(t.value == (t.system_attrs["fixed_params"]["x"] - 7) ** 2 for t in complete)
