package main

import (
	"cmp"
	"os"
	"testing"
)

func TestASecretsFileIsNotLeftOpenToEveryone(t *testing.T) {
	for mode, want := range map[os.FileMode]os.FileMode{0o644: 0o600, 0o664: 0o600, 0o640: 0o640} {
		f, err := os.CreateTemp(t.TempDir(), "token")
		if err := cmp.Or(err, f.Chmod(mode)); err != nil {
			t.Fatal(err)
		}
		keepPrivate(f)
		if info, err := f.Stat(); cmp.Or(err, f.Close()) != nil || info.Mode() != want {
			t.Errorf("%v: got %v, %v; want %v", mode, info, err, want)
		}
	}
}
