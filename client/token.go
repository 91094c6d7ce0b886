package client

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/lines"
)

// A token is the secret that the client sends, and the file that may hold a newer one.
type token struct {
	secret    atomic.Pointer[string]
	file      string // empty if there is none that can be read twice
	reloading sync.Mutex
}

func newToken(secret, file string) (t *token, err error) {
	if secret == "" {
		if secret, err = lines.ReadToken(file); err != nil {
			return nil, fmt.Errorf("read the token: %w", err)
		}
	}
	t = &token{}
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() { // a pipe could block for ever
		if t.file, err = filepath.Abs(file); err != nil { // the program may change its folder
			return nil, err
		}
	}
	return t, t.set(secret)
}

func (t *token) get() string { return *t.secret.Load() }

func (t *token) set(secret string) error {
	if strings.ContainsFunc(secret, unicode.IsControl) {
		return api.BadRequest.Errorf("the token has a line break or another control character; remove it")
	}
	t.secret.Store(&secret)
	return nil
}

// reload reads the file again, unless another call has replaced the refused secret.
// After an error the secret stays as it was, since the file may be half written.
func (t *token) reload(refused string) error {
	t.reloading.Lock()
	defer t.reloading.Unlock()
	if t.file == "" || t.get() != refused {
		return nil
	}
	secret, err := lines.ReadToken(t.file)
	if err != nil {
		return err
	}
	return t.set(secret)
}

// replaceToken reports whether there is a newer token than the one that was refused.
func (c *Client) replaceToken(refused string, refusal error) bool {
	err := c.token.reload(refused)
	if c.token.get() != refused {
		return true
	}
	if c.sessions.Load() > 0 {
		advice := "work goes on, and calls keep trying"
		if err != nil {
			advice += fmt.Sprintf("; its file cannot be read again: %v", err)
		} else if c.token.file != "" {
			advice += "; put a valid token in " + c.token.file
		}
		c.warnings.warnf("the cluster refuses the token (%w); %s", refusal, advice)
	}
	return false
}
