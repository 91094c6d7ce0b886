package statedir

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/table/record"
)

const (
	clusterFile = "cluster"
	endFile     = "ended"
	segmentsDir = "segments"
	baseFile    = "base"
	draftsDir   = "drafts"
	snapshotExt = ".snapshot"
	packExt     = ".pack"
)

type cluster struct {
	ID    string `codec:"id"`
	First string `codec:"first"` // segment
}

// A commit is what one record holds. With only its owner, it is a sign of life.
type commit struct {
	Cluster string  `codec:"cluster"`
	Number  uint64  `codec:"number"`
	Server  Server  `codec:"server"`
	Entries []Entry `codec:"entries,omitempty"`
	Next    string  `codec:"next,omitempty"` // the segment of the next record
	Ended   bool    `codec:"ended,omitempty"`
}

// A Server is the process that owns a folder.
type Server struct {
	ID   string `codec:"id"`
	Host string `codec:"host"`
	PID  int    `codec:"pid"`
	// Contact has no addresses while the server starts or stops.
	Contact Contact `codec:"contact"`
}

// A Contact is how clients reach a server.
type Contact struct {
	Addrs []string `codec:"addrs,omitempty"`
	Token string   `codec:"token,omitempty"`
	CA    []byte   `codec:"ca,omitempty"` // in PEM; nil without TLS
}

// An Entry is a command of the log. Indexes rise, and may skip.
type Entry struct {
	Index uint64 `codec:"index"`
	Term  uint64 `codec:"term"`
	Data  []byte `codec:"data"`
}

// A base is all of the log that comes before a segment.
type base struct {
	Snapshot string `codec:"snapshot,omitempty"`
	Bytes    int64  `codec:"bytes,omitempty"` // of the snapshot
	Packs    []pack `codec:"packs,omitempty"`
}

// A pack is a file of entries.
type pack struct {
	Name    string `codec:"name"`
	Entries int    `codec:"entries"`
}

// seal marks a value with this release's format, so that an older one leaves the folder alone.
func seal(value any) []byte { return record.SealAs(record.Format, value) }

func readSealed[T any](fsys FS, name string) (value T, err error) {
	data, err := fsys.ReadFile(name)
	if err != nil {
		return value, err
	}
	if err := record.Unseal(data, &value); err != nil {
		return value, fmt.Errorf("%s is %w", name, err)
	}
	return value, nil
}

// newName returns a name for what record number is the first to need. Nobody can
// have looked a random name up before, so its absence is never cached.
func newName(number uint64, ext string) string {
	return recordName(number) + "-" + storage.RandomID() + ext
}

func recordName(number uint64) string { return fmt.Sprintf("%012d", number) }

// numberOf returns 0 for a name that is neither a record's nor one of newName's.
func numberOf(name string) uint64 {
	digits, _, _ := strings.Cut(name, "-")
	number, _ := strconv.ParseUint(digits, 10, 64)
	return number
}

func inSegments(names ...string) string { return path.Join(segmentsDir, path.Join(names...)) }

func sizeOf(entries []Entry) (bytes int64) {
	for _, e := range entries {
		bytes += int64(len(e.Data))
	}
	return bytes
}
