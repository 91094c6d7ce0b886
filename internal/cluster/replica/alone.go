package replica

import (
	"fmt"

	"github.com/nsd/nsd/api"
)

// A server whose flags name no other would found a second cluster if it lost its
// folder, and hand out every ID again. So it never has company.

func (c Config) foundsAlone() bool { return len(c.Peers) <= 1 && c.Discover == nil }

// checkAlone refuses to start such a server in a cluster of several.
func (c Config) checkAlone(others serverList) error {
	if len(others) == 0 || !c.foundsAlone() {
		return nil
	}
	return fmt.Errorf("the data folder %s lists other servers, but the flags name none, so this server would found "+
		"a second cluster if it lost the folder; add --join %s, or --peers with every server", c.DataDir, others[0].HTTP)
}

func errAlone(leader, applicant server) error {
	return api.Conflict.Errorf("the server %q takes no company while its flags name no other server; restart it with --join %s, "+
		"or --peers with every server, and then start %q again", leader.name(), applicant.HTTP, applicant.name())
}
