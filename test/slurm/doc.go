// Package slurm tests nsd in the allocations of a real Slurm.
//
// The tests skip if Slurm cannot run here. NSD_SLURM=1 makes that a failure, and
// NSD_SLURM=all also runs the slow cases.
package slurm
