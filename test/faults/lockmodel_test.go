package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const usersPerLock = 5

// A lockState is one lock, its users' leases and the counter that it guards.
type lockState struct {
	arrivals    [usersPerLock]int // the users, in the order in which they joined
	joined      int
	left, ended [usersPerLock]bool
	tokens      [usersPerLock]uint64 // 0 until somebody has been told it
	sum         int64
}

// line returns the holders and then the waiters.
func (state lockState) line() []int {
	return slices.DeleteFunc(state.arrivals[:state.joined], func(user int) bool { return state.left[user] || state.ended[user] })
}

// tell fits a token: a user has only one, and those who came later have higher ones.
func (state *lockState) tell(user int, token uint64) bool {
	if told := state.tokens[user]; told != 0 {
		return told == token
	}
	state.tokens[user] = token
	var last uint64
	for _, user := range state.arrivals[:state.joined] {
		if token := state.tokens[user]; token != 0 {
			if token <= last {
				return false
			}
			last = token
		}
	}
	return token != 0
}

// A lockStep changes the state (join, leave, end, add), or is what a caller saw of it.
type lockStep struct {
	span
	verb        string
	limit, user int
	try         bool
	token       uint64 // 0 if the user was told to wait
	sum         int64  // 0 if an add was fenced
	holders     []seenHolder
	waiting     int
}

type seenHolder struct {
	user  int
	token uint64
}

func (s lockStep) String() string {
	return fmt.Sprintf("%s user=%d limit=%d try=%t: token=%d sum=%d holders=%v waiting=%d (%v)",
		s.verb, s.user, s.limit, s.try, s.token, s.sum, s.holders, s.waiting, s.span)
}

func (s lockStep) apply(state lockState) (lockState, bool) {
	line := state.line()
	place := slices.Index(line, s.user)
	holds, fits := place >= 0 && place < s.limit, true
	switch s.verb {
	case "join":
		if !state.ended[s.user] && !slices.Contains(state.arrivals[:state.joined], s.user) && (!s.try || len(line) < s.limit) {
			state.arrivals[state.joined] = s.user
			state.joined++
		}
	case "leave":
		state.left[s.user] = true
	case "end":
		fits, state.ended[s.user] = s.open() || !state.ended[s.user], true
	case "add":
		if holds {
			state.sum++
		}
		fits = s.open() || holds && s.sum == state.sum || !holds && s.sum == 0
	case "live", "ended":
		fits = state.ended[s.user] == (s.verb == "ended")
	case "told":
		fits = holds && state.tell(s.user, s.token) || place >= s.limit && s.token == 0
	case "sum":
		fits = s.sum == state.sum
	case "get":
		fits = len(s.holders) == min(len(line), s.limit) && s.waiting == len(line)-len(s.holders)
		for i, h := range s.holders {
			fits = fits && line[i] == h.user && state.tell(h.user, h.token)
		}
	}
	return state, fits
}

func TestLockModelJudges(t *testing.T) {
	at := func(when time.Duration, verb string, user int) lockStep {
		return lockStep{span: during(when, when), verb: verb, limit: 1, user: user}
	}
	told := func(when time.Duration, user int, token uint64) lockStep {
		s := at(when, "told", user)
		s.token = token
		return s
	}
	added := func(when time.Duration, user int, sum int64) lockStep {
		s := at(when, "add", user)
		s.sum = sum
		return s
	}
	mayTimeOut := lockStep{span: during(10, never), verb: "end", limit: 1}
	// User 0 holds the lock under the token 5, and 1 and 2 wait.
	then := func(steps ...lockStep) []lockStep {
		return append(steps, at(1, "join", 0), told(2, 0, 5), at(3, "join", 1), at(4, "join", 2), mayTimeOut)
	}
	judge(t, []judged[lockStep]{
		{"handed on", true, then(added(5, 0, 1), at(6, "leave", 0), told(7, 1, 6), added(8, 0, 0), added(9, 1, 2))},
		{"a timeout hands it on", true, then(told(11, 1, 6), at(12, "ended", 0), added(13, 0, 0))},
		{"two holders", false, then(told(5, 1, 6))},
		{"out of order", false, then(at(5, "leave", 0), told(6, 2, 6))},
		{"a token that does not rise", false, then(at(5, "leave", 0), told(6, 1, 5))},
		{"a write after a later grant", false, then(told(11, 1, 6), added(12, 0, 1))},
		{"a holder is fenced", false, then(added(5, 0, 0))},
		{"a lease ends early", false, then(at(9, "ended", 0))},
		{"a lease comes back", false, then(at(11, "ended", 0), at(12, "live", 0))},
		{"nobody gets it", false, then(at(5, "leave", 0), told(6, 1, 0))},
	})
}
