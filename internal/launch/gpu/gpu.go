// Package gpu finds the GPUs that a process may use, NVIDIA's or AMD's, and confines a child to some.
//
// A GPU's name is what CUDA_VISIBLE_DEVICES takes, which both makers' runtimes read. AMD's first
// applies ROCR_VISIBLE_DEVICES, and numbers from 0 those that are left.
package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	cuda = "CUDA_VISIBLE_DEVICES"
	hip  = "HIP_VISIBLE_DEVICES"
	rocr = "ROCR_VISIBLE_DEVICES"
)

var validName = regexp.MustCompile(`^(\d+|(GPU|MIG)-\S+)$`)

// IsName reports whether text is a GPU's index or UUID.
func IsName(text string) bool { return validName.MatchString(text) }

// A machine is where GPUs are looked for.
type machine struct {
	lookupEnv func(string) (string, bool)
	isAMD     func() bool
	installed func() ([]string, error)
}

var local = machine{os.LookupEnv, hasOnlyAMD, installed}

// All returns the GPUs that this process may use. None is an error.
func All() ([]string, error) { return local.all() }

// Check returns an error if this process has been told to keep off one of the GPUs.
func Check(gpus []string) error { return local.check(gpus) }

// Variables returns what confines a child to the GPUs.
func Variables(gpus ...string) []string {
	list := strings.Join(gpus, ",")
	env := []string{cuda + "=" + list}
	for _, name := range []string{hip, "GPU_DEVICE_ORDINAL"} { // AMD's runtimes prefer these
		if _, set := os.LookupEnv(name); set {
			env = append(env, name+"="+list)
		}
	}
	return env
}

func (m machine) all() ([]string, error) {
	if gpus, setting := m.inherited(); len(gpus) > 0 {
		return gpus, nil
	} else if setting != "" {
		return nil, fmt.Errorf("--gpus auto finds no GPU, as %.200q hides them all", setting)
	}
	gpus, err := m.installed()
	if err != nil {
		return nil, fmt.Errorf("--gpus auto: %w", err)
	}
	// Without cgroups, a job sees those of other jobs too.
	granted, _ := m.lookupEnv("SLURM_GPUS_ON_NODE")
	if _, inSlurm := m.lookupEnv("SLURM_JOB_ID"); inSlurm && granted != strconv.Itoa(len(gpus)) {
		return nil, errors.New("--gpus auto finds no GPU that Slurm has given the job on this node; ask for some, as with #SBATCH --gpus-per-node=4")
	}
	if len(gpus) == 0 {
		return nil, errors.New("--gpus auto finds no GPU on this machine; for tasks that need none, give --slots")
	}
	return gpus, nil
}

func (m machine) check(gpus []string) error {
	allowed, setting := m.inherited()
	for _, gpu := range gpus {
		if setting != "" && !slices.Contains(allowed, gpu) {
			return fmt.Errorf("--gpus has %s, and under %.200q this worker may use only [%s]; --gpus auto takes those",
				gpu, setting, strings.Join(allowed, ","))
		}
	}
	return nil
}

// inherited returns the GPUs that the environment allows, and the NAME=VALUE that says so, if any does.
func (m machine) inherited() (gpus []string, setting string) {
	_, hasCUDA := m.lookupEnv(cuda)
	variable := cuda
	if !hasCUDA || m.isAMD() {
		if _, set := m.lookupEnv(hip); set {
			variable = hip
		}
		inner, _ := m.lookupEnv(variable)
		// Slurm gives all these variables the same value, which is right only for the first that is applied.
		if outer, set := m.lookupEnv(rocr); set && cmp.Or(inner, outer) == outer {
			return indexes(len(parse(outer))), rocr + "=" + outer
		}
	}
	if list, set := m.lookupEnv(variable); set {
		return parse(list), variable + "=" + list
	}
	return nil, ""
}

// parse stops at the first entry that names no GPU, such as -1, as CUDA does.
func parse(list string) (gpus []string) {
	for gpu := range strings.SplitSeq(list, ",") {
		if gpu = strings.TrimSpace(gpu); !IsName(gpu) {
			break
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

func indexes(n int) (gpus []string) {
	for i := range n {
		gpus = append(gpus, strconv.Itoa(i))
	}
	return gpus
}
