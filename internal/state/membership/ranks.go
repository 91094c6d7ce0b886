package membership

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// seal ranks the seated members. The result depends only on who they are, and not
// on the order in which they came.
func (e *edit) seal() {
	byRole, byHost := map[string][]*member{}, map[string][]*member{}
	var ranked []*member
	for _, stored := range e.nonSpares() {
		if stored.Seat == seated {
			m := new(*stored)
			m.Placement = new(placement)
			ranked = append(ranked, m)
			byRole[m.Role] = append(byRole[m.Role], m)
			byHost[m.Host] = append(byHost[m.Host], m)
		}
	}
	for i := range e.Roles {
		r := &e.Roles[i]
		r.assignRanks(inRankOrder(byRole[r.Name]))
	}
	for _, neighbours := range byHost { // in any order: each host is on its own
		sharePorts(neighbours, e.Ports)
	}
	for _, m := range ranked {
		m.Wanted = nil
		e.put(*m)
	}
	e.State = api.Ready
}

// inRankOrder gives members the ranks that they asked for, and fills the rest in
// order of IP and ID.
func inRankOrder(members []*member) []*member {
	type unranked struct {
		*member
		ip netip.Addr
	}
	order := make([]*member, len(members))
	var rest []unranked
	for _, m := range members {
		if m.Wanted != nil {
			order[*m.Wanted] = m // it is below the role's min, which the seal has met
		} else {
			ip, _ := netip.ParseAddr(m.IP)
			rest = append(rest, unranked{m, ip})
		}
	}
	slices.SortFunc(rest, func(a, b unranked) int {
		if c := a.ip.Compare(b.ip); c != 0 {
			return c
		}
		return compareIDs(a.ID, b.ID)
	})
	for rank := range order {
		if order[rank] == nil {
			order[rank], rest = rest[0].member, rest[1:]
		}
	}
	return order
}

// assignRanks fills in the placements of a role's members, who are in rank order.
func (r *role) assignRanks(members []*member) {
	r.Size, r.WorldSize, r.Root = uint32(len(members)), 0, members[0].ID
	onHost := map[string]uint32{}
	for rank, m := range members {
		m.Placement.Rank, m.Placement.FirstSlot, m.Placement.LocalRank = uint32(rank), r.WorldSize, onHost[m.Host]
		r.WorldSize += uint64(m.Slots)
		onHost[m.Host]++
	}
	for _, m := range members {
		m.Placement.LocalSize = onHost[m.Host]
	}
}

// sharePorts gives the members of one host equal ranges, if there are enough.
func sharePorts(members []*member, block api.PortBlock) {
	share := block.Count / uint32(len(members))
	if share == 0 {
		return
	}
	slices.SortFunc(members, func(a, b *member) int { return compareIDs(a.ID, b.ID) })
	for i, m := range members {
		first := block.First + uint32(i)*share
		m.Placement.Ports = &api.PortRange{First: first, Last: first + share - 1}
	}
}

// compareIDs puts node7 before node66: it compares runs of digits as numbers, of
// any length, and breaks ties by bytes.
func compareIDs(a, b string) int {
	x, y := a, b
	for x != "" && y != "" {
		var c int
		if m, n := leadingDigits(x), leadingDigits(y); m != "" && n != "" {
			x, y = x[len(m):], y[len(n):]
			m, n = strings.TrimLeft(m, "0"), strings.TrimLeft(n, "0")
			c = cmp.Or(cmp.Compare(len(m), len(n)), strings.Compare(m, n))
		} else {
			c, x, y = cmp.Compare(x[0], y[0]), x[1:], y[1:]
		}
		if c != 0 {
			return c
		}
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

func leadingDigits(s string) string { return s[:len(s)-len(strings.TrimLeft(s, "0123456789"))] }

// describeSize says how large a sealed job is.
func (j *job) describeSize() string {
	var nodes, slots uint64
	for _, r := range j.Roles {
		nodes, slots = nodes+uint64(r.Size), slots+r.WorldSize
	}
	return fmt.Sprintf("size %d, world size %d", nodes, slots)
}
