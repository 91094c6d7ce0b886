package metadata_test

import (
	"flag"
	"testing"
)

// TestMain fixes the seed. -rapid.seed=N picks another, and 0 a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
