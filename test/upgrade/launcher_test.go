package upgrade

import (
	"testing"

	"github.com/nsd/nsd/internal/testkit/scripttest"
)

// What the launcher has gained needs no history, and so works with servers that keep none.
func TestTodaysLauncherHealsAJobOnReleasedServers(t *testing.T) {
	released, today := versions(t)
	scripttest.Run(t, scripttest.Config{Files: scriptsIn(t, "testdata/launcher"), CLI: today.binary, Start: released.start})
}
