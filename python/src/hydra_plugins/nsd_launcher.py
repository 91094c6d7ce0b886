"""Hydra's launcher "nsd": python train.py --multirun hydra/launcher=nsd lr=0.1,0.01"""

import logging
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, List, Optional  # noqa: UP035

from hydra.core.config_store import ConfigStore
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, configure_log, filter_overrides, run_job, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict

log = logging.getLogger(__name__)


@dataclass
class NsdLauncherConf:
    """The arguments of `nsd_client.Executor`."""

    _target_: str = "hydra_plugins.nsd_launcher.NsdLauncher"
    # Every Hydra program imports this file, and an old OmegaConf refuses the newer spellings.
    launch: Optional[List[str]] = None  # noqa: UP006, UP045
    job: Optional[str] = None  # noqa: UP045
    folder: Optional[str] = None  # noqa: UP045
    max_attempts: int = 3


ConfigStore.instance().store(group="hydra/launcher", name="nsd", node=NsdLauncherConf, provider="nsd")


class NsdLauncher(Launcher):
    def __init__(self, **options: Any) -> None:
        self._options = options

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._context, self._function, self._config = hydra_context, task_function, config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from nsd_client import Executor  # which other Hydra programs need not load

        setup_globals()
        configure_log(self._config.hydra.hydra_logging, self._config.hydra.verbose)
        Path(self._config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)
        state, futures = Singleton.get_state(), []
        with Executor(**self._options) as pool:
            for number, overrides in enumerate(job_overrides, initial_job_idx):
                log.info("\t#%d : %s", number, " ".join(filter_overrides(overrides)))
                config = self._context.config_loader.load_sweep_config(self._config, list(overrides))
                with open_dict(config):
                    config.hydra.job.id = config.hydra.job.num = number
                futures.append(pool.submit(_run, state, self._context, self._function, config))
        return [future.result() for future in futures]


def _run(state: Any, context: HydraContext, function: TaskFunction, config: DictConfig) -> JobReturn:
    Singleton.set_state(state)
    setup_globals()
    run = run_job(function, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)
    if run.status == JobStatus.FAILED:  # pickling drops the traceback
        traceback.print_exception(run._return_value)
    return run
