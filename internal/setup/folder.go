package setup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/settings"
)

// The names in a cluster's folder, and in the configurations within it.
const (
	adminFolder   = "admin"
	caFile        = "ca.pem"
	caKeyFile     = "ca-key.pem"
	certFile      = "cert.pem"
	keyFile       = "key.pem"
	tokenFile     = "token"
	readTokenFile = "read-token"
)

// files has the contents of each path within a folder.
type files map[string][]byte

func (f files) add(folder string, inner files) {
	for name, data := range inner {
		f[filepath.Join(folder, name)] = data
	}
}

// CheckNew refuses a folder unless it is missing or empty.
func CheckNew(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if len(entries) > 0 {
		return fmt.Errorf("the folder %s exists, and is not empty; give a new one", dir)
	}
	return err
}

// writeNew fills a new folder, for its owner alone. After a failure it has no files.
func (f files) writeNew(dir string) (err error) {
	if err := CheckNew(dir); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			f.remove(dir)
		}
	}()
	for name, data := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := writeFile(path, data); err != nil {
			return err
		}
	}
	return nil
}

func (f files) remove(dir string) {
	for name := range f {
		path := filepath.Join(dir, name)
		os.Remove(path)
		os.Remove(filepath.Dir(path)) // once it is empty
	}
}

func writeFile(path string, data []byte) error {
	return storage.WriteFile(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func encode[V any](fields map[string]V) []byte {
	text, _ := json.Marshal(fields, json.Deterministic(true), jsontext.Multiline(true)) // plain data
	return append(text, '\n')
}

// WriteClient makes a client's configuration in a new folder. ca is nil without TLS.
func WriteClient(dir string, addrs []string, token string, ca []byte) error {
	return clientFiles(addrs, token, ca).writeNew(dir)
}

func clientFiles(addrs []string, token string, ca []byte) files {
	f, config := files{tokenFile: []byte(token + "\n")}, settings.Settings{Addr: addrs, TokenFile: tokenFile}
	if ca != nil {
		f[caFile], config.TLSCA = ca, caFile
	}
	f[settings.FileName] = config.Encode()
	return f
}
