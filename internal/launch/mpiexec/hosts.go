package mpiexec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsd/nsd/internal/launch/hosts"
	"github.com/nsd/nsd/internal/lines"
)

func (l *Line) addHosts(list string) error {
	l.part().hosts = append(l.part().hosts, list)
	return nil
}

// A hostSource is the flag of nsd run that names a program's hosts, if any does.
type hostSource struct{ flag, value string }

func (p *part) hostSource() (hostSource, error) {
	switch file, hasFile := p.own["hostfile"]; {
	case hasFile && p.hosts != nil:
		return hostSource{}, fmt.Errorf("nsd lacks -host beside %s; give one of them", file.source)
	case hasFile:
		return hostSource{"hostfile", file.value}, nil
	case p.hosts != nil:
		return hostSource{"hosts", strings.Join(p.hosts, ",")}, nil
	}
	return hostSource{}, nil
}

func (s hostSource) read() ([]hosts.Host, error) {
	switch s.flag {
	case "hosts":
		return hosts.Parse(s.value)
	case "hostfile":
		return hosts.ReadFile(s.value)
	}
	return nil, errors.New("none are given, and other programs have their own; give each its -host")
}

// settleHosts lets one list of hosts count for all programs. With several lists, each program runs on its own.
func (l *Line) settleHosts() (err error) {
	sources, shared := make([]hostSource, len(l.parts)), true
	var first hostSource
	for i, p := range l.parts {
		if sources[i], err = p.hostSource(); err != nil {
			return err
		}
		first = cmp.Or(first, sources[i])
		shared = shared && cmp.Or(sources[i], first) == first
	}
	if !shared {
		return l.placeEach(sources)
	}
	if first.flag != "" {
		l.job[first.flag] = setting{first.value, "-host"}
	}
	return nil
}

// placeEach makes one list of hosts, whose slots the programs fill in order.
func (l *Line) placeEach(sources []hostSource) error {
	if l.given("nodes", "spares") {
		return errors.New("programs that have their own hosts do not go with --nodes or --spares")
	}
	var entries []string
	seen, last := map[string]bool{}, ""
	for i, p := range l.parts {
		own, err := l.deal(p, sources[i])
		if err != nil {
			return fmt.Errorf("the hosts of %.100q: %w", p.Args[0], err)
		}
		for _, h := range own {
			if seen[h.Name] && h.Name != last {
				return fmt.Errorf("nsd gives a host only consecutive ranks, and %s comes again after %s; put its programs next to each other", h.Name, last)
			}
			seen[h.Name], last = true, h.Name
			entries = append(entries, strings.TrimSuffix(fmt.Sprintf("%s slots=%d ifhn=%s", h.Name, h.Slots, h.IP), " ifhn="))
		}
	}
	delete(l.job, "procs-per-node")
	l.job["hosts"] = setting{strings.Join(entries, ","), "-host"}
	return nil
}

// deal returns the hosts of a program, each with its number of ranks.
func (l *Line) deal(p *part, source hostSource) ([]hosts.Host, error) {
	own, err := source.read()
	slots := 0
	for i := 0; i < len(own) && err == nil; i++ {
		if l.given("procs-per-node") {
			own[i].Slots, err = l.job["procs-per-node"].count("ranks")
		}
		slots += own[i].Slots
	}
	if err != nil {
		return nil, err
	}
	p.Ranks = cmp.Or(p.Ranks, slots)
	return hosts.Deal(own, p.Ranks)
}

// setLSFHosts takes HOST SLOTS HOST SLOTS and so on.
func (l *Line) setLSFHosts(list string) error {
	var entries []string
	for pair := range slices.Chunk(strings.Fields(list), 2) {
		entries = append(entries, strings.Join(pair, ":"))
	}
	return l.set(l.job, "hosts", strings.Join(entries, ","))
}

// readGridEngineHosts reads lines that start with HOST SLOTS.
func (l *Line) readGridEngineHosts(path string) error {
	var entries []string
	if err := lines.Read(path, maxLineBytes, func(line string) error {
		words := strings.Fields(line)
		entries = append(entries, strings.Join(words[:min(len(words), 2)], ":"))
		return nil
	}); err != nil {
		return fmt.Errorf("%s: %w", l.source, err)
	}
	return l.set(l.job, "hosts", strings.Join(entries, ","))
}

// settleShell makes --rsh of what other launchers are told about reaching hosts.
func (l *Line) settleShell() error {
	if !l.given("hosts", "hostfile") || l.given("rsh") {
		return nil
	}
	launcher := l.job["launcher"]
	if !slices.Contains([]string{"", "ssh", "rsh"}, launcher.value) {
		return launcher.lacked("it reaches these hosts with ssh, or with the command of --rsh")
	}
	preferred, _, _ := strings.Cut(l.job["shell"].value, ":") // Open MPI takes a list, such as "ssh : rsh"
	if shell := strings.TrimSpace(cmp.Or(preferred, launcher.value, "ssh") + " " + l.job["shell-options"].value); shell != "ssh" {
		l.job["rsh"] = setting{shell, "-launcher"}
	}
	return nil
}
