package notify

import "testing"

func TestThoseWhoLeaveAreForgotten(t *testing.T) {
	var waiters Waiters
	var workers Workers
	_, stopWoken := waiters.Watch(Tag("a"), Index)
	_, stopAsleep := waiters.Watch(Tag("b"))
	_, leaveWoken := workers.Join(7)
	_, leaveAsleep := workers.Join(7)
	waiters.Wake([]Topic{Index})
	workers.Wake(7, 1)

	stopWoken()
	stopAsleep()
	leaveWoken(0)
	leaveAsleep(0)
	if len(waiters.byTopic) != 0 || len(workers.queues) != 0 {
		t.Errorf("left behind: %v and %v", waiters.byTopic, workers.queues)
	}
}
