package history

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func aFilter(t *rapid.T, states ...api.JobState) Filter {
	return Filter{
		Label:  rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "label"),
		State:  rapid.SampledFrom(states).Draw(t, "state"),
		Active: rapid.Bool().Draw(t, "active"),
	}
}

func TestIndexAgreesWithAScan(t *testing.T) {
	const jobs = 8
	aJob := rapid.Uint32Range(0, jobs-1)
	rapid.Check(t, func(t *rapid.T) {
		x, all := NewIndex(), map[uint32]Filter{}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				job := aJob.Draw(t, "job")
				all[job] = aFilter(t, api.Open, api.Ready)
				x.Put(job, all[job])
			},
			"drop": func(t *rapid.T) {
				job := aJob.Draw(t, "job")
				delete(all, job)
				x.Drop(job)
			},
			"": func(t *rapid.T) {
				f, from, newest := aFilter(t, "", api.Open, api.Ready), aJob.Draw(t, "from"), rapid.Bool().Draw(t, "newest")
				var want []uint32
				for job := range uint32(jobs) {
					is, ok := all[job]
					if ok && (f.Label == "" || f.Label == is.Label) && (f.State == "" || f.State == is.State) &&
						(is.Active || !f.Active) && (job == from || job < from == newest) {
						want = append(want, job)
					}
				}
				if newest {
					slices.Reverse(want)
				}
				if got := slices.Collect(x.Jobs(f, from, newest)); !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
			},
		})
	})
}

// BenchmarkPage shows that a page costs the same however many jobs have finished.
func BenchmarkPage(b *testing.B) {
	for name, finished := range map[string]uint32{"none": 0, "100000": 100_000} {
		x := NewIndex()
		for job := range 10 + finished {
			x.Put(job, Filter{Label: "train", State: api.Finished})
		}
		for job := range uint32(10) {
			x.Put(job, Filter{Label: "train", State: api.Ready, Active: true})
		}
		for filter, f := range map[string]Filter{"active": {Active: true}, "state": {Label: "train", State: api.Ready}} {
			b.Run(filter+"/"+name, func(b *testing.B) {
				for b.Loop() {
					_ = slices.Collect(x.Jobs(f, 1<<31, true))
				}
			})
		}
	}
}
