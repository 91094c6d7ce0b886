package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nsd/nsd/internal/lines"
)

// FileName is that of the file in a configuration's folder.
const FileName = "config.json"

const (
	maxFileMiB = 1
	fieldNames = "addr, token_file, tls_ca, namespace, timeout and state_dir"
)

// ReadFields returns the fields of a configuration, a client's or a server's.
func ReadFields(dir string) (fields map[string]jsontext.Value, _ error) {
	path := filepath.Join(dir, FileName)
	text, err := lines.ReadFile(path, maxFileMiB)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("%w; a configuration is a folder with a %s", err, FileName)
	} else if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = json.Unmarshal(text, &fields)
	}
	if err != nil || fields == nil {
		return nil, fmt.Errorf("%s is not a JSON object: %w", path, cmp.Or(err, errors.New("it is null")))
	}
	return fields, nil
}

// Read returns a client's settings from a configuration, with absolute paths.
func Read(dir string) (s Settings, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return s, err
	}
	fields, err := ReadFields(dir)
	if err != nil {
		return s, err
	}
	path := filepath.Join(dir, FileName)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := s.set(name, fields[name], dir); err != nil {
			return s, fmt.Errorf("%s: %w", path, err)
		}
	}
	if s.Addr != nil && s.StateDir != "" {
		return s, fmt.Errorf("%s has both addr and state_dir; give one of them", path)
	}
	return s, nil
}

func (s *Settings) set(name string, value jsontext.Value, dir string) (err error) {
	var text string
	if list := []string(nil); name == "addr" && json.Unmarshal(value, &list) == nil {
		text = strings.Join(list, ",")
	} else if json.Unmarshal(value, &text) != nil {
		err = fmt.Errorf("%s is %s; give a string", name, value)
	}
	path := text
	if text != "" && !filepath.IsAbs(text) {
		path = filepath.Join(dir, text)
	}
	switch name {
	case "addr":
		s.Addr = SplitAddrs(text)
	case "token_file":
		s.TokenFile = path
	case "tls_ca":
		s.TLSCA = path
	case "state_dir":
		s.StateDir = path
	case "namespace":
		s.Namespace = text
	case "timeout":
		if s.Timeout, _ = time.ParseDuration(text); s.Timeout <= 0 {
			return fmt.Errorf(`timeout is %s; give a duration such as "30s"`, value)
		}
	default:
		return fmt.Errorf("a client has no setting %q; it has %s", name, fieldNames)
	}
	return err
}

// Encode returns a config.json. Paths are written as they are given.
func (s Settings) Encode() []byte {
	text, _ := json.Marshal(struct { // plain data
		Addr      string `json:"addr,omitzero"`
		TokenFile string `json:"token_file,omitzero"`
		TLSCA     string `json:"tls_ca,omitzero"`
		Namespace string `json:"namespace,omitzero"`
	}{strings.Join(s.Addr, ","), s.TokenFile, s.TLSCA, s.Namespace}, jsontext.Multiline(true))
	return append(text, '\n')
}
