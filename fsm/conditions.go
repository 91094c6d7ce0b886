package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func checkConditionsFormat(conditions []api.Condition, format int) error {
	if len(conditions) > 0 && format < 3 {
		return state.NeedsUpgrade("a batch with conditions")
	}
	return nil
}

// checkConditions refuses the current command for the first of its conditions that does not hold.
func (t *tx) checkConditions() error {
	if err := checkConditionsFormat(t.command.If, t.Format()); err != nil {
		return err
	}
	for _, c := range t.command.If {
		if err := t.checkCondition(c); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) checkCondition(c api.Condition) error {
	if c.Version == nil {
		return t.Locks.CheckHeld(c.Lock, c.FencingToken)
	}
	if err := t.CheckScope(c.Job); err != nil {
		return err
	}
	return t.Meta.CheckVersion(c.Job, c.Key, *c.Version)
}
