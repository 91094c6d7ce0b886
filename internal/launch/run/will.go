package run

import (
	"context"
	"encoding/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A will is what the guardian of a killed launcher does in the cluster.
type will struct {
	Cluster    []byte         // as in [Local]
	Unregister api.Unregister // spares the other nodes the ttl
	// Framework cleans up after the launcher's last generation, as there may be no other launcher.
	Framework  string
	Job        uint32
	Generation uint64
}

// ExecuteWill does what a launcher has left with its guardian. Nobody is left to hear of an error.
func ExecuteWill(ctx context.Context, connect func(cluster []byte) (*client.Client, error), encoded []byte) {
	var w will
	if json.Unmarshal(encoded, &w) != nil {
		return
	}
	cl, err := connect(w.Cluster)
	if err != nil {
		return
	}
	_, _ = cl.Unregister(ctx, w.Unregister)
	if framework, ran := frameworks[w.Framework]; ran {
		_ = framework.CleanUp(ctx, cl, w.Job, w.Generation)
	}
}

func (m *member) updateWill() {
	m.will.Unregister = m.unregistration("its launcher was killed")
	encoded, _ := json.Marshal(m.will) // plain data
	m.setWill(encoded)
}
