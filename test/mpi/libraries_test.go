package mpi

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// debian is the compiler of Debian's MPICH, which can neither spawn nor connect.
const debian = "mpicc.mpich"

// conda returns the compiler of a library from conda-forge.
func conda(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("NSD_CI_TOOLS"), os.Getenv("HOME")+"/.cache/nsd-ci"), name, "bin/mpicc")
}

var mpich, openMPI5 = conda("mpich"), conda("openmpi5")

// withEach runs a test with each compiler. It adds Open MPI 4.1 if that is installed, which CI leaves out.
func withEach(t *testing.T, servers int, test func(*fixture), compilers ...string) {
	if _, err := os.Stat(conda("openmpi4")); err == nil {
		compilers = append(compilers, conda("openmpi4"))
	}
	for _, compiler := range compilers {
		t.Run(filepath.Base(strings.TrimSuffix(compiler, "/bin/mpicc")), func(t *testing.T) { test(withRanks(t, compiler, servers)) })
	}
}

// overOFI picks the network module with which MPICH can connect two jobs.
const overOFI = "MPIR_CVAR_CH4_NETMOD=ofi"

// need returns the path of a program, or skips the test.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	switch {
	case testing.Short():
		t.Skip("real MPI programs are not run with -short")
	case err != nil && os.Getenv("NSD_MPI") == "1":
		t.Fatal(err)
	case err != nil:
		t.Skipf("%s is not installed; .ci/run installs it", program)
	}
	return path
}

// withRanks returns a fixture whose folder holds testdata/ranks.c, built as ./ranks.
// These tests take turns, since ranks spin while they wait.
func withRanks(t *testing.T, compiler string, servers int) *fixture {
	compiler = need(t, compiler)
	f := newFixture(t, servers)
	f.write("ranks.c", read("testdata/ranks.c"))
	cmd := testcluster.CommandOf(compiler, "-o", "ranks", "ranks.c", "-Wl,-rpath,"+filepath.Dir(compiler)+"/../lib")
	cmd.Env = append(cmd.Env, "MPICH_CC=cc", "OMPI_CC=cc")
	f.start(cmd).exits(0)
	return f
}

func TestHelloAndAbort(t *testing.T) {
	withEach(t, 1, func(f *fixture) {
		// As a site's modules, or an srun around the launcher, would set them.
		f.env = append(f.env, "PMIX_SERVER_URI4=stale", "OMPI_MCA_pmix=s2", "OMPI_PARENT_PORT=stale", "SLURM_JOBID=1", "SLURM_STEP_ID=0", "SLURM_NODELIST=a")
		const line = "mpiexec --job j --nodes 2 %s -n 2 ./ranks : ./ranks"
		a, b := f.nsd(fmt.Sprintf(line, "--rank 0 -ppn 2")), f.nsd(fmt.Sprintf(line, "--rank 1 -ppn 1"))
		f.equal("the output", a.exits(0)+b.exits(0), "rank 0 of 3: sum 3, app 0, 2 on this node\n"+
			"rank 1 of 3: sum 3, app 0, 2 on this node\nrank 2 of 3: sum 3, app 1, 1 on this node\n")
		f.leavesNoKeys("j")
		f.nsd("mpiexec --nodes 1 -n 2 ./ranks abort 256").fails(1, "called MPI_Abort with the code 256")
	}, debian, mpich, openMPI5)
}

func TestAWrapperMayUseTheLowDescriptors(t *testing.T) {
	f := withRanks(t, debian, 1)
	p := f.nsd("mpiexec -n 2 bash -c", `exec 3>&1 4>log 5>log 6>log 7>log 8>log 9>lock {own}>log 200>lock; exec ./ranks 2> >(cat >&2)`)
	f.equal("the ranks that have found each other", strings.Count(p.exits(0), "of 2: sum 1"), 2)
}

func TestAJobOutlastsTwoLeadersAndANode(t *testing.T) {
	f := withRanks(t, debian, 3)
	node := func(rank int, first string) *proc {
		return f.nsd(fmt.Sprintf("run --framework mpi --job j --nodes 3 --rank %d -- bash -c", rank), first+"; exec ./ranks steps")
	}
	nodes := []*proc{node(0, "true"), node(1, "true"), node(2, "until [ -e go-init ]; do sleep 0.05; done")}
	testcluster.Eventually(t, "two ranks to wait in MPI_Init", func() error {
		job, err := f.client.JobByName(t.Context(), "j")
		if err != nil {
			return err
		}
		for b, err := range f.client.OpenBarriers(t.Context(), job.Job) {
			if err != nil || b.Absent == 1 {
				return err
			}
		}
		return errors.New("no barrier lacks just one node")
	})
	leader := f.cluster.Leader()
	leader.Kill()
	f.write("go-init", "")
	f.write("go-1", "")
	nodes[0].prints("step 1 on 3 ranks")

	leader.Start()
	f.cluster.WaitReady()
	f.cluster.Leader().Kill()
	f.cluster.Leader()
	f.write("go-2", "")
	for _, p := range nodes {
		p.prints("step 2 on 3 ranks")
	}
	f.equal("the generation after two elections", f.job("j").Generation, uint64(1))

	nodes[2].kill()
	testcluster.Eventually(t, "the job to re-form", func() error {
		if f.job("j").Generation == 1 {
			return errors.New("it is in generation 1")
		}
		return nil
	})
	nodes[2] = node(2, "true")
	nodes[0].prints("3 ranks start at step 2")
	f.write("go-3", "")
	for _, p := range nodes {
		f.equal("the runs of the last step", strings.Count(p.exits(0), "step 3 on 3 ranks"), 1)
	}
	f.equal("the runs of the first step", strings.Count(nodes[0].exits(0), "step 1 on"), 1)
	f.equal("the restarts", f.job("j").Restarts, uint64(1))
	f.leavesNoKeys("j")
}

func TestTwoJobsConnectByNameAcrossAnElection(t *testing.T) {
	withEach(t, 3, func(f *fixture) {
		f.env = append(f.env, overOFI)
		f.nsd("namespace create other").exits(0)
		const line = "mpiexec --job server --nodes 2 -n 2 --rank %d ./ranks serve ocean"
		root, other := f.nsd(fmt.Sprintf(line, 0)), f.nsd(fmt.Sprintf(line, 1))
		root.prints("published")
		f.cluster.Leader().Kill()
		f.equal("in another namespace", f.nsd("mpiexec --namespace other ./ranks call ocean").exits(0), "not found\n")
		f.equal("the client", f.nsd("mpiexec --job client ./ranks call ocean").exits(0), "the server sent 14\n")
		f.equal("the server", root.exits(0)+other.exits(0), "published\nthe client sent 35\nthe client sent 35\n")
		f.leavesNoKeys("server")
		f.leavesNoKeys("client")
	}, mpich, openMPI5)
}

func TestSpawnMakesAChildJob(t *testing.T) {
	withEach(t, 1, func(f *fixture) {
		f.env = append(f.env, overOFI)
		const line = "mpiexec --job j --nodes 2 -n 2 --rank %d ./ranks spawn"
		root, other := f.nsd(fmt.Sprintf(line, 0)), f.nsd(fmt.Sprintf(line, 1))
		root.prints("parent 0")
		child := f.onlyChild("j")
		f.equal("the child", fmt.Sprint(child.State, child.Alive, child.NextVpid), fmt.Sprint(api.Ready, 1, 2))
		f.equal("nsd ps shows the child", strings.Contains(f.nsd("ps").exits(0), child.Name), true)
		f.write("go", "")
		f.equal("the output", root.exits(0)+other.exits(0),
			"child 0 of 2 meets 2\nchild 1 of 2 meets 2\nparent 0 of 2 meets 2\nparent 1 of 2 meets 2\n")
		f.equal("the child's state", f.onlyChild("j").State, api.Finished)
		f.leavesNoKeys("j")
	}, mpich, openMPI5)
}

// sharedMemory matches a file of MPICH's, or the folder of Open MPI's.
var sharedMemory = regexp.MustCompile(`/dev/shm/(mpich_shm_\S+|nsd-mpi-\d+)`)

func TestKilledRanksLeaveNoSharedMemory(t *testing.T) {
	withEach(t, 1, func(f *fixture) {
		for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
			p := f.nsd("mpiexec -n 2 bash -c", "echo $$ >pid$RANK; exec ./ranks steps")
			p.prints("ranks start at step 0\n2 ranks start")
			path := sharedMemory.FindString(read("/proc/" + strings.TrimSpace(read(f.dir+"/pid0")) + "/maps"))
			_, err := os.Stat(path)
			f.check(err)
			f.check(p.cmd.Process.Signal(signal))
			testcluster.Eventually(f, path+" to go", func() error {
				if _, err := os.Stat(path); err == nil {
					return errors.New("it exists")
				}
				return nil
			})
		}
	}, mpich, openMPI5)
}

func TestOpenMPISessionsAndErrorTexts(t *testing.T) {
	f := withRanks(t, openMPI5, 1)
	const line = "mpiexec --job j --nodes 2 -n 2 ./ranks session"
	a, b := f.nsd(line), f.nsd(line)
	f.equal("the output", a.exits(0)+b.exits(0), "a session of 2\na session of 2\n")
	f.nsd("mpiexec -n 2 ./ranks abort 7").fails(7, "MPI_ABORT was invoked on rank 1")
}

func TestOpenMPIParametersOfTheUser(t *testing.T) {
	f := withRanks(t, openMPI5, 1)
	// With these, MPI_Init passes no barrier, and a rank asks for an address only when it needs it.
	const line = "mpiexec --job j --nodes 2 --mca pmix_base_async_modex 1 --mca pmix_base_collect_data 0 --mca async_mpi_init 1 -n 1 ./ranks : true"
	a, b := f.nsd(line), f.nsd(line)

	f.check(os.Mkdir(f.dir+"/memory", 0o700))
	p := f.nsd("mpiexec --mca btl_sm_backing_directory memory -n 2 bash -c", "./ranks >/dev/null && find memory -name 'sm_segment*' | grep -c .")
	f.equal("the files of shared memory, as each rank counts them", p.exits(0)+read(p.stderr), "2\n2\n")
	f.check(os.Remove(f.dir + "/memory")) // as it is empty again

	for _, node := range []*proc{a, b} {
		node.fails(1, "rank 1 on ")
		node.fails(1, "exited without MPI_Init, which other ranks have called")
	}
	f.leavesNoKeys("j")
}

func TestAFailureInsideMPIInitLeavesNoSharedMemory(t *testing.T) {
	f := withRanks(t, debian, 1)
	// Rank 0 makes a file after the first barrier, and removes it only once rank 1 has opened it.
	p := f.nsd("mpiexec ./ranks : bash -c", pmi+`init; ask barrier_in; ask barrier_in; ask get_my_kvsname
		ask "get ${answer##* } key=-bcast-1-0"; echo "${answer##*=}"; ask nonsense`)
	p.fails(1, "malformed PMI request")
	file, err := hex.DecodeString(strings.TrimSpace(p.exits(1)))
	f.check(err)
	if _, err := os.Stat(string(file)); !strings.HasPrefix(string(file), "/dev/shm/") || err == nil {
		t.Fatalf("the file %q is left, or is no shared memory", file)
	}
}

func TestCMakeRunsItsTestsThroughALink(t *testing.T) {
	compiler, cmake, ctest := need(t, debian), need(t, "cmake"), need(t, "ctest")
	f := newFixture(t, 1)
	f.write("ranks.c", read("testdata/ranks.c"))
	f.write("CMakeLists.txt", `cmake_minimum_required(VERSION 3.10)
project(ranks C)
find_package(MPI REQUIRED)
add_executable(ranks ranks.c)
target_link_libraries(ranks MPI::MPI_C)
enable_testing()
add_test(NAME hello COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:ranks> ${MPIEXEC_POSTFLAGS})
set_tests_properties(hello PROPERTIES PASS_REGULAR_EXPRESSION "rank 1 of 2")
`)
	link := filepath.Join(f.dir, "mpiexec")
	f.check(os.Symlink(testcluster.Binary(t), link))
	f.start(testcluster.CommandOf(cmake, "-DMPIEXEC_EXECUTABLE="+link, "-DMPIEXEC_PREFLAGS=--job=ctest", "-DMPI_C_COMPILER="+compiler, ".")).exits(0)
	f.start(testcluster.CommandOf(cmake, "--build", ".")).exits(0)
	f.start(testcluster.CommandOf(ctest, "--output-on-failure")).exits(0)
	f.equal("the job's state", f.job("ctest").State, api.Finished)
}
