package state

// versionsPerRestore is more than a cluster uses in months at its full rate. Every
// write of a key takes a version, so a skip that was chosen for IDs would not do.
const versionsPerRestore = 1 << 40

// MarkRestored does what old state needs, beside a skip, to found the cluster of a
// later restore: no key's version, lease or fencing token repeats, and no token that was revoked since works.
func (s *State) MarkRestored(restores uint64) {
	for _, n := range s.namespaces {
		n.Meta.Skip((restores - s.Restores) * versionsPerRestore)
	}
	s.SkipNumbers((restores - s.Restores) * versionsPerRestore)
	s.Restores = restores
	s.Tokens.SuspendAll()
}
