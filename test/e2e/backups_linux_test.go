package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAFullBackupDiskHarmsNothing(t *testing.T) {
	t.Parallel()
	dir, disk, addr := t.TempDir(), t.TempDir(), testcluster.FreeAddr(t)
	onSmallDisk := []string{"-rm", "sh", "-c", `mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@"`, disk}
	if out, err := exec.Command("unshare", append(onSmallDisk, "true")...).CombinedOutput(); err != nil {
		t.Skipf("this user cannot mount a small disk: %v: %s", err, out)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	server := testcluster.CommandOf("unshare", append(onSmallDisk, testcluster.Binary(t), "serve", "--insecure", "--data-dir", dir+"/data",
		"--http", addr, "--raft", testcluster.FreeAddr(t), "--backup-dir", disk, "--backup-every", "50ms", "--backup-keep", "1")...)
	server.Stderr = log
	must(t, server.Start())
	defer server.Wait()         //nolint:errcheck // it is killed
	defer server.Process.Kill() //nolint:errcheck // fails only if it has ended
	cl, err := client.New(client.Config{Addrs: []string{addr}, Patience: testcluster.Patience})
	must(t, err)
	defer cl.Close()
	logs := func(text string) {
		before := strings.Count(readText(t, log.Name()), text)
		testcluster.Eventually(t, text, func() error {
			if all := readText(t, log.Name()); strings.Count(all, text) == before {
				return fmt.Errorf("the log is:\n%s", all)
			}
			return nil
		})
	}

	logs("took a backup")
	_, err = cl.Meta().Put(t.Context(), "large", make([]byte, 128<<10))
	must(t, err)
	logs("the disk of " + disk + " is full")
	assigns(t, cl, "still serving", 0)
	kept, _ := filepath.Glob(fmt.Sprintf("/proc/%d/root%s/*.bak", server.Process.Pid, disk))
	if len(kept) != 1 {
		t.Fatalf("the disk has %q", kept)
	}
	_, err = nsd.VerifyBackup(strings.NewReader(readText(t, kept[0])))
	must(t, err)

	_, err = cl.Meta().Delete(t.Context(), "large")
	must(t, err)
	logs("took a backup")
}
