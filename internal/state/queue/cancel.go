package queue

// CancelAll fences every running attempt, for a job that closes with it. It takes
// constant time: those tasks read as pending at once, and are stored so when their
// workers go.
func (e *Edit) CancelAll() {
	if !e.head.Canceled {
		e.head.Canceled, e.head.CanceledMs = true, e.head.LastMs
		e.saveHead()
	}
}

// view returns t as callers see it.
func (h head) view(t *task) *task {
	if !h.Canceled || t == nil || t.State != running {
		return t
	}
	t = new(*t)
	t.State, t.EndedMs, t.Message = pending, h.CanceledMs, "the job was canceled"
	return t
}

// seenAs returns the stored states of the tasks that callers see in a state.
func (h head) seenAs(s state) []state {
	switch {
	case s == pending && h.Canceled:
		return []state{pending, retried, running}
	case s == pending:
		return []state{pending, retried}
	case s == running && h.Canceled:
		return nil
	}
	return []state{s}
}
