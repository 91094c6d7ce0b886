package api

import "cmp"

// A Condition guards a batch, of which nothing is applied unless all its conditions hold.
// It names either a lock or a key.
type Condition struct {
	// Lock must still be held under FencingToken, or the batch is [Fenced].
	Lock         string `json:"lock,omitzero"          codec:"lock,omitempty"`
	FencingToken uint64 `json:"fencing_token,omitzero" codec:"fencing_token,omitempty"`
	// Key must have Version, or be absent if that is 0, or the batch is [PreconditionFailed].
	Job     *uint32 `json:"job,omitzero"     codec:"job,omitempty"`
	Key     string  `json:"key,omitzero"     codec:"key,omitempty"`
	Version *uint64 `json:"version,omitzero" codec:"version,omitempty"`
}

// CheckConditions refuses conditions that are wrong whatever the state.
func CheckConditions(conditions []Condition) error {
	if len(conditions) > MaxBatch {
		return TooLarge.Errorf("if has %d conditions; the limit is %d", len(conditions), MaxBatch)
	}
	for i, c := range conditions {
		if err := AsError(c.validate()); err != nil {
			return err.Code.Errorf("if[%d]: %s", i, err.Message)
		}
	}
	return nil
}

func (c Condition) validate() error {
	onLock, onKey := c.Lock != "" || c.FencingToken != 0, c.Job != nil || c.Key != "" || c.Version != nil
	switch {
	case onLock == onKey:
		return BadRequest.Errorf("give either a lock and its fencing_token, or a key and its version")
	case onLock:
		return cmp.Or(CheckName("lock", c.Lock), checkGiven("fencing_token", c.FencingToken))
	case c.Version == nil:
		return BadRequest.Errorf("version is missing; give 0 for a key that must be absent")
	}
	return CheckName("key", c.Key)
}
