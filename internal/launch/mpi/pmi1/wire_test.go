package pmi1

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/launch/mpi"
)

const twoPrograms = `mcmd=spawn
nprocs=2
execname=./a b
totspawns=2
spawnssofar=1
arg1=x = y
arg2=
argcnt=2
preput_num=1
preput_key_0=PARENT_ROOT_PORT_NAME
preput_val_0=tag#0$
info_num=1
info_key_0=wdir
info_val_0=/tmp
endcmd
mcmd=spawn
nprocs=1
execname=c
totspawns=2
spawnssofar=2
argcnt=0
endcmd
`

func TestLinesAreParsedAsClientsSendThem(t *testing.T) {
	for line, want := range map[string]map[string]string{
		"cmd=barrier_in \r":                         {"cmd": "barrier_in"},
		"\ncmd=get  kvsname=k key=a":                {"cmd": "get", "kvsname": "k", "key": "a"},
		"cmd=put key=a value=b c=d ":                {"cmd": "put", "key": "a", "value": "b c=d "},
		"cmd=publish_name service=a b=c port=p#1$":  {"cmd": "publish_name", "service": "a b=c", "port": "p#1$"},
		"cmd=lookup_name service=a b=c":             {"cmd": "lookup_name", "service": "a b=c"},
		"cmd=publish_name service=a port=b port=c":  {"cmd": "publish_name", "service": "a port=b", "port": "c"},
		"cmd=lookup_name service=a port=b":          {"cmd": "lookup_name", "service": "a port=b"},
		"cmd=abort exitcode=3 message=it went away": {"cmd": "abort", "exitcode": "3", "message": "it went away"},
	} {
		if got, err := newReader(strings.NewReader(line + "\n")).next(); err != nil || !reflect.DeepEqual(got.fields, want) {
			t.Errorf("%q: got %q, %v; want %q", line, got.fields, err, want)
		}
	}
}

func TestSpawnOfTwoPrograms(t *testing.T) {
	got, err := newReader(strings.NewReader(twoPrograms)).next()
	want := mpi.Spawn{
		Programs: []mpi.Program{{Ranks: 2, Args: []string{"./a b", "x = y", ""}, Dir: "/tmp"}, {Ranks: 1, Args: []string{"c"}}},
		Values:   map[string][]byte{"PARENT_ROOT_PORT_NAME": []byte("tag#0$")},
	}
	if err != nil || !reflect.DeepEqual(got.spawn, want) {
		t.Fatalf("got %+v, %v; want %+v", got.spawn, err, want)
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestMalformedInputIsRefused(t *testing.T) {
	spawnThen := func(text string) io.Reader {
		return io.MultiReader(strings.NewReader("mcmd=spawn\n"), &endless{text: text})
	}
	for want, input := range map[string]io.Reader{
		"not with cmd=":           strings.NewReader("hello\n"),
		"not name=value":          strings.NewReader("cmd=get secret\n"),
		"starts with mcmd=spawn":  strings.NewReader("cmd=spawn\n"),
		"a line is longer":        &endless{text: "cmd="},
		"a spawn is longer":       spawnThen("arg1=x\n"),
		"is longer than 1048576":  spawnThen("nprocs=1\nexecname=a\ntotspawns=999999999\nendcmd\n"),
		"cannot hold a line":      spawnThen("\n"),
		"nprocs and totspawns of": spawnThen("nprocs=-1\nexecname=a\ntotspawns=1\nendcmd\n"),
	} {
		_, err := newReader(input).next()
		if !errors.Is(err, errMalformed) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(twoPrograms)
	f.Add("cmd=init pmi_version=1 pmi_subversion=1\ncmd=put kvsname=k key=a value=b c\ncmd=publish_name service=a b port=c\ncmd=abort")
	f.Fuzz(func(t *testing.T, input string) {
		for r, left := newReader(strings.NewReader(input)), strings.Count(input, "\n"); left >= 0; left-- {
			req, err := r.next()
			if errors.Is(err, io.EOF) || errors.Is(err, errMalformed) {
				return
			} else if err != nil {
				t.Fatal(err)
			}
			if req.cmd == "spawn" && len(req.spawn.Programs) == 0 {
				t.Fatal("a spawn has no program")
			}
			for _, p := range req.spawn.Programs {
				if p.Ranks < 1 || p.Args[0] == "" {
					t.Fatalf("the program %+v cannot be started", p)
				}
			}
			key, value := req.fields["key"], req.fields["value"]
			if strings.ContainsAny(key, " \n") || strings.Contains(value, "\n") {
				t.Fatalf("the put of %q and %q would not fit in an answer", key, value)
			}
		}
		t.Fatal("there were more requests than lines")
	})
}

func TestMapping(t *testing.T) {
	var uneven []int
	for i := range 100 {
		uneven = append(uneven, 1+i%2)
	}
	for want, ranks := range map[string][]int{
		"(vector,(0,1,4))":                 {4},
		"(vector,(0,2,2))":                 {2, 2},
		"(vector,(0,1,3),(1,2,1),(3,1,3))": {3, 1, 1, 3},
		"":                                 uneven,
	} {
		if got := mapping(ranks); got != want {
			t.Errorf("%v: got %q; want %q", ranks, got, want)
		}
	}
}
