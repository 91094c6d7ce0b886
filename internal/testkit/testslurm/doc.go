// Package testslurm runs a real Slurm on machines that it makes from Linux namespaces.
//
// A login machine runs slurmctld, and the nodes n1 to n4 have 4 CPUs and 4 fake GPUs each.
// They share /home. Each has its own processes, network, /tmp and /dev/shm, and no route
// out, so any number of clusters can run at once. It needs root.
package testslurm
