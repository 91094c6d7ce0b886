package setup

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/lazy"
)

const defaultPort = "7400"

// A Server has an ID and a host. Clients call its port, and other servers the next.
type Server struct {
	ID, Host string
	Port     int
}

var (
	idPattern   = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)
	hostPattern = lazy.Regexp(`^(\w[\w-]{0,62}\.)*\w[\w-]{0,62}$`)
	allDigits   = lazy.Regexp(`^[0-9.]+$`)
)

// AddServers takes a HOST or HOST:PORT for each ID, and appends those servers in the order of their IDs.
func AddServers(servers []Server, addrs map[string]string) ([]Server, error) {
	for _, id := range slices.Sorted(maps.Keys(addrs)) {
		s, err := parseServer(id, addrs[id])
		if err != nil {
			return nil, err
		}
		servers = append(servers, s)
	}
	return servers, checkApart(servers)
}

func parseServer(id, addr string) (s Server, err error) {
	if err := CheckID(id); err != nil {
		return s, err
	}
	if slices.Contains([]string{adminFolder, caFile, caKeyFile}, strings.ToLower(id)) {
		return s, fmt.Errorf("the folder needs the name %q for something else; give the server another ID", id)
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = strings.Trim(addr, "[]"), defaultPort
	}
	s.ID = id
	if s.Port, _ = strconv.Atoi(port); s.Port < 1 || s.Port > 65534 {
		return s, fmt.Errorf("%q is not HOST or HOST:PORT, with a port from 1 to 65534", addr)
	}
	s.Host, err = ParseHost(host)
	return s, err
}

// CheckID refuses an ID that no server can have.
func CheckID(id string) error {
	if !idPattern().MatchString(id) {
		return fmt.Errorf("%q is not a server ID; use letters and digits, and after the first also . _ -", id)
	}
	return nil
}

// ParseHost returns a host name or an IP as a certificate has it.
func ParseHost(host string) (string, error) {
	if ip, err := netip.ParseAddr(host); err == nil && !ip.IsUnspecified() && ip.Zone() == "" {
		return ip.String(), nil
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	if !hostPattern().MatchString(name) || allDigits().MatchString(name) || len(name) > 253 {
		return "", fmt.Errorf("%q is not a host name or IP that others can connect to; give one such as a.example", host)
	}
	return name, nil
}

func checkApart(servers []Server) error {
	for i, a := range servers {
		for _, b := range servers[:i] {
			if strings.EqualFold(a.ID, b.ID) {
				return fmt.Errorf("there is a server %q already", b.ID)
			}
			if a.Host == b.Host && max(a.Port-b.Port, b.Port-a.Port) < 2 {
				return fmt.Errorf("%s and %s would share a port of %s, as each also takes the next; give another host or port", b.ID, a.ID, a.Host)
			}
		}
	}
	return nil
}

func (s Server) httpAddr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }
func (s Server) raftAddr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port+1)) }

// listener is s on every interface, since its own name may lead elsewhere on its machine.
// A server on loopback stays there.
func (s Server) listener() Server {
	if ip, _ := netip.ParseAddr(s.Host); !ip.IsLoopback() && s.Host != "localhost" {
		s.Host = ""
	}
	return s
}

// UnknownHosts returns the hosts that lookup does not find. Each is a slip, or is not named yet.
func UnknownHosts(ctx context.Context, servers []Server, lookup func(context.Context, string) ([]string, error)) (hosts []string) {
	for _, s := range servers {
		if _, err := lookup(ctx, s.Host); err != nil && !slices.Contains(hosts, s.Host) {
			hosts = append(hosts, s.Host)
		}
	}
	return hosts
}
