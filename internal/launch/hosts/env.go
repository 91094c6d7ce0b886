package hosts

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nsd/nsd/internal/launch/hosts/slurm"
)

// sessionVariable matches those that describe a machine or a login, and would mislead on another.
var sessionVariable = regexp.MustCompile(`^(HOST|HOSTNAME|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TMPDIR|` +
	`DISPLAY|XAUTHORITY|KRB5CCNAME|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|(XDG_SESSION|SSH|SLURMD?|SRUN)_\w+)=`)

// sharedEnvironment is what the hosts get. A login over ssh has not activated the
// user's virtual environment or modules, and would find another python.
var sharedEnvironment = sync.OnceValue(func() []string {
	env := slices.DeleteFunc(os.Environ(), sessionVariable.MatchString)
	if os.Getenv("SLURM_JOB_ID") != "" || os.Getenv("PBS_JOBID") != "" { // the scheduler has picked GPUs, of this machine
		env = slices.DeleteFunc(env, slurm.GPUVariable.MatchString)
	}
	return env
})

// enter gives this process the starter's folder and environment. A host that has a choice of GPUs keeps it.
func enter(dir string, env []string) error {
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("cannot work in the folder %q: %w", dir, errors.Unwrap(err))
	}
	if slices.ContainsFunc(os.Environ(), slurm.GPUVariable.MatchString) {
		env = slices.DeleteFunc(env, slurm.GPUVariable.MatchString)
	}
	for _, variable := range append(env, "PWD="+dir) {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // refuses only what no program could read
	}
	return nil
}
