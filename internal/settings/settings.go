// Package settings works out how a client reaches its cluster: from flags, then from
// variables, and then from a configuration, which is a folder with a config.json.
package settings

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Settings are named after their flags.
type Settings struct {
	Addr      []string
	TokenFile string
	TLSCA     string
	Namespace string
	StateDir  string // stands in for Addr, TokenFile and TLSCA
	Timeout   time.Duration
}

// Variables are those that say which cluster is meant, and how to get in.
var Variables = []string{"NSD_ADDR", "NSD_TOKEN_FILE", "NSD_TLS_CA", "NSD_NAMESPACE", "NSD_STATE_DIR", "NSD_CONFIG", "NSD_DEFAULT_ADDR"}

// Resolve completes the settings that flags give. config is the folder that a flag names, if any.
func Resolve(flags Settings, config string) (Settings, error) {
	if flags.StateDir != "" && (flags.Addr != nil || flags.TokenFile != "" || flags.TLSCA != "") {
		return flags, errors.New("--state-dir stands in for --addr, --token-file and --tls-ca; give it or them")
	}
	addr := os.Getenv("NSD_ADDR")
	if addr == os.Getenv("NSD_DEFAULT_ADDR") { // a launcher has set it, and no user has said to trust it
		addr = ""
	}
	s := flags.over(Settings{
		Addr: SplitAddrs(addr), TokenFile: os.Getenv("NSD_TOKEN_FILE"), TLSCA: os.Getenv("NSD_TLS_CA"),
		Namespace: os.Getenv("NSD_NAMESPACE"), StateDir: os.Getenv("NSD_STATE_DIR"),
	})
	named := cmp.Or(config, os.Getenv("NSD_CONFIG"))
	var file Settings
	var err error
	if dir := cmp.Or(named, defaultDir()); dir != "" {
		file, err = Read(dir)
	}
	switch {
	case err != nil:
		return s, err
	case !s.isElsewhere(file):
		s = s.over(file)
	case named != "" && s.StateDir == "":
		file.TokenFile = ""
		s = s.over(file)
	}
	if s.StateDir != "" {
		s.Addr, s.TokenFile, s.TLSCA = nil, "", ""
	}
	return s, nil
}

// over fills in what s lacks. Its addresses override a state folder too.
func (s Settings) over(under Settings) Settings {
	if s.Addr == nil && s.StateDir == "" {
		s.Addr, s.StateDir = under.Addr, under.StateDir
	}
	s.TokenFile, s.TLSCA = cmp.Or(s.TokenFile, under.TokenFile), cmp.Or(s.TLSCA, under.TLSCA)
	s.Namespace, s.Timeout = cmp.Or(s.Namespace, under.Namespace), cmp.Or(s.Timeout, under.Timeout)
	return s
}

// isElsewhere reports whether s names a server that a configuration does not.
func (s Settings) isElsewhere(file Settings) bool {
	bare := func(addr string) string {
		if file.TLSCA != "" {
			return strings.TrimPrefix(addr, "https://")
		}
		return strings.TrimPrefix(addr, "http://")
	}
	return s.StateDir != "" || slices.ContainsFunc(s.Addr, func(addr string) bool {
		return !slices.ContainsFunc(file.Addr, func(own string) bool { return bare(own) == bare(addr) })
	})
}

// SplitAddrs splits a list with commas, which may end in one. An empty text gives nil.
func SplitAddrs(text string) []string {
	if text == "" {
		return nil
	}
	addrs := strings.Split(strings.TrimSuffix(strings.TrimSpace(text), ","), ",")
	for i, addr := range addrs {
		addrs[i] = strings.TrimSpace(addr)
	}
	return addrs
}

// defaultDir is empty if it has no configuration. It follows XDG on every system, so
// that both clients look in one place.
func defaultDir() string {
	home, _ := os.UserHomeDir()
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(cmp.Or(home, "/"), ".config")), "nsd")
	if _, err := os.Stat(filepath.Join(dir, FileName)); err != nil {
		return ""
	}
	return dir
}
