package hosts

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoginsArePaced(t *testing.T) {
	const hosts = 100
	for name, c := range map[string]struct {
		maxStartups int32 // of a jump host
		login       time.Duration
		down        int32 // hosts, at which ssh times out
		within      time.Duration
	}{
		"quick logins through a jump host": {maxStartups: 10, login: 200 * time.Millisecond, within: 3 * time.Second},
		"slow logins through a jump host":  {maxStartups: 10, login: 20 * time.Second, within: 5 * time.Minute},
		"slow logins with no jump host":    {maxStartups: hosts, login: 20 * time.Second, within: 35 * time.Second},
		"hosts that are down":              {maxStartups: hosts, login: time.Second, down: 20, within: 135 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, began := newPacer(Shell("").maxLogins(), hosts), time.Now()
				var startups, failed atomic.Int32
				var all sync.WaitGroup
				for host := range int32(hosts) {
					login := func() (bool, error) {
						defer startups.Add(-1)
						switch {
						case startups.Add(1) > c.maxStartups:
							return true, errors.New("refused")
						case host < c.down:
							time.Sleep(2 * time.Minute)
							return true, errors.New("timed out")
						}
						time.Sleep(c.login)
						return false, nil
					}
					all.Go(func() {
						if p.run(t.Context(), login) != nil {
							failed.Add(1)
						}
					})
				}
				if all.Wait(); failed.Load() != c.down || time.Since(began) > c.within {
					t.Errorf("%d logins failed, in %v; want %d, within %v", failed.Load(), time.Since(began), c.down, c.within)
				}
			})
		})
	}
}
