package private

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/retry"
	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/sockowner"
)

const (
	defaultAddr = "127.0.0.1:7400"
	lookupLimit = 500 * time.Millisecond
	// dialGap is the head start that an address has on the next.
	dialGap = 100 * time.Millisecond
)

// ownIPs returns those at which other nodes may reach this one, the likeliest first: that
// of the name which they use, and then that of its own. Names might not resolve over there.
func ownIPs(name string) (ips []string) {
	addrs, _ := net.InterfaceAddrs()
	var all []netip.Addr
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			all = append(all, prefix.Addr())
		}
	}
	slices.SortStableFunc(all, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	if len(all) > 1 {
		hostname, _ := os.Hostname()
		named := slices.DeleteFunc(lookUp(name, hostname), func(ip netip.Addr) bool { return !slices.Contains(all, ip) })
		all = append(named, all...)
	}
	for _, ip := range all {
		if !slices.Contains(ips, ip.String()) {
			ips = append(ips, ip.String())
		}
	}
	if ips == nil {
		return []string{"127.0.0.1"}
	}
	return ips
}

func lookUp(names ...string) (ips []netip.Addr) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	for _, name := range names {
		found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // the order is only a hint
		for _, ip := range found {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}

func locationOf(c statedir.Contact, addr string) *settings.Location {
	at := &settings.Location{Addrs: []string{addr}, Token: c.Token}
	if c.CA != nil {
		at.Roots = x509.NewCertPool()
		at.Roots.AppendCertsFromPEM(c.CA)
	}
	return at
}

// reach returns the first of a server's addresses at which it proves who it is.
func reach(ctx context.Context, c statedir.Contact, limit time.Duration) (*settings.Location, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type result struct {
		at  *settings.Location
		err error
	}
	results := make(chan result, len(c.Addrs))
	for i, addr := range c.Addrs {
		go func() {
			retry.Sleep(ctx, min(time.Duration(i)*dialGap, limit/2))
			at := locationOf(c, addr)
			results <- result{at, probe(ctx, at)}
		}()
	}
	var causes []string
	for range c.Addrs {
		r := <-results
		if r.err == nil {
			return r.at, nil
		}
		if op, ok := errors.AsType[*net.OpError](r.err); ok {
			r.err = op.Err // without the address
		}
		causes = append(causes, fmt.Sprintf("%s: %v", r.at.Addrs[0], r.err))
	}
	return nil, errors.New(strings.Join(causes, ", "))
}

func probe(ctx context.Context, at *settings.Location) error {
	dial := new(net.Dialer).DialContext
	if at.Roots != nil {
		dial = (&tls.Dialer{Config: &tls.Config{RootCAs: at.Roots}}).DialContext
	}
	conn, err := dial(ctx, "tcp", at.Addrs[0])
	if err == nil {
		conn.Close()
	}
	return err
}

// defaultAnswers reports whether a server of this user's or of root's is at the default address.
func defaultAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	conn, err := sockowner.Dial(ctx, new(net.Dialer), "tcp", defaultAddr)
	if err != nil {
		return false // at once, where a client would keep trying
	}
	conn.Close()
	cl, err := client.New(client.Config{})
	if err != nil {
		return false
	}
	defer cl.Close()
	_, err = cl.Status(ctx)
	return !errors.Is(err, api.Unavailable)
}

// withOtherServers completes the given addresses, so that a child that starts
// after the loss of those servers still finds the cluster.
func withOtherServers(given []string, status api.Status) string {
	if given == nil {
		given = []string{defaultAddr}
	}
	addrs, scheme := slices.Clone(given), ""
	if strings.HasPrefix(given[0], "https://") {
		scheme = "https://"
	}
	for _, server := range status.Servers {
		isGiven := func(addr string) bool { return strings.HasSuffix("//"+addr, "//"+server.HTTP) }
		if server.ID != status.ID && server.HTTP != "" && !slices.ContainsFunc(given, isGiven) {
			addrs = append(addrs, scheme+server.HTTP)
		}
	}
	return strings.Join(addrs, ",")
}
