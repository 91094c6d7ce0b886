#!/bin/sh
#SBATCH --job-name=lr --nodes=4 --gpus-per-node=4 --time=4:00:00
#SBATCH --no-kill --open-mode=append
exec nsd work --slurm --state-dir sweep --job lr --gpus auto --until-empty -- ./trial {lr} {model}
