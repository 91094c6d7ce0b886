package main

import "testing"

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"4096": 4096, "1B": 1, "64KiB": 64 << 10, "2GiB": 2 << 30, "2 GiB": 2 << 30, "5MB": 5e6, "8388607TiB": 8388607 << 40,
		// Refused:
		"": 0, "0": 0, "-1": 0, "1.5GiB": 0, "GiB": 0, "2G": 0, "8388608TiB": 0,
	} {
		var got byteSize
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
