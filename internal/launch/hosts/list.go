package hosts

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/launch/hosts/hostlist"
	"github.com/nsd/nsd/internal/lazy"
	"github.com/nsd/nsd/internal/lines"
)

const (
	maxHosts     = 4096 // each costs the starter a process
	maxSlots     = math.MaxUint16
	maxLineBytes = 4096
	maxEntries   = 1 << 20 // a scheduler writes one for each core
)

// A Host is a machine on which to start a launcher.
type Host struct {
	Name  string // as ssh takes it, so perhaps USER@HOST
	Slots int    // how many children run there
	IP    string // where the other nodes reach it, if that was given
}

// Parse reads hosts with commas between them.
func Parse(text string) ([]Host, error) {
	var l list
	for _, entry := range hostlist.Split(text) {
		if err := l.add(entry); err != nil {
			return nil, err
		}
	}
	return l.result()
}

// ReadFile reads a host file of Hydra or Open MPI.
func ReadFile(path string) ([]Host, error) {
	var l list
	if err := lines.Read(path, maxLineBytes, func(line string) error {
		entry, _, _ := strings.Cut(line, "#")
		return l.add(entry)
	}); err != nil {
		return nil, err
	}
	return l.result()
}

type list struct {
	hosts   []Host
	index   map[string]int
	entries int
}

// add takes a host or a range of them, and then any options.
func (l *list) add(entry string) error {
	if strings.Contains(entry, "=") {
		entry = spacedEquals().ReplaceAllString(entry, "=")
	}
	words := strings.Fields(entry)
	if len(words) == 0 {
		return nil
	}
	names, err := hostlist.Expand(words[0], maxHosts)
	if err != nil {
		return err
	}
	if l.entries += len(names); l.entries > maxEntries {
		return fmt.Errorf("hosts are named more than %d times", maxEntries)
	}
	for _, name := range names {
		h, err := parseHost(name, words[1:])
		if err == nil {
			err = l.merge(h)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// merge sums the slots of a host that comes again, since schedulers write a line for each slot.
func (l *list) merge(h Host) error {
	if l.index == nil {
		l.index = map[string]int{}
	}
	switch i, again := l.index[h.Name]; {
	case !again && len(l.hosts) == maxHosts:
		return fmt.Errorf("there are more than %d hosts", maxHosts)
	case !again:
		l.index[h.Name], l.hosts = len(l.hosts), append(l.hosts, h)
	case l.hosts[i].IP != h.IP:
		return fmt.Errorf("%s comes again with another ifhn", h.Name)
	case l.hosts[i].Slots+h.Slots > maxSlots:
		return fmt.Errorf("%s has more than %d slots", h.Name, maxSlots)
	default:
		l.hosts[i].Slots += h.Slots
	}
	return nil
}

func (l *list) result() ([]Host, error) {
	if len(l.hosts) == 0 {
		return nil, errors.New("it names no host")
	}
	return l.hosts, nil
}

var (
	// hostName admits nothing that ssh would take for an option, or a shell for syntax.
	hostName = lazy.Regexp(`^(\w[\w.-]*@)?[\w:][\w.:%-]{0,252}$`)
	// hostAndSlots matches HOST:SLOTS, and an IPv6 address in brackets with or without slots.
	hostAndSlots = lazy.Regexp(`^([^@]*@)?(?:\[(.*)\]|([^:]*))(:[^:]*)?$`)
	spacedEquals = lazy.Regexp(`\s*=\s*`)
)

// parseHost reads HOST or HOST:SLOTS, and its options.
func parseHost(word string, options []string) (h Host, err error) {
	h.Name = word
	if m := hostAndSlots().FindStringSubmatch(h.Name); m != nil {
		if h.Name = m[1] + m[2] + m[3]; m[4] != "" {
			options = append(options, "slots="+m[4][1:])
		}
	}
	most := 1
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "slots":
			if h.Slots != 0 {
				return h, fmt.Errorf("the slots of %.100q are given twice", h.Name)
			}
			h.Slots, err = parseSlots(value)
		case "max_slots", "max-slots":
			most, err = parseSlots(value)
		case "user", "username":
			h.Name = value + "@" + h.Name
		case "ifhn":
			if ip, bad := netip.ParseAddr(value); bad != nil || ip.IsUnspecified() {
				err = fmt.Errorf("ifhn is %.100q; give the host's IP address", value)
			}
			h.IP = value
		default:
			err = fmt.Errorf("%.100q follows the host %.100q; write one host as HOST, HOST:4 or HOST slots=4", option, h.Name)
		}
		if err != nil {
			return h, err
		}
	}
	if h.Slots == 0 {
		h.Slots = most
	}
	return h, checkName(h.Name)
}

func parseSlots(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.100q is not a number of slots, from 1 to %d", text, maxSlots)
	}
	return int(n), nil
}

func checkName(name string) error {
	host := name[strings.LastIndex(name, "@")+1:]
	if _, notIP := netip.ParseAddr(host); !hostName().MatchString(name) || notIP != nil && strings.ContainsAny(host, ":%") {
		return fmt.Errorf("%.100q is not a host name or an IP address", name)
	}
	return nil
}

// Deal shares ranks among hosts as Hydra does: each gets its slots in turn, round after
// round. It returns those that got any, with that number as their slots.
func Deal(all []Host, ranks int) (used []Host, err error) {
	total := 0
	for _, h := range all {
		total += h.Slots
	}
	rounds, rest := ranks/total, ranks%total
	for _, h := range all {
		last := min(h.Slots, rest)
		h.Slots, rest = rounds*h.Slots+last, rest-last
		if h.Slots > maxSlots {
			return nil, fmt.Errorf("a node runs at most %d ranks", maxSlots)
		}
		if h.Slots > 0 {
			used = append(used, h)
		}
	}
	return used, nil
}
