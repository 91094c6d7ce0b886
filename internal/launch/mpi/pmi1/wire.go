package pmi1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
)

const (
	maxLineBytes  = 64 << 10
	maxSpawnBytes = 1 << 20 // of all the lines of one spawn request
)

// errMalformed marks input that is not PMI. Nothing after it can be trusted.
var errMalformed = errors.New("malformed PMI request")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMalformed, fmt.Sprintf(format, args...))
}

// A request is one line of name=value words, or the many lines of a spawn.
type request struct {
	cmd    string
	fields map[string]string
	spawn  mpi.Spawn
}

// A reader parses what one rank sends.
type reader struct{ lines *bufio.Scanner }

func newReader(r io.Reader) reader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(wholeLines)
	return reader{lines}
}

// wholeLines drops a last line that has no end: its writer was killed.
func wholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	return bufio.ScanLines(data, false)
}

func (r reader) line() (string, error) {
	switch {
	case r.lines.Scan():
		return r.lines.Text(), nil
	case errors.Is(r.lines.Err(), bufio.ErrTooLong):
		return "", malformed("a line is longer than %d bytes", maxLineBytes)
	}
	return "", io.EOF
}

// next returns a request, [io.EOF] or [errMalformed].
func (r reader) next() (request, error) {
	line, err := r.line()
	for err == nil && strings.TrimSpace(line) == "" {
		line, err = r.line()
	}
	switch {
	case err != nil:
		return request{}, err
	case line == spawnStart:
		spawn, err := r.spawn()
		return request{cmd: "spawn", spawn: spawn}, err
	}
	return parseLine(line)
}

// parseLine quotes no value in its errors, as those may hold process memory.
func parseLine(line string) (request, error) {
	if !strings.HasPrefix(line, "cmd=") {
		return request{}, malformed("a line starts with %.16q and not with cmd=", line)
	}
	fields := map[string]string{}
	for rest := line; rest != ""; rest = strings.TrimLeft(rest, " ") {
		name, after, ok := strings.Cut(rest, "=")
		if !ok || name == "" || strings.Contains(name, " ") {
			return request{}, malformed("cmd=%.32q has a word that is not name=value", fields["cmd"])
		}
		fields[name], rest = cutValue(fields["cmd"], name, after)
	}
	if fields["cmd"] == "spawn" {
		return request{}, malformed("a spawn starts with %s", spawnStart)
	}
	return request{cmd: fields["cmd"], fields: fields}, nil
}

// cutValue finds the end of a value. Clients escape nothing, so some hold spaces.
func cutValue(cmd, name, text string) (value, rest string) {
	switch name {
	case "value", "port", "message", "error_msg":
		return text, ""
	case "service":
		if i := strings.LastIndex(text, " port="); i >= 0 && cmd == "publish_name" {
			return text[:i], text[i:]
		}
		return text, ""
	}
	value, rest, _ = strings.Cut(text, " ")
	return value, rest
}

const spawnStart, spawnEnd = "mcmd=spawn", "endcmd"

// spawn reads a block of lines for each program, after the first line of the first.
func (r reader) spawn() (mpi.Spawn, error) {
	spawn := mpi.Spawn{Values: map[string][]byte{}}
	b := block{}
	for size := 0; size <= maxSpawnBytes; {
		line, err := r.line()
		if err != nil {
			return spawn, err
		}
		size += len(line) + 1
		if line != spawnEnd {
			name, value, ok := strings.Cut(line, "=")
			if !ok {
				return spawn, malformed("a line of a spawn is not name=value; an argument cannot hold a line break")
			}
			b[name] = value
			continue
		}
		if last, err := b.addTo(&spawn); last || err != nil {
			return spawn, err
		}
		b = block{}
	}
	return spawn, malformed("a spawn is longer than %d bytes", maxSpawnBytes)
}

// A block is the fields of one program of a spawn.
type block map[string]string

func (b block) addTo(spawn *mpi.Spawn) (last bool, err error) {
	ranks, _ := strconv.ParseInt(b["nprocs"], 10, 32)
	total, _ := strconv.Atoi(b["totspawns"])
	if ranks < 1 || total < 1 || b["execname"] == "" {
		return false, malformed("a spawn needs execname, and nprocs and totspawns of 1 or more")
	}
	p := mpi.Program{Ranks: int(ranks), Args: []string{b["execname"]}}
	for i := 1; b.has("arg", i); i++ {
		p.Args = append(p.Args, b.at("arg", i))
	}
	for i := 0; b.has("info_key_", i); i++ {
		switch value := b.at("info_val_", i); b.at("info_key_", i) {
		case "wdir":
			p.Dir = value
		case "path":
			p.Path = value
		}
	}
	for i := 0; b.has("preput_key_", i); i++ {
		spawn.Values[b.at("preput_key_", i)] = []byte(b.at("preput_val_", i))
	}
	spawn.Programs = append(spawn.Programs, p)
	return len(spawn.Programs) >= total, nil
}

func (b block) at(name string, i int) string { return b[name+strconv.Itoa(i)] }

func (b block) has(name string, i int) bool {
	_, ok := b[name+strconv.Itoa(i)]
	return ok
}
