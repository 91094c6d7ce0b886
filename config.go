package nsd

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/setup"
)

// Defaults of a [Config].
const (
	defaultHTTP        = "127.0.0.1:7400"
	defaultRaft        = "127.0.0.1:7401"
	defaultQuotaBytes  = 2 << 30
	defaultBackupEvery = time.Hour
	defaultBackupKeep  = 24
)

// Config describes one server. Only ID and DataDir are required.
type Config struct {
	// ID names the server within its cluster: up to 253 letters, digits and "._-".
	ID string
	// DataDir is where it keeps its log and snapshots.
	DataDir string

	// HTTP and Raft are the host:port on which it listens for clients and for the
	// other servers. They default to 127.0.0.1:7400 and 7401. Port 0 picks a free one.
	HTTP, Raft string
	// AdvertiseHTTP and AdvertiseRaft are where others reach it, if that differs.
	// AdvertiseRaft defaults to its own entry in Peers.
	AdvertiseHTTP, AdvertiseRaft string

	// Peers maps the ID of every founder, this one included, to its raft address.
	// Join is instead the HTTP address of a server of a running cluster. With
	// neither, an empty DataDir founds a cluster of one, which no other server may
	// join. Once the server has a cluster they only help it to find the others.
	Peers map[string]string
	Join  string

	// Token allows everything and ReadToken only reads. Servers also prove to each
	// other that they have the same Token.
	Token, ReadToken string
	// OtherTokens and OtherReadTokens are accepted as well, so that
	// a token can be replaced with no downtime. See [Server.SetTokens].
	OtherTokens, OtherReadTokens []string
	// TLSCert, TLSKey and TLSCA are PEM files that secure both ports. The CA must
	// have signed every server's certificate.
	TLSCert, TLSKey, TLSCA string
	// Insecure allows listening beyond loopback without a token and TLS. Without it,
	// a server on Linux that has no token admits only its own user and root.
	Insecure bool

	// QuotaBytes is the size of the state at which new data is refused while this
	// server leads. The default is 2 GiB.
	QuotaBytes int64
	// SnapshotBytes is how much the log grows between snapshots. The default is
	// a quarter of the state's size, and at least 8 MiB.
	SnapshotBytes int64

	// BackupDir, if set, gets a verified backup each BackupEvery (an hour by default).
	// The server keeps the newest BackupKeep of its own (24 by default).
	BackupDir   string
	BackupEvery time.Duration
	BackupKeep  int

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	c.HTTP = cmp.Or(c.HTTP, defaultHTTP)
	c.Raft = cmp.Or(c.Raft, defaultRaft)
	c.AdvertiseRaft = cmp.Or(c.AdvertiseRaft, c.Peers[c.ID])
	c.QuotaBytes = cmp.Or(c.QuotaBytes, defaultQuotaBytes)
	if c.BackupDir != "" {
		c.BackupEvery, c.BackupKeep = cmp.Or(c.BackupEvery, defaultBackupEvery), cmp.Or(c.BackupKeep, defaultBackupKeep)
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// Validate reports what is wrong with the configuration, in terms of the flags of
// nsd serve. It opens nothing. [Start] calls it.
func (c Config) Validate() error {
	c = c.withDefaults()
	switch {
	case c.DataDir == "":
		return errors.New("--data-dir is empty")
	case c.QuotaBytes < 0 || c.SnapshotBytes < 0:
		return errors.New("--quota and --snapshot-bytes cannot be negative")
	}
	return cmp.Or(checkID("--id", c.ID), c.checkAddresses(), c.checkPeers(), c.checkJoin(),
		checkTokens(c.tokens(), c.readTokens()), c.checkAccess(), c.checkBackups())
}

func checkID(flag, id string) error {
	if err := setup.CheckID(id); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

func (c Config) checkAddresses() error {
	if err := cmp.Or(checkAddress("--http", c.HTTP), checkAddress("--raft", c.Raft)); err != nil {
		return err
	}
	if c.AdvertiseRaft == "" && isWildcard(c.Raft) {
		return fmt.Errorf("--raft %s does not say where others reach this server; add --advertise-raft HOST:PORT", c.Raft)
	}
	return cmp.Or(checkAdvertised("--advertise-http", c.AdvertiseHTTP), checkAdvertised("--advertise-raft", c.AdvertiseRaft))
}

func checkAddress(flag, addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.ContainsFunc(addr, unicode.IsSpace) {
		return fmt.Errorf("%s: %q is not of the form HOST:PORT", flag, addr)
	}
	return nil
}

func checkAdvertised(flag, addr string) error {
	if addr == "" {
		return nil
	}
	if err := checkAddress(flag, addr); err != nil {
		return err
	}
	if isWildcard(addr) || strings.HasSuffix(addr, ":0") {
		return fmt.Errorf("%s: nobody can connect to %s; give the server's host and port", flag, addr)
	}
	return nil
}

func (c Config) checkPeers() error {
	if len(c.Peers) == 0 {
		return nil
	}
	if c.Join != "" {
		return errors.New("--peers founds a cluster and --join enters one; give only one of them")
	}
	if _, listed := c.Peers[c.ID]; !listed {
		return fmt.Errorf("--peers does not list this server, %q; list every founder, or set --id", c.ID)
	}
	owners := map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(c.Peers)) {
		addr := c.Peers[id]
		if err := cmp.Or(checkID("--peers", id), checkAddress("--peers", addr), checkAdvertised("--peers", addr)); err != nil {
			return err
		}
		if other, taken := owners[addr]; taken {
			return fmt.Errorf("--peers gives %s to both %q and %q", addr, other, id)
		}
		owners[addr] = id
	}
	return nil
}

// checkJoin refuses what a server would otherwise try for ever.
func (c Config) checkJoin() error {
	if c.Join == "" {
		return nil
	}
	joiner, err := client.New(client.Config{Addrs: strings.Split(c.Join, ",")})
	if err != nil {
		return fmt.Errorf("--join: %w", err)
	}
	joiner.Close()
	return nil
}

func (c Config) ownUserOnly() bool { return c.Token == "" && !c.Insecure }

func (c Config) checkAccess() error {
	secure := c.Token != "" && c.TLSCert != ""
	switch {
	case (c.TLSCert == "") != (c.TLSKey == "") || (c.TLSCert == "") != (c.TLSCA == ""):
		return errors.New("--tls-cert, --tls-key and --tls-ca go together")
	case secure || c.Insecure:
		return nil
	}
	for _, addr := range []string{c.HTTP, c.Raft} {
		if !isLoopback(addr) {
			return fmt.Errorf("listening on %s needs --token-file and --tls-cert, --tls-key and --tls-ca; "+
				"or --insecure, on a network that you trust", addr)
		}
	}
	return nil
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func isWildcard(addr string) bool {
	ip, _ := netip.ParseAddr(hostOf(addr))
	return hostOf(addr) == "" || ip.IsUnspecified()
}

func isLoopback(addr string) bool {
	ip, _ := netip.ParseAddr(hostOf(addr))
	return hostOf(addr) == "localhost" || ip.IsLoopback()
}
