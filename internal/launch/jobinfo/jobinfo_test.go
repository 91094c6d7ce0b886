package jobinfo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestACommandIsQuotedAndKeepsNoSecret(t *testing.T) {
	for args, want := range map[string]string{
		"python|a b.py|--lr={lr}|--max-tokens|5": "python 'a b.py' --lr={lr} --max-tokens 5",
		"env|HF_TOKEN=abc|x|--api-key|abc|y":     "env HF_TOKEN=*** x --api-key *** y",
		"sh|-c|get --password abc s3://u:p@h/f":  "sh -c 'get --password *** s3://***@h/f'",
	} {
		if got := commandLine(strings.Split(args, "|")); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestAFolderGoesToAllNodesOfOneJob(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "0")
	var won [4]atomic.Int32
	var nodes sync.WaitGroup
	for i := range 5 * len(won) {
		nodes.Go(func() {
			if job := i % len(won); claim(folder, fmt.Sprint(job)) {
				won[job].Add(1)
			}
		})
	}
	nodes.Wait()
	total, most := int32(0), int32(0)
	for i := range won {
		total, most = total+won[i].Load(), max(most, won[i].Load())
	}
	if total != 5 || most != 5 {
		t.Errorf("%d nodes got it, %d of them of one job; want 5 and 5", total, most)
	}
}

func TestAFolderWithUnmarkedLogsIsLeftAlone(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "0.1.out"), nil, 0o600); err != nil || claim(folder, "mark") {
		t.Errorf("it was claimed, or could not be made: %v", err)
	}
}
