package fsm

// No request is taken at format 1, but a log of that format is replayed until the entry
// that raises it. It holds no operation or field that came later, so no row asks for
// format 2. Its entries differ from later ones in this, each behind a Format() of 2:
//
//   - They record no event, time, label or idle time, and blame no member for a failure.
//   - A task remembers no worker that it failed on, and a claim is bounded only by its reply.
//   - They have no quota but the header's Full, which does not hold back a claim.
//   - A full retry table refuses deletes too, and a batch's replies have no bound.
//   - The one namespace counts the job IDs alone.

// raise sets a higher format, and starts what format 1 did not keep.
func (t *tx) raise(format int) {
	if t.all.Format() < 2 {
		t.all.Default().History.Begin(t.all.NowMs)
	}
	t.all.Raised = format
	t.all.Default().CountJobs()
}
