package run

import "testing"

func TestOnlyARankThatFailedOfABrokenConnectionHasLostAPeer(t *testing.T) {
	const (
		traceback = "[rank0]: Traceback (most recent call last):\n[rank0]:   File \"train.py\", line 9\n"
		own       = traceback + "ValueError: bad batch\n"
		gloo      = traceback + "RuntimeError: [pair.cc:534] Read error [10.0.0.2]:4711: Connection reset by peer\n"
		store     = "[W101 12:00:00.1 TCPStore.cpp:125] [c10d] recvValue failed: Connection reset by peer\n"
	)
	for stderr, want := range map[string]bool{
		own: false,
		"download: Connection reset by peer, retrying\n" + own:  false,
		"WARNING: Connection reset by peer\nout of memory\n":    false,
		traceback + "OSError: Connection reset by peer\n" + own: false, // caught and logged
		own + store: false,

		gloo:         true,
		store + gloo: true,
		own + gloo:   true,
		gloo + "[W101 12:00:01.0 ProcessGroup.cpp:1] Warning: not destroyed\n":             true,
		gloo + "\nDuring handling of the above exception, another occurred:\n\n" + own:     true,
		gloo + "Exception ignored in atexit callback\n" + own:                              true,
		traceback + "torch.distributed.DistNetworkError: Broken pipe\n":                    true,
		"terminate called\n  what(): NCCL error: remote process exited\nframe #0: abort\n": true,
	} {
		if got := lostAPeer(stderr); got != want {
			t.Errorf("got %v for:\n%s", got, stderr)
		}
	}
}
