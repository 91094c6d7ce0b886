//go:build linux

// Command bench measures nsd beside etcd and ZooKeeper, each as a real cluster of
// three processes on loopback. docs/benchmarks.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

type options struct {
	systems, only, nsd, dir      string
	results, page, cpuProfile    string
	write, atOnce                bool
	rounds, names, members       int
	steadyRate, tasks            int
	folderTasks, calls           int
	duration, warmUp, jit        time.Duration
	settle, soak, ttl, strainFor time.Duration
}

type suite struct {
	name     string
	question string // the heading of its table
	run      func(context.Context, *bench) error
	peers    bool // whether it sets nsd beside etcd and ZooKeeper
}

var suites = []suite{
	{"rate", "How many calls a second?", rateSuite, true},
	{"failover", "How long is the pause when the leader is lost?", failoverSuite, true},
	{"elections", "Is a live leader ever replaced?", electionsSuite, false},
	{"members", "How large can a job be?", membersSuite, false},
	{"work", "How fast do short tasks run?", workSuite, false},
	{"executor", "How fast do Python calls run?", executorSuite, false},
	{"folder", "How fast is a state folder?", folderSuite, false},
	{"mpi", "How fast does an MPI job start?", mpiSuite, false},
	{"slurm", "How fast does a job start under Slurm?", slurmSuite, false},
	{"locks", "How often does a lock change hands?", locksSuite, true},
	{"watches", "What do watchers cost?", watchesSuite, true},
	{"restart", "How fast does a PyTorch job restart?", restartSuite, false},
	{"memory", "How much memory?", memorySuite, true},
	{"pauses", "Does one large request hold up the rest?", pausesSuite, false},
	{"growth", "What happens as the state grows?", growthSuite, false},
	{"soak", "Do memory and disk level off?", soakSuite, false},
}

func printUsage() {
	fmt.Fprint(os.Stderr, "usage: go run . [flags] [SUITE...]\n\nWith no suite named, all run, unless -write is given.\n\n")
	for _, s := range suites {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.question)
	}
	fmt.Fprintln(os.Stderr)
	flag.PrintDefaults()
}

func parseFlags() (o options) {
	flag.StringVar(&o.systems, "systems", "nsd,etcd,zookeeper", "the systems to compare; ZooKeeper is skipped if it is not installed")
	flag.StringVar(&o.only, "only", "", "measure only the rows that contain one of these `texts`, separated by |")
	flag.StringVar(&o.nsd, "nsd", "", "run this `binary` instead of building the checkout")
	flag.StringVar(&o.dir, "dir", "", "the `folder` for binaries and data (default: in the user's cache folder)")
	flag.StringVar(&o.results, "results", "results.json", "the `file` that holds each suite's latest results")
	flag.StringVar(&o.page, "page", "../docs/benchmarks.md", "the `file` that -write updates; the chart goes beside it")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write the load generator's CPU profile to this `file`")
	flag.BoolVar(&o.write, "write", false, "put the saved results into the page and draw the chart")
	flag.IntVar(&o.rounds, "rounds", 3, "how often each figure is measured")
	flag.IntVar(&o.names, "names", 1_000_000, "names for memory; growth also uses a tenth and ten times as many")
	flag.IntVar(&o.members, "members", 10_000, "members of the large job; the small one has a tenth")
	flag.IntVar(&o.tasks, "tasks", 5000, "tasks of one sweep in work")
	flag.IntVar(&o.calls, "calls", 10_000, "Python calls of one map in executor")
	flag.IntVar(&o.folderTasks, "folder-tasks", 100_000, "tasks of one sweep in folder; the stopped folder has a tenth")
	flag.IntVar(&o.steadyRate, "steady-rate", 5000, "calls a second of the steady load in growth and soak")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "the length of one measurement of a rate")
	flag.DurationVar(&o.warmUp, "warm-up", 400*time.Millisecond, "the load before each such measurement")
	flag.DurationVar(&o.jit, "jit", 8*time.Second, "the extra load that a new ZooKeeper cluster gets, for its compiler")
	flag.DurationVar(&o.settle, "settle", 3*time.Second, "the rest before memory is read")
	flag.DurationVar(&o.soak, "soak", 10*time.Minute, "the length of soak")
	flag.DurationVar(&o.ttl, "ttl", 10*time.Second, "the ttl of the members that lose their leader")
	flag.DurationVar(&o.strainFor, "elections-for", 10*time.Minute, "the length of each case of elections")
	flag.BoolVar(&o.atOnce, "at-once", true, "run the cases of elections at the same time")
	flag.Usage = printUsage
	flag.Parse()
	return o
}

func (o options) validate() error {
	switch {
	case min(o.rounds, o.tasks, o.calls, o.steadyRate) < 1 || min(o.duration, o.soak, o.ttl, o.strainFor) <= 0:
		return errors.New("-rounds, -tasks, -calls, -steady-rate, -duration, -soak, -ttl and -elections-for must be above 0")
	case min(o.names, o.members, o.folderTasks) < 10:
		return errors.New("-names, -members and -folder-tasks must be at least 10")
	}
	return nil
}

func chooseSuites(names []string, write bool) (chosen []suite, err error) {
	if len(names) == 0 && !write {
		return suites, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not a suite; flags go first, and -h lists both", name)
		}
		chosen = append(chosen, suites[i])
	}
	return chosen, nil
}

func main() {
	log.SetFlags(log.Ltime)
	// The load generator shares the cores with the servers, so it spends memory to save CPU.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if len(os.Args) == 3 && os.Args[1] == runMembersArg {
		err = runMembers(ctx, os.Args[2])
	} else {
		err = run(ctx, parseFlags())
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	chosen, err := chooseSuites(flag.Args(), o.write)
	if err = errors.Join(err, o.validate()); err != nil {
		return err
	}
	if o.cpuProfile != "" {
		file, err := os.Create(o.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var failures []error
	for _, s := range chosen {
		if err := runSuite(ctx, o, s); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	if o.write {
		failures = append(failures, publish(o.results, o.page))
	}
	return errors.Join(failures...)
}

// runSuite prints what the suite measured, even if it failed, and otherwise saves it.
func runSuite(ctx context.Context, o options, s suite) error {
	if !s.peers {
		o.systems = "nsd"
	}
	b, err := prepare(ctx, o, s.name)
	if err != nil {
		return err
	}
	err = s.run(ctx, b)
	if len(b.measured()) == 0 {
		return cmp.Or(err, errors.New("no row matches -only and -systems"))
	}
	fmt.Println(table(b.rowCells()) + b.markdown(s))
	if err != nil {
		return err
	}
	complete := b.complete()
	if left := len(b.measured()) - len(complete.Rows); left > 0 {
		log.Printf("%d rows are not saved, since a row that their work compares was not measured", left)
		return save(o.results, complete, func(key) bool { return true })
	}
	return save(o.results, complete, b.skipped)
}
