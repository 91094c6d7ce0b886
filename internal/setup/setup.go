// Package setup writes what a secure cluster needs into one folder: a CA, a
// configuration for each server, and one for its admin.
package setup

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/lines"
	"github.com/nsd/nsd/internal/pki"
	"github.com/nsd/nsd/internal/settings"
)

const (
	certLife = 365 * 24 * time.Hour
	caLife   = 10 * certLife
)

// A Cluster is a folder that [Create] has made.
type Cluster struct {
	Servers []Server

	dir string
	ca  tls.Certificate
}

// secrets are what all servers share.
type secrets struct{ token, readToken string }

// Create makes a new cluster's folder. Each certificate also has the names.
func Create(dir string, servers []Server, names []string) error {
	if _, err := os.Stat(filepath.Join(dir, caKeyFile)); err == nil {
		return fmt.Errorf("the folder %s exists, and has a cluster; use --add or --renew, or give a new one", dir)
	}
	// During a change of CAs, the names tell them apart.
	ca, err := pki.NewCA("nsd CA "+rand.Text()[:8], caLife)
	if err != nil {
		return err
	}
	c, shared := &Cluster{Servers: servers, dir: dir, ca: ca}, secrets{"nsd_" + rand.Text(), "nsd_" + rand.Text()}
	all, config := files{caFile: pki.PEM(ca), caKeyFile: pki.KeyPEM(ca)}, map[string]string{}
	all.add(adminFolder, clientFiles(c.httpAddrs(), shared.token, pki.PEM(ca)))
	if len(servers) > 1 {
		var peers []string
		for _, s := range servers {
			peers = append(peers, s.ID+"="+s.raftAddr())
		}
		config["peers"] = strings.Join(peers, ",")
	}
	for _, s := range servers {
		own, err := c.serverFiles(s, names, shared, config)
		if err != nil {
			return err
		}
		all.add(s.ID, own)
	}
	return all.writeNew(dir)
}

func (c *Cluster) httpAddrs() (addrs []string) {
	for _, s := range c.Servers {
		addrs = append(addrs, s.httpAddr())
	}
	return addrs
}

// serverFiles returns a server's configuration. toCluster has the field by which it finds the others.
func (c *Cluster) serverFiles(s Server, names []string, shared secrets, toCluster map[string]string) (files, error) {
	own, err := pki.Issue(c.ca, "nsd server", append([]string{s.Host}, names...), certLife)
	if err != nil {
		return nil, err
	}
	config := map[string]string{
		"id": s.ID, "http": s.listener().httpAddr(), "raft": s.listener().raftAddr(),
		"advertise_http": s.httpAddr(), "advertise_raft": s.raftAddr(),
		"token_file": tokenFile, "read_token_file": readTokenFile, "tls_cert": certFile, "tls_key": keyFile, "tls_ca": caFile,
	}
	maps.Copy(config, toCluster)
	return files{
		settings.FileName: encode(config), certFile: pki.PEM(own), keyFile: pki.KeyPEM(own), caFile: pki.PEM(c.ca),
		tokenFile: []byte(shared.token + "\n"), readTokenFile: []byte(shared.readToken + "\n"),
	}, nil
}

// Open reads a cluster's folder. Its servers are the folders in it that have a certificate.
func Open(dir string) (*Cluster, error) {
	ca, err := certpool.ReadPair(filepath.Join(dir, caFile), filepath.Join(dir, caKeyFile))
	if err != nil {
		return nil, fmt.Errorf("%w; give the folder that nsd init --servers made", err)
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return nil, fmt.Errorf("the CA in %s expired on %s; replace it", dir, ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, ca: ca}
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(dir, entry.Name(), certFile)); err != nil {
			continue
		}
		s, err := readServer(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		c.Servers = append(c.Servers, s)
	}
	if len(c.Servers) == 0 {
		return nil, fmt.Errorf("%s has no server's folder; copy them back from the servers", dir)
	}
	return c, nil
}

func readServer(dir string) (Server, error) {
	fields, err := settings.ReadFields(dir)
	if err != nil {
		return Server{}, err
	}
	var addr string
	_ = json.Unmarshal(fields["advertise_http"], &addr) // an empty one is refused next
	s, err := parseServer(filepath.Base(dir), addr)
	if err != nil {
		return s, fmt.Errorf("%s: advertise_http: %w", filepath.Join(dir, settings.FileName), err)
	}
	return s, nil
}

// Add makes configurations with which the servers join, and gives the admin their addresses.
func (c *Cluster) Add(servers []Server, names []string) error {
	if err := checkApart(slices.Concat(c.Servers, servers)); err != nil {
		return fmt.Errorf("%w; if one has left the cluster, delete its folder in %s", err, c.dir)
	}
	admin := filepath.Join(c.dir, adminFolder)
	adminConfig, configErr := settings.ReadFields(admin)
	token, tokenErr := lines.ReadToken(filepath.Join(admin, tokenFile)) // which stays in use when the token is replaced
	readTokens, readErr := lines.ReadServerTokens(filepath.Join(c.dir, c.Servers[0].ID, readTokenFile))
	err := cmp.Or(configErr, tokenErr, readErr)
	for _, s := range servers {
		err = cmp.Or(err, CheckNew(filepath.Join(c.dir, s.ID)))
	}
	if err != nil {
		return err
	}
	join := map[string]string{"join": strings.Join(c.httpAddrs(), ",")}
	for _, s := range servers {
		own, err := c.serverFiles(s, names, secrets{token, strings.Join(readTokens, "\n")}, join)
		if err == nil {
			err = own.writeNew(filepath.Join(c.dir, s.ID))
		}
		if err != nil {
			return err
		}
		c.Servers = append(c.Servers, s)
	}
	adminConfig["addr"], _ = json.Marshal(strings.Join(c.httpAddrs(), ",")) // plain data
	return writeFile(filepath.Join(admin, settings.FileName), encode(adminConfig))
}

// Renew replaces a server's certificate, and returns its file and its end. The key
// stays, so that the server has just one file to swap.
func (c *Cluster) Renew(s Server) (file string, expires time.Time, _ error) {
	file = filepath.Join(c.dir, s.ID, certFile)
	old, err := certpool.ReadPair(file, filepath.Join(c.dir, s.ID, keyFile))
	if err != nil {
		return "", expires, fmt.Errorf("the server %s: %w", s.ID, err)
	}
	renewed, err := pki.Renew(c.ca, old, min(certLife, time.Until(c.ca.Leaf.NotAfter)))
	if err != nil {
		return "", expires, err
	}
	return file, renewed.Leaf.NotAfter, writeFile(file, pki.PEM(renewed))
}
