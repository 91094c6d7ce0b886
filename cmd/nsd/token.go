package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/setup"
)

type tokenCmd struct {
	connection
	Create tokenCreateCmd `cmd:"" help:"Add a token for the namespace in --namespace, and print its secret, once."`
	List   tokenListCmd   `cmd:"" help:"List all tokens, except those in the servers' files."`
	Resume tokenResumeCmd `cmd:"" help:"Let tokens in again that a restore has suspended, and print their names."`
	Revoke tokenRevokeCmd `cmd:"" help:"Delete a token, so that every server refuses it."`
}

func (tokenCmd) Help() string {
	return `These need an admin token. Servers keep only a hash of a secret, so a lost one cannot be shown again.

Examples:

	nsd token create vision-ci --namespace vision > vision-ci.token
	nsd token create teammate --config-out teammate
	nsd token revoke vision-ci`
}

var tokenRows = layout[api.Token]{
	"NAME ACCESS NAMESPACE CREATED",
	func(t api.Token) []any {
		return []any{t.Name, t.Access, cmp.Or(t.Namespace, "-"), t.CreatedAt.Format(time.RFC3339)}
	},
}

type tokenCreateCmd struct {
	Name      string `arg:"" help:"Who or what will hold the token."`
	ReadOnly  bool   `xor:"access" help:"Let it read its namespace, and not write."`
	Admin     bool   `xor:"access" help:"Let it do everything, in every namespace."`
	ConfigOut string `placeholder:"DIR" help:"Put the secret into a new configuration, with all that its holder needs to connect."`
}

type createdToken struct {
	api.Token
	Secret string `json:"secret"`
}

func (c *tokenCreateCmd) Run(ctx context.Context, noun *tokenCmd, cl *client.Client, out *printer) error {
	if c.ConfigOut != "" {
		return c.writeConfig(ctx, noun, cl)
	}
	created, err := c.create(ctx, noun, cl)
	if err != nil {
		return err
	}
	keepPrivate(os.Stdout)
	out.row(created, created.Secret)
	return nil
}

func (c *tokenCreateCmd) create(ctx context.Context, noun *tokenCmd, cl *client.Client) (createdToken, error) {
	secret, token, err := cl.CreateToken(ctx, c.Name, c.access(), noun.Namespace)
	if errors.Is(err, api.OutcomeUnknown) {
		err = fmt.Errorf("%w; if nsd token list shows %s, revoke it and create it again", err, c.Name)
	}
	return createdToken{token, secret}, err
}

// writeConfig gives the token the addresses and the CA that this command used.
func (c *tokenCreateCmd) writeConfig(ctx context.Context, noun *tokenCmd, cl *client.Client) error {
	target, err := noun.target()
	var ca []byte
	if err == nil && target.TLSCA != "" {
		ca, err = certpool.ReadPublic(target.TLSCA)
	}
	if target.StateDir != "" {
		return usageError{errors.New("--config-out is for a cluster of servers; a state folder is for whoever can read it")}
	}
	if err := cmp.Or(err, setup.CheckNew(c.ConfigOut)); err != nil {
		return err
	}
	created, err := c.create(ctx, noun, cl)
	if err != nil {
		return err
	}
	if err := setup.WriteClient(c.ConfigOut, target.Addr, created.Secret, ca); err != nil {
		return errors.Join(err, cl.RevokeToken(ctx, c.Name)) // nobody has its secret
	}
	notef("Made %s. Its holder copies it to ~/.config/nsd, or gives it to --config.", c.ConfigOut)
	return nil
}

// keepPrivate closes a file that the usual umask has left open to everyone. One that
// only its group can read was meant to be shared.
func keepPrivate(f *os.File) {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 && f.Chmod(0o600) != nil {
		notef("nsd: warning: every user can read the file that holds the secret")
	}
}

func (c *tokenCreateCmd) access() api.Access {
	switch {
	case c.Admin:
		return api.AdminAccess
	case c.ReadOnly:
		return api.ReadAccess
	}
	return api.WriteAccess
}

type tokenListCmd struct{ staleFlag }

func (c *tokenListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	var suspended []string
	err := tokenRows.printAll(out, func(yield func(api.Token, error) bool) {
		cl.Tokens(ctx, c.options()...)(func(t api.Token, err error) bool {
			if t.Suspended {
				suspended = append(suspended, t.Name)
			}
			return yield(t, err)
		})
	})
	if len(suspended) > 0 {
		notef("Suspended by a restore, until nsd token resume: %s", strings.Join(suspended, " "))
	}
	return err
}

type tokenResumeCmd struct {
	Names []string `arg:"" optional:"" name:"name" help:"The tokens' names."`
	All   bool     `help:"Resume every suspended token. First revoke those that were revoked since the backup."`
}

func (c *tokenResumeCmd) Validate() error {
	if c.All == (len(c.Names) > 0) {
		return errors.New("give either the tokens' names or --all")
	}
	return nil
}

func (c *tokenResumeCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if c.All {
		for t, err := range cl.Tokens(ctx) {
			if err != nil {
				return err
			}
			if t.Suspended {
				c.Names = append(c.Names, t.Name)
			}
		}
	}
	for _, name := range c.Names {
		token, err := cl.ResumeToken(ctx, name)
		if err != nil {
			return err
		}
		out.row(token, token.Name)
	}
	return nil
}

type tokenRevokeCmd struct {
	Name string `arg:"" help:"The token's name."`
}

func (c *tokenRevokeCmd) Run(ctx context.Context, cl *client.Client) error {
	return cl.RevokeToken(ctx, c.Name)
}
