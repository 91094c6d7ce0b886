package binding

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// allowedCPUs is in the order of IDs. Where the kernel tells nothing, each is a core of one socket.
func allowedCPUs() (cpus []cpu, _ error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &allowed); err != nil {
		return nil, err
	}
	for id, count := 0, allowed.Count(); len(cpus) < count; id++ {
		if !allowed.IsSet(id) {
			continue
		}
		folder, thread := fmt.Sprint("/sys/devices/system/cpu/cpu", id), strconv.Itoa(id)
		core, _ := os.ReadFile(folder + "/topology/thread_siblings_list")
		socket, _ := os.ReadFile(folder + "/topology/physical_package_id")
		nodes, _ := filepath.Glob(folder + "/node[0-9]*")
		cpus = append(cpus, cpu{id, map[Unit]string{
			Thread: thread, Core: cmp.Or(string(core), thread), NUMA: filepath.Base(cmp.Or(nodes...)), Socket: string(socket),
		}})
	}
	return cpus, nil
}
