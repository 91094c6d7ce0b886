package record

import "time"

// Time returns a stored time, which is in milliseconds since 1970. 0 is no time.
func Time(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
