package main

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// exactValues replaces two of kong's decoders. Its own turn invalid UTF-8 into
// U+FFFD, which would make two names one, and read the ID 010 as 8.
func exactValues() kong.Option {
	text := decoder(func(s string, target reflect.Value) error {
		target.SetString(s)
		return nil
	})
	decimal := decoder(func(s string, target reflect.Value) error {
		bits := target.Type().Bits()
		n, err := strconv.ParseUint(s, 10, bits)
		if err != nil {
			return fmt.Errorf("%q is not a number from 0 to %d", s, uint64(math.MaxUint64)>>(64-bits))
		}
		target.SetUint(n)
		return nil
	})
	return kong.OptionFunc(func(k *kong.Kong) error {
		for kind, mapper := range map[reflect.Kind]kong.Mapper{
			reflect.String: text, reflect.Uint16: decimal, reflect.Uint32: decimal, reflect.Uint64: decimal,
		} {
			if err := kong.KindMapper(kind, mapper).Apply(k); err != nil {
				return err
			}
		}
		return nil
	})
}

func decoder(set func(s string, target reflect.Value) error) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue(target.Kind().String())
		if err != nil {
			return err
		}
		return set(fmt.Sprint(token.Value), target)
	}
}

// A byteSize is written as 4096, 64MiB or 2GB.
type byteSize int64

var byteUnits = map[string]int64{
	"": 1, "B": 1,
	"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40,
	"kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12,
}

func (b *byteSize) UnmarshalText(text []byte) error {
	s := string(text)
	suffix := strings.TrimLeft(s, digits)
	n, err := strconv.ParseInt(strings.TrimSuffix(s, suffix), 10, 64)
	unit, known := byteUnits[strings.TrimSpace(suffix)]
	if err != nil || !known || n == 0 || n > math.MaxInt64/unit {
		return fmt.Errorf("%q is not a size; give a whole number above 0, such as 4096, 64MiB or 2GiB", s)
	}
	*b = byteSize(n * unit)
	return nil
}

// String rounds it for people.
func (b byteSize) String() string {
	for _, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if int64(b) >= byteUnits[unit] {
			return fmt.Sprintf("%.1f %s", float64(b)/float64(byteUnits[unit]), unit)
		}
	}
	return fmt.Sprintf("%d B", int64(b))
}

const digits = "0123456789"

// A peerList is written as a=HOST:PORT,b=HOST:PORT.
type peerList map[string]string

// UnmarshalText adds to the list, so that a repeated flag loses no server.
func (p *peerList) UnmarshalText(text []byte) (err error) {
	if len(text) > 0 { // a variable may be set to nothing
		*p, err = addPairs(*p, string(text), "ID=HOST:PORT")
	}
	return err
}

// addPairs reads a list with commas, whose items have the form KEY=VALUE, and returns them with the earlier ones.
func addPairs(earlier map[string]string, text, form string) (map[string]string, error) {
	pairs := map[string]string{}
	maps.Copy(pairs, earlier)
	for pair := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ","), ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if key == "" || value == "" {
			return nil, fmt.Errorf("%q is not of the form %s", pair, form)
		}
		if _, twice := pairs[key]; twice {
			return nil, fmt.Errorf("%q is listed twice", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}
