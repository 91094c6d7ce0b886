package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// fakeMachines makes each machine a folder, where systemctl runs the installed unit's command.
const fakeMachines = `
export NSD_SERVE_BACKUP_EVERY=300ms NSD_SERVE_BACKUP_KEEP=3
within() { sed -E "s,/usr/local/bin/,,; s,/(etc|var)/,$root/\1/,g"; }
ssh() { (root=$PWD/$1; mkdir -p "$root/etc/systemd/system"; eval "$(printf '%s\n' "$2" | within)"); }
sudo() { [ "$1" != -u ] || shift 2; "$@"; }
useradd() { :; }
install() { shift 5; mkdir -p "$@"; }
systemctl() {
	case $1 in
	reload) kill -HUP "$(cat "$root/pid")" ;;
	stop) kill "$(cat "$root/pid")"; while [ -e "$root/pid" ]; do sleep 0.02; done ;;
	*) ($(sed -n 's/^ExecStart=//p' "$root/etc/systemd/system/nsd.service" | within) &
		echo $! >"$root/pid"; wait; rm "$root/pid") </dev/null >>"$root/log" 2>&1 & ;;
	esac
}`

// freePair returns an address whose next port is free too.
func freePair(t *testing.T) string {
	for {
		first, second := netip.MustParseAddrPort(testcluster.FreeAddr(t)), netip.MustParseAddrPort(testcluster.FreeAddr(t))
		if second.Port() == first.Port()+1 {
			return first.String()
		}
	}
}

// A reader follows the manual, on machines that are folders.
type reader struct {
	*shell
	dir   string
	addrs map[string]string // by server
}

// follow runs the commands under a heading.
func (r reader) follow(page, heading string) {
	r.t.Helper()
	section := regexp.MustCompile(`(?s)\n#+ ` + heading + `\n(.*?)\n#`).FindString(readText(r.t, "../../docs", page))
	for id, addr := range r.addrs {
		section = strings.ReplaceAll(section, id+"="+id+".example", id+"="+addr)
	}
	steps := stepsOf(section)
	if len(steps) == 0 {
		r.t.Fatalf("%s has no commands under %q", page, heading)
	}
	for _, step := range steps {
		step.output = regexp.MustCompile(`on \w\.example\.`).ReplaceAllString(step.output, "on "+testcluster.Host+".")
		r.run(step)
	}
}

func (r reader) certificateOf(id string) string {
	roots, err := certpool.Read(filepath.Join(r.dir, "teammate/ca.pem"))
	must(r.t, err)
	conn, err := tls.Dial("tcp", r.addrs[id], &tls.Config{RootCAs: roots})
	must(r.t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
}

func TestTheManualFromANewClusterToARestore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "deploy/systemd"), os.DirFS("../../deploy/systemd")))
	r := reader{startShell(t, dir), dir, map[string]string{"a": freePair(t), "b": freePair(t), "c": freePair(t), "d": freePair(t)}}
	r.run(pageStep{command: fakeMachines})
	r.follow("install.md", "Set up a cluster")
	r.follow("install.md", "systemd")
	r.follow("install.md", "Add a teammate")
	r.makeMistakes()

	old := r.certificateOf("c")
	r.follow("install.md", "Renew the certificates")
	testcluster.Eventually(t, "the new certificate", func() error {
		if r.certificateOf("c") == old {
			return fmt.Errorf("it is still %s", old)
		}
		return nil
	})

	r.run(pageStep{"nsd backup - >piped.bak", "standard output: …\n"})
	r.awaitBackupAfter("piped.bak")
	r.follow("operating.md", "Restore a backup")
	r.run(pageStep{"nsd tag assign first second --config teammate", "2000\n1002001\n"})

	r.follow("operating.md", "Add, remove or replace a server")
	r.run(pageStep{"until nsd status --json --addr " + r.addrs["d"] + ` 2>&1 | grep -q '"id":"d"[^}]*"voter":true'; do sleep 0.05; done`, ""})
	r.run(pageStep{"nsd du --jobs 0 | tr -s ' '", "WHAT SIZE KINDS\nnamespace default …\ncluster …\n"})
}

func (r reader) makeMistakes() {
	r.run(pageStep{command: `cp -R cluster before; cp -R cluster/a odd; sed 's/"id"/"name"/' cluster/a/config.json >odd/config.json`})
	for command, message := range map[string]string{
		"init other --servers a=a..example":         `--servers: "a..example" is not a host name…`,
		"init cluster --servers a=localhost":        "the folder cluster exists, and has a cluster; use --add or --renew…",
		"init teammate --servers a=localhost":       "the folder teammate exists, and is not empty…",
		"init cluster --add A=localhost":            `there is a server "a" already; if one has left the cluster, delete its folder in cluster`,
		"init teammate --renew":                     "…; give the folder that nsd init --servers made",
		"token create second --config-out teammate": "the folder teammate exists, and is not empty…",
		"serve --config odd":                        `odd/config.json: a server has no setting "name"; it has …`,
		"serve --config cluster/admin":              `cluster/admin/config.json: a server has no setting "addr"…`,
		"status --config cluster/a":                 `…: a client has no setting "advertise_http"…`,
	} {
		r.run(pageStep{"nsd " + command, "nsd: " + message + "\n"})
	}
	r.run(pageStep{"diff -r before cluster && ! test -e other && nsd token list | cut -f 1", "teammate\n"})
}

// awaitBackupAfter waits until the server a has a scheduled backup with all that another has.
func (r reader) awaitBackupAfter(other string) {
	indexOf := func(path string) uint64 {
		data, _ := os.ReadFile(path) // it may have just been pushed out
		index, _ := nsd.VerifyBackup(bytes.NewReader(data))
		return index
	}
	want := indexOf(filepath.Join(r.dir, other))
	testcluster.Eventually(r.t, "a scheduled backup", func() error {
		paths, _ := filepath.Glob(filepath.Join(r.dir, "a.example/var/backups/nsd/*.bak"))
		if want == 0 || len(paths) == 0 || indexOf(paths[len(paths)-1]) < want {
			return fmt.Errorf("none of %q has the index %d", paths, want)
		}
		return nil
	})
}
