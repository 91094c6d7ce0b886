package replica

import (
	"testing"
	"time"
)

func TestTheLimitOnSilenceFollowsWhatWasSeen(t *testing.T) {
	const ms, leftToRaft = time.Millisecond, 0
	// A stretch of time has a message after each gap, and ticks that are late by delay.
	type stretch struct {
		term               uint64
		length, gap, delay time.Duration
	}
	steady := stretch{1, time.Second, 40 * ms, ms}
	for name, test := range map[string]struct {
		past []stretch
		want time.Duration
	}{
		"a steady leader":              {[]stretch{steady}, 200 * ms},
		"no leader yet":                {nil, leftToRaft},
		"a new leader":                 {[]stretch{steady, {2, 200 * ms, 40 * ms, 0}}, leftToRaft},
		"a deposed leader's messages":  {[]stretch{{2, time.Second, 40 * ms, 0}, {1, 100 * ms, 20 * ms, 0}}, 100 * ms},
		"a slow link":                  {[]stretch{{1, 1200 * ms, 120 * ms, 0}}, 360 * ms},
		"a busy machine":               {[]stretch{{1, time.Second, 40 * ms, 30 * ms}}, 300 * ms},
		"an overloaded machine":        {[]stretch{{1, time.Second, 40 * ms, 80 * ms}, steady}, leftToRaft},
		"a link that was just down":    {[]stretch{steady, {1, time.Minute, time.Minute, 0}, steady}, leftToRaft},
		"a link that was down earlier": {[]stretch{steady, {1, time.Minute, time.Minute, 0}, {1, 40 * time.Second, 40 * ms, 0}}, 200 * ms},
	} {
		d, now := newSilenceDetector(electionTimeout), time.Now()
		for _, s := range test.past {
			for passed := silenceTick; passed <= s.length; passed += silenceTick {
				now = now.Add(silenceTick)
				if d.tick(now, s.delay); passed%s.gap == 0 {
					d.hear(s.term, now)
				}
			}
		}
		var got time.Duration
		for passed := silenceTick; passed <= 2*electionTimeout && got == 0; passed += silenceTick {
			if d.tick(now.Add(passed), 0); d.isSilent() {
				got = passed
			}
		}
		if got != test.want {
			t.Errorf("after %s, it found silence after %v, not %v", name, got, test.want)
		}
	}
}
