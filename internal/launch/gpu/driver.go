package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

func hasOnlyAMD() bool {
	_, noNVIDIA := os.Stat("/dev/nvidiactl")
	return noNVIDIA != nil && countAMD("/") > 0
}

// installed asks the drivers, which leave out what a container or a cgroup hides.
func installed() ([]string, error) {
	if hasOnlyAMD() {
		return indexes(countAMD("/")), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, "nvidia-smi", "-L").CombinedOutput()
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("nvidia-smi -L: %w: %.500s", err, strings.TrimSpace(string(out)))
	}
	return parseNVIDIA(string(out)), nil
}

var nvidiaLine = regexp.MustCompile(`\(UUID: ((?:GPU|MIG)-[^)\s]+)\)`)

// parseNVIDIA reads the output of nvidia-smi -L. A GPU that is split counts as its parts, which have only UUIDs.
func parseNVIDIA(listing string) (gpus []string) {
	isPart := func(uuid string) bool { return strings.HasPrefix(uuid, "MIG-") }
	for _, m := range nvidiaLine.FindAllStringSubmatch(listing, -1) {
		if last := len(gpus) - 1; isPart(m[1]) && last >= 0 && !isPart(gpus[last]) {
			gpus = gpus[:last]
		}
		gpus = append(gpus, m[1])
	}
	if slices.ContainsFunc(gpus, isPart) {
		return gpus
	}
	return indexes(len(gpus))
}

// renderMinor matches the device of a GPU among the driver's nodes. That of a CPU is 0.
var renderMinor = regexp.MustCompile(`(?m)^drm_render_minor ([1-9]\d*)$`)

// countAMD counts the GPUs whose device this process may open.
func countAMD(root string) (n int) {
	nodes, _ := filepath.Glob(filepath.Join(root, "sys/class/kfd/kfd/topology/nodes/*/properties"))
	for _, path := range nodes {
		properties, _ := os.ReadFile(path) // which a cgroup may forbid
		if m := renderMinor.FindSubmatch(properties); m != nil {
			if device, err := os.OpenFile(filepath.Join(root, "dev/dri/renderD"+string(m[1])), os.O_RDWR, 0); err == nil {
				device.Close()
				n++
			}
		}
	}
	return n
}
