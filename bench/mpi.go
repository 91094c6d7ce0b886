//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const hellosPerRound = 5

// An mpiLibrary is compared under nsd and under its own launcher.
type mpiLibrary struct {
	name, compiler, peer string
	launcher             []string
	target               float64
}

// openMPI is conda-forge's, in the folder where the tests look for it.
func openMPI(name, folder string) mpiLibrary {
	bin := filepath.Join(cmp.Or(os.Getenv("NSD_CI_TOOLS"), os.Getenv("HOME")+"/.cache/nsd-ci"), folder, "bin")
	return mpiLibrary{name, bin + "/mpicc", "mpirun", []string{bin + "/mpirun", "--allow-run-as-root", "--oversubscribe"}, 1.1}
}

var mpiLibraries = []mpiLibrary{
	{"MPI", "mpicc.mpich", "Hydra", []string{"mpiexec.hydra"}, 1.15}, // Debian's MPICH
	openMPI("Open MPI 5", "openmpi5"), openMPI("Open MPI 4.1", "openmpi4"),
}

// simulatedRank does what MPI_Init does: it puts an address, passes a barrier and
// reads the address of a rank on another node. Real ranks would spin on the cores.
const simulatedRank = `
ask() { echo "cmd=$1" >&$PMI_FD; read -r answer <&$PMI_FD; }
ask "init pmi_version=1 pmi_subversion=1"
ask get_maxes
ask get_my_kvsname; kvs=${answer##* }
ask "get $kvs key=PMI_process_mapping"
ask "put $kvs key=address-$PMI_RANK value=0200A1B2C3D4E5F60000000000000000-$PMI_RANK"
ask barrier_in
other=$(((PMI_RANK + PMI_SIZE / 2) % PMI_SIZE))
ask "get $kvs key=address-$other"
[ "${answer##*-}" = $other ] || exit 1
ask barrier_in
ask finalize`

func mpiSuite(ctx context.Context, b *bench) error {
	server := b.contenders[0].(nsd)
	return b.withCluster(ctx, server, func(c *cluster) error {
		m := mpiBench{b, c, server.binary}
		var failures []error
		for _, library := range mpiLibraries {
			failures = append(failures, m.hellos(ctx, library))
		}
		pmixRank := filepath.Join(m.dir, "pmix-rank")
		_, err := m.output(ctx, "cc", "-O", "-o", pmixRank, "testdata/pmixrank.c")
		return errors.Join(append(failures, err,
			m.simulatedJobs(ctx, "simulated MPI job", "log entries of that job", "bash", "-c", simulatedRank),
			m.simulatedJobs(ctx, "simulated Open MPI job", "log entries of the Open MPI job", pmixRank))...)
	})
}

type mpiBench struct {
	*bench
	cluster *cluster
	binary  string
}

func (m mpiBench) hellos(ctx context.Context, library mpiLibrary) error {
	program := filepath.Join(m.dir, "mpi-hello")
	for _, ranks := range []int{2, 4} {
		work := fmt.Sprintf("%s hello of %d ranks", library.name, ranks)
		own, peer := key{work, "nsd"}, key{work, library.peer}
		if m.addTarget(own, library.target, peer); !m.wants(own, peer) {
			continue
		}
		if _, err := m.output(ctx, library.compiler, "-o", program, "../test/mpi/testdata/ranks.c"); err != nil {
			return fmt.Errorf("build the hello, with a library that docs/benchmarks.md names: %w", err)
		}
		launchers := map[key][]string{own: {m.binary, "mpiexec"}, peer: library.launcher}
		for turn := range 2 * hellosPerRound * m.rounds {
			k := []key{own, peer, peer, own}[turn%4] // so that neither is always first
			var out string
			took, err := timed(func() (err error) {
				out, err = m.output(ctx, append(launchers[k], "-n", fmt.Sprint(ranks), program)...)
				return err
			})
			if err != nil || strings.Count(out, fmt.Sprintf(" of %d: ", ranks)) != ranks {
				return errors.Join(fmt.Errorf("%s printed %q", k, out), err)
			}
			m.record(k, milliseconds, sample{Value: took.ms()})
		}
	}
	return nil
}

func (m mpiBench) simulatedJobs(ctx context.Context, run, logged string, program ...string) error {
	type shape struct{ ranks, launchers int }
	row := func(work string, s shape) key {
		return key{work, fmt.Sprintf("%s ranks on %d launchers", whole(s.ranks), s.launchers)}
	}
	small, large, dense := shape{100, 10}, shape{1000, 100}, shape{1000, 10}
	m.addTarget(row(run, large), 12, row(run, small))
	m.addTarget(row(logged, large), 12, row(logged, small))
	m.addTarget(row(logged, dense), 2, row(logged, small))
	leader, err := m.cluster.leader(ctx)
	if err != nil {
		return err
	}
	for range m.rounds {
		for _, s := range []shape{small, large, dense} {
			if !m.wants(row(run, s), row(logged, s)) {
				continue
			}
			before, errBefore := nsdStatus(ctx, leader)
			took, err := timed(func() error { return m.simulate(ctx, s.launchers, s.ranks/s.launchers, program) })
			after, errAfter := nsdStatus(ctx, leader)
			if err := errors.Join(errBefore, err, errAfter); err != nil {
				return fmt.Errorf("%s: %w", row(run, s), err)
			}
			m.record(row(run, s), milliseconds, sample{Value: took.ms()})
			m.record(row(logged, s), events, sample{Value: float64(after.AppliedIndex - before.AppliedIndex)})
		}
	}
	return nil
}

// simulate runs one job, from the start of its first launcher to the exit of its last.
// The launchers give way to the servers, which would have machines of their own: a
// leader that gets a hundredth of the cores loses its elections.
func (m mpiBench) simulate(ctx context.Context, launchers, ranksEach int, program []string) error {
	job := m.cluster.newName()
	group, ctx := errgroup.WithContext(ctx)
	for range launchers {
		group.Go(func() error {
			_, err := m.output(ctx, append([]string{"nice", "-n", "19", m.binary, "run", "--framework=mpi", "--job", job, "--max-restarts=0", "--ttl=1m",
				"--nodes", fmt.Sprint(launchers), "--procs-per-node", fmt.Sprint(ranksEach), "--"}, program...)...)
			return err
		})
	}
	return group.Wait()
}

func (m mpiBench) output(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.dir, "OMPI_CC=cc", "UCX_NET_DEVICES=lo", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo", "PRTE_MCA_if_include=lo",
		"NSD_ADDR=" + strings.Join(addrs(m.cluster.nodes...), ","), "NSD_TIMEOUT=1m",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(args[0]), err, out)
	}
	return string(out), err
}
