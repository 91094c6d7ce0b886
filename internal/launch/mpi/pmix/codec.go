package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// A body is a row of fields. A field is a 32-bit count and that many items of one type, which is
// not named. Items within an item have no count. All is big-endian, with no padding.

// A kind is the number of a type.
type kind uint16

const (
	kindNone       kind = 0
	kindBool       kind = 1
	kindString     kind = 3
	kindSize       kind = 4
	kindPid        kind = 5
	kindInt        kind = 6
	kindUint       kind = 11
	kindUint16     kind = 13
	kindUint32     kind = 14
	kindUint64     kind = 15
	kindFloat      kind = 16
	kindDouble     kind = 17
	kindProc       kind = 22
	kindInfo       kind = 24
	kindBytes      kind = 27
	kindArray      kind = 39
	kindCompressed kind = 42
	kindVariable   kind = 46
)

// widths are the bytes of the types that are plain numbers.
var widths = map[kind]int{
	kindBool: 1, 2: 1, 7: 1, 12: 1, 30: 1, 31: 1, 32: 1, 33: 1, 34: 1, 37: 1,
	8: 2, kindUint16: 2, 36: 2,
	9: 4, kindUint32: 4, 20: 4, 35: 4, 40: 4,
	10: 8, kindUint64: 8, 19: 8,
}

const (
	wildcard = 0xfffffffe // the rank that stands for a whole world
	maxDepth = 8          // of arrays in arrays
)

// errMalformed marks input that is not PMIx. Nothing after it can be trusted.
var errMalformed = errors.New("malformed PMIx request")

// malformed quotes no value, as those may hold process memory.
func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMalformed, fmt.Sprintf(format, args...))
}

// A decoder reads one body. After its first error it returns zeros.
type decoder struct {
	rest  []byte
	err   error
	depth int
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) take(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		d.fail(malformed("it ends too soon"))
		return nil
	}
	taken, d.rest = d.rest[:n:n], d.rest[n:]
	return taken
}

func (d *decoder) uint(width int) (n uint64) {
	for _, b := range d.take(uint64(width)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// field reads the count of a field that has one item.
func (d *decoder) field() *decoder {
	d.count(1)
	return d
}

func (d *decoder) count(want uint64) {
	if got := d.uint(4); got != want {
		d.fail(malformed("a field has %d items in place of %d", got, want))
	}
}

// native reads a size or an int, whose width is the sender's, and so is named.
func (d *decoder) native() uint64 {
	width, known := widths[kind(d.uint(2))]
	if !known {
		d.fail(malformed("a size is no number"))
	}
	return d.uint(width)
}

func (d *decoder) string() string { return string(bytes.TrimSuffix(d.take(d.uint(4)), []byte{0})) }

func (d *decoder) bytes() []byte { return d.take(d.native()) }

func (d *decoder) proc() mpi.Proc { return mpi.Proc{World: d.string(), Rank: d.rank()} }

func (d *decoder) rank() int {
	if rank := d.uint(4); rank != wildcard {
		return int(min(rank, math.MaxInt32))
	}
	return mpi.AllRanks
}

// items reads n of them. Each takes a byte at least, so a false n costs nothing.
func items[Item any](d *decoder, n uint64, item func() Item) (all []Item) {
	if n > uint64(len(d.rest)) {
		d.fail(malformed("a list is longer than its message"))
	}
	for ; n > 0 && d.err == nil; n-- {
		all = append(all, item())
	}
	return all
}

// list reads a field that holds a size and, unless that is 0, one with so many items.
func list[Item any](d *decoder, item func() Item) []Item {
	n := d.field().native()
	if n > 0 {
		d.count(n)
	}
	return items(d, n, item)
}

// A value is an item along with its type.
type value struct {
	kind   kind
	number uint64
	text   string
	packed []byte // all of it, as it came
}

func (d *decoder) value() value {
	start := d.rest
	v := d.item(kind(d.uint(2)))
	v.packed = start[:len(start)-len(d.rest)]
	return v
}

func (d *decoder) item(k kind) value {
	v := value{kind: k}
	switch k {
	case kindNone:
		v.number = 1 // a flag that is given with no value
	case kindString, kindFloat, kindDouble:
		v.text = d.string()
	case kindSize, kindPid, kindInt, kindUint:
		v.number = d.native()
	case kindBytes, kindCompressed:
		d.bytes()
	case kindProc:
		d.proc()
	case kindVariable:
		_, _, _ = d.string(), d.string(), d.take(1)
	case kindInfo, kindArray:
		d.skipNested(k)
	default:
		width, known := widths[k]
		if !known { // values carry no length, so the rest cannot be read
			d.fail(fmt.Errorf("%w: a value of type %d", errUnsupported, k))
		}
		v.number = d.uint(width)
	}
	return v
}

func (d *decoder) skipNested(k kind) {
	d.depth++
	defer func() { d.depth-- }()
	if d.depth > maxDepth {
		d.fail(malformed("values are nested more than %d deep", maxDepth))
	} else if k == kindInfo {
		d.info()
	} else if element, n := kind(d.uint(2)), d.native(); element != kindNone {
		items(d, n, func() (nothing struct{}) {
			d.item(element)
			return nothing
		})
	}
}

// An info is a named value, as for an option.
type info struct {
	key string
	value
}

func (d *decoder) info() info {
	key, _ := d.string(), d.take(4) // its flags
	return info{key, d.value()}
}

type infos []info

func (d *decoder) infos() infos { return list(d, d.info) }

// get returns zeros for a key that is absent.
func (all infos) get(key string) value {
	for _, i := range all {
		if i.key == key {
			return i.value
		}
	}
	return value{}
}

// An encoder is a body so far. Each method returns a longer one.
type encoder []byte

func (e encoder) uint16(n int) encoder { return binary.BigEndian.AppendUint16(e, uint16(n)) }
func (e encoder) uint32(n int) encoder { return binary.BigEndian.AppendUint32(e, uint32(n)) }
func (e encoder) kind(k kind) encoder  { return e.uint16(int(k)) }

// field starts a field of one item.
func (e encoder) field() encoder { return e.uint32(1) }

func (e encoder) size(n uint64) encoder { return binary.BigEndian.AppendUint64(e.kind(kindUint64), n) }

func (e encoder) string(s string) encoder { return append(append(e.uint32(len(s)+1), s...), 0) }

func (e encoder) bytes(b []byte) encoder { return append(e.size(uint64(len(b))), b...) }

func (e encoder) proc(p mpi.Proc) encoder {
	if p.Rank == mpi.AllRanks {
		return binary.BigEndian.AppendUint32(e.string(p.World), wildcard)
	}
	return e.string(p.World).uint32(p.Rank)
}

// list starts one of n items, which must not be 0.
func (e encoder) list(n int) encoder { return e.field().size(uint64(n)).uint32(n) }

// pair starts a field that holds a key and a value of a type.
func (e encoder) pair(key string, k kind) encoder { return e.field().string(key).kind(k) }
