#!/bin/sh
#SBATCH --job-name=hello --nodes=4 --ntasks-per-node=2 --time=1:00:00
exec nsd mpiexec ./hello
