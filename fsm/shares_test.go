package fsm

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestANamespaceGetsAShareOfTheJobIDs(t *testing.T) {
	n := nodeWith(t, "a", "b")
	n.do(api.SetLimits{MaxJob: new(uint32(99))})
	takeAll := func(namespace string, op api.Op) (taken int) {
		for ; ; taken++ {
			if err := n.doIn(namespace, op).Err; err != nil {
				equal(t, err.Code, api.Exhausted)
				return taken
			}
			n.doIn(namespace, api.DeleteJob{Job: n.live().NextJob() - 1})
			must(t, n.Restore(bytes.NewReader(n.snapshot())))
		}
	}
	equal(t, takeAll("", api.CreateJob{}), 75)
	equal(t, takeAll("a", api.CreateName{}), 18)
	equal(t, takeAll("b", api.CreateJob{}), 5)
	n.do(api.DeleteNamespace{Name: "a"})
	n.do(api.DeleteNamespace{Name: "b"})
	equal(t, takeAll("", api.CreateJob{}), 2)
}

func TestANamespaceWithNoQuotaGetsAShareOfTheSpace(t *testing.T) {
	const quota, step = 64 << 20, api.MaxValueBytes
	b := &bounded{node: nodeWith(t, "a", "b"), header: Header{Term: 1, QuotaBytes: quota}, namespace: "a", quota: quota}
	b.send(api.CreateJob{}, api.Register{ID: "w", IP: "10.0.0.1"}, api.SubmitTasks{Tasks: make([]api.NewTask, 2)})
	claim := api.ClaimTasks{Member: "w", Incarnation: 1}
	b.send(claim)
	value := make([]byte, step)
	fill := func(namespace, refusal string, want int64) {
		t.Helper()
		var err *api.Error
		for b.namespace = namespace; err == nil; {
			err = b.send(api.PutMeta{Key: fmt.Sprint(b.keys), Value: value})[0].Err
		}
		n, _ := b.whole().Namespace(namespace)
		if used := n.Bytes(); !strings.Contains(err.Message, refusal) || used < want-2*step || used > want+2*step {
			t.Fatalf("%s holds %d bytes, and not about %d: %v", namespace, used, want, err)
		}
	}
	fill("a", "its share", 48<<20)
	fill("b", "its share", 12<<20)

	b.namespace = "a"
	equal(t, strings.Contains(b.send(claim)[0].Reply.(api.Claim).NoSpace, "its share"), true)
	equal(t, b.code(api.CompleteTask{Attempt: 1, Result: value}), "")
	b.do(api.PutNamespace{Name: "a", QuotaBytes: new(int64(quota))})
	fill("a", "raise --quota", 52<<20)
}
