// Package mpi tests nsd run --framework mpi and nsd mpiexec, with shell scripts that
// speak PMI and with programs built by two releases of MPICH and Open MPI: Debian's, and
// conda-forge's in $NSD_CI_TOOLS/mpich (by default under ~/.cache/nsd-ci).
//
// A test that needs MPICH and Open MPI or CMake skips if that is missing, unless NSD_MPI=1.
package mpi
