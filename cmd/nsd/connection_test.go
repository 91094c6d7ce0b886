package main

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/lines"
	"github.com/nsd/nsd/internal/settings"
)

// settingsTable is the table that the Python client is tested with too.
type settingsTable struct {
	Addresses []struct {
		Text string
		Want []string
	}
	TokenFiles []struct {
		settingsFile
		Want string
	} `json:"token_files"`
	CAFiles []struct {
		settingsFile
		Want []string
	} `json:"ca_files"`
	Configurations []struct {
		settingsFile
		Env, Flags map[string]string
		Want       struct {
			Addr      []string
			TokenFile string `json:"token_file"`
			TLSCA     string `json:"tls_ca"`
			Namespace string
			StateDir  string `json:"state_dir"`
			Timeout   time.Duration
		}
		Error string
	}
	Certificates map[string]string
}

type settingsFile struct{ Name, Text, Newline, Encoding string }

func readSettingsTable(t *testing.T) (table settingsTable) {
	data, err := os.ReadFile("../../testdata/settings.json")
	if err := cmp.Or(err, json.Unmarshal(data, &table)); err != nil {
		t.Fatal(err)
	}
	if len(table.Addresses) == 0 || len(table.TokenFiles) == 0 || len(table.CAFiles) == 0 || len(table.Configurations) == 0 {
		t.Fatal("a part of the table is empty")
	}
	return table
}

func (table settingsTable) write(t *testing.T, f settingsFile) (path string) {
	text := os.Expand(f.Text, func(name string) string { return table.Certificates[name] })
	text, err := map[string]encoding.Encoding{
		"":         encoding.Nop,
		"latin-1":  charmap.ISO8859_1,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	}[f.Encoding].NewEncoder().String(strings.ReplaceAll(text, "\n", cmp.Or(f.Newline, "\n")))
	path = filepath.Join(t.TempDir(), "file")
	if err := cmp.Or(err, os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// checkSetting fails the test unless a variable is accepted or refused as wanted.
func checkSetting(t *testing.T, variable, value string, accepted bool) settings.Settings {
	var c connection
	clearSettings(t, t.TempDir())
	t.Setenv(variable, value)
	if _, err := kong.Must(&c, exactValues()).Parse(nil); err != nil {
		t.Fatal(err)
	}
	cl, err := c.ProvideClient()
	if err == nil {
		cl.Close()
	}
	if (err == nil) != accepted {
		t.Fatalf("%s=%q: the error is %v", variable, value, err)
	}
	target, _ := c.target()
	return target.Settings
}

func clearSettings(t *testing.T, home string) {
	for _, name := range append(settings.Variables, "XDG_CONFIG_HOME") {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
}

func TestConfigurations(t *testing.T) {
	table := readSettingsTable(t)
	for _, test := range table.Configurations {
		t.Run(test.Name, func(t *testing.T) {
			home := t.TempDir()
			dir := filepath.Join(home, ".config", "nsd")
			expand := strings.NewReplacer("${DIR}", dir, "${HOME}", home).Replace
			if err := cmp.Or(os.MkdirAll(dir, 0o700), os.Rename(table.write(t, test.settingsFile), filepath.Join(dir, "config.json"))); err != nil {
				t.Fatal(err)
			}
			clearSettings(t, home)
			for name, value := range test.Env {
				t.Setenv(name, expand(value))
			}
			var args []string
			for name, value := range test.Flags {
				args = append(args, "--"+strings.ReplaceAll(name, "_", "-"), expand(value))
			}
			var c connection
			if _, err := kong.Must(&c, exactValues()).Parse(args); err != nil {
				t.Fatal(err)
			}
			target, err := c.target()
			if (err != nil) != (test.Error != "") || err != nil && !strings.Contains(err.Error(), test.Error) {
				t.Fatalf("the error is %v, want %q", err, test.Error)
			} else if err != nil {
				return
			}
			want := settings.Settings(test.Want)
			want.TokenFile, want.TLSCA, want.StateDir, want.Timeout = expand(want.TokenFile), expand(want.TLSCA), expand(want.StateDir), target.Timeout
			if !reflect.DeepEqual(target.Settings, want) {
				t.Errorf("got %+v, want %+v", target.Settings, want)
			}
			if test.Flags != nil || want.TLSCA != "" {
				return
			}
			cfg, err := client.ConfigFromEnv()
			if got := (settings.Settings{Addr: cfg.Addrs, TokenFile: cfg.TokenFile, Namespace: cfg.Namespace, StateDir: cfg.StateDir, Timeout: want.Timeout}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("the Go client has %+v and %v, want %+v", got, err, want)
			}
		})
	}
}

func TestAddressSettings(t *testing.T) {
	for _, test := range readSettingsTable(t).Addresses {
		t.Run(test.Text, func(t *testing.T) {
			c := checkSetting(t, "NSD_ADDR", test.Text, test.Want != nil)
			if test.Want != nil && len(c.Addr) != len(test.Want) {
				t.Errorf("got %q, want %q", c.Addr, test.Want)
			}
		})
	}
}

func TestTokenFileSettings(t *testing.T) {
	table := readSettingsTable(t)
	for _, test := range table.TokenFiles {
		t.Run(test.Name, func(t *testing.T) {
			path := table.write(t, test.settingsFile)
			if checkSetting(t, "NSD_TOKEN_FILE", path, test.Want != ""); test.Want == "" {
				return
			}
			got, err := lines.ReadToken(path)
			if err == nil && test.Encoding == "latin-1" {
				got, err = charmap.ISO8859_1.NewDecoder().String(got)
			}
			if err != nil || got != test.Want {
				t.Errorf("got %q and %v, want %q", got, err, test.Want)
			}
		})
	}
}

func TestCAFileSettings(t *testing.T) {
	table := readSettingsTable(t)
	for _, test := range table.CAFiles {
		t.Run(test.Name, func(t *testing.T) {
			path := table.write(t, test.settingsFile)
			if checkSetting(t, "NSD_TLS_CA", path, test.Want != nil); test.Want == nil {
				return
			}
			want := x509.NewCertPool()
			for _, name := range test.Want {
				want.AppendCertsFromPEM([]byte(table.Certificates[name]))
			}
			if got, err := certpool.Read(path); err != nil || !got.Equal(want) {
				t.Errorf("it does not trust just %v; the error is %v", test.Want, err)
			}
		})
	}
}
