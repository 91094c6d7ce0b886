#!/bin/sh
#SBATCH --job-name=train --nodes=4 --gpus-per-node=4 --time=12:00:00
#SBATCH --no-kill --open-mode=append
exec nsd run --slurm --spares 1 --log-dir logs -- python train.py
