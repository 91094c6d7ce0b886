package private

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	victimVariable = "PRIVATE_TEST_VICTIM"
	// victimSteps is about how many calls a victim makes if it is left alone.
	victimSteps = 110
)

// write assigns a tag as a command does. With snapshot it writes so much more that its
// server ends with one, and sweeps the old files away.
func write(t Target, name string, snapshot bool, acknowledged ...func(row string)) error {
	conn, err := t.Command()
	if err != nil {
		return err
	}
	defer conn.Close()
	tag, err := conn.Client.AssignTag(context.Background(), name)
	if err != nil {
		return err
	}
	for _, tell := range acknowledged {
		tell(fmt.Sprintf("%d\t%s\n", tag, name))
	}
	if snapshot {
		_, err = conn.Client.Meta().Put(context.Background(), name, make([]byte, 200<<10))
	}
	return err
}

// runVictim founds a folder and takes it over, and sends itself a signal at one of its calls.
func runVictim(dir string) {
	step, _ := strconv.ParseInt(os.Args[1], 10, 64)
	sig, _ := strconv.Atoi(os.Args[2])
	var calls atomic.Int64
	t := Target{Settings: settings.Settings{StateDir: dir, Timeout: testcluster.Patience}}.asking(func(string) error {
		if calls.Add(1) == step {
			return syscall.Kill(os.Getpid(), syscall.Signal(sig))
		}
		return nil
	})
	show := func(row string) { fmt.Print(row) }
	if err := cmp.Or(write(t, "first", true, show), write(t, "second", false, show)); err != nil {
		log.Fatal(err)
	}
}

// Each run takes a sample of the steps. NSD_FOLDER_STEPS=all takes every one.
func TestAProcessIsKilledOrPausedAtAStep(t *testing.T) {
	t.Parallel()
	steps := rand.Perm(victimSteps)
	if os.Getenv("NSD_FOLDER_STEPS") != "all" {
		steps = steps[:6]
	}
	for _, step := range steps {
		for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			t.Run(fmt.Sprint(sig, " at ", step+1), func(t *testing.T) {
				f := newFixture(t)
				victim := f.start(testcluster.CommandOf(os.Args[0], fmt.Sprint(step+1), fmt.Sprint(int(sig))), victimVariable+"="+f.dir)
				testcluster.Eventually(t, "the fault", func() error {
					if stat, err := os.ReadFile(fmt.Sprint("/proc/", victim.cmd.Process.Pid, "/stat")); err == nil && !bytes.Contains(stat, []byte(") T ")) {
						return errors.New("it is still running")
					}
					return nil
				})
				var rows []string
				f.must(write(f.target(), "rival", true, func(row string) { rows = append(rows, row) }))
				if _ = victim.cmd.Process.Signal(syscall.SIGCONT); sig == syscall.SIGSTOP {
					victim.exits(0)
				}
				victim.wait()
				f.must(write(f.target(), "last", false, func(row string) { rows = append(rows, row) }))
				rows = slices.AppendSeq(rows, strings.Lines(victim.stdout.String()))
				f.hasTags(rows, len(rows))
			})
		}
	}
}
