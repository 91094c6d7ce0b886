package replica

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // a default: these tests mostly wait
	os.Exit(m.Run())
}
