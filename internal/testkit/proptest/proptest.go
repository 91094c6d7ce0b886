// Package proptest makes property tests repeatable.
package proptest

import (
	"flag"
	"testing"
)

// Main runs the tests of a package that uses rapid, with a fixed seed.
// -rapid.seed=N picks another, and 0 a random one.
func Main(m *testing.M) {
	Seed()
	m.Run()
}

// Seed is for a package with a TestMain of its own.
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
