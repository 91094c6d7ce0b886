package mpiexec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// variables stand for options. Of two that say the same, the earlier here counts.
var variables = []struct {
	names string
	apply action
}{
	{"MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT", (*Line).setTimeout},

	{"HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE OMPI_MCA_orte_default_hostfile PRTE_MCA_prte_default_hostfile", ifNoHosts(forJob("hostfile"))},
	{"PBS_NODEFILE COBALT_NODEFILE LOADL_HOSTFILE LSB_DJOB_HOSTFILE", outsideSlurm(ifNoHosts(forJob("hostfile")))},
	{"LSB_MCPU_HOSTS", outsideSlurm(ifNoHosts((*Line).setLSFHosts))},
	{"PE_HOSTFILE", outsideSlurm(ifNoHosts((*Line).readGridEngineHosts))},

	// Slurm sets some of these itself, for launchers that call srun.
	{"HYDRA_LAUNCHER HYDRA_BOOTSTRAP", outsideSlurm(forJob("launcher"))},
	{"HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC OMPI_MCA_plm_rsh_agent OMPI_MCA_plm_ssh_agent PRTE_MCA_plm_ssh_agent", forJob("shell")},
	{"HYDRA_LAUNCHER_EXTRA_ARGS", outsideSlurm(forJob("shell-options"))},
	{"OMPI_MCA_plm_rsh_args OMPI_MCA_plm_ssh_args PRTE_MCA_plm_ssh_args", forJob("shell-options")},

	{"HYDRA_BINDING OMPI_MCA_hwloc_base_binding_policy PRTE_MCA_hwloc_default_binding_policy", unless((*Line).bindTo, "bind-to")},
	{"HYDRA_MAPPING OMPI_MCA_rmaps_base_mapping_policy PRTE_MCA_rmaps_default_mapping_policy", unless((*Line).mapBy, "map-by", "procs-per-node")},
	{"HYDRA_IFACE", (*Line).setInterface},
	{"HYDRA_ENV", (*Line).setPassed},
	{"HYDRA_MEMBIND", lacks("unset it, and start the program under numactl")},
	{"HYDRA_CONFIG_FILE", lacks("unset it, and give its options on the command line")},
	{"OMPI_MCA_mca_base_env_list", lacks("give each variable with -x")},
}

// launcherParameters start the names of Open MPI's other parameters that only mpirun would heed,
// and that change where ranks run, what they print, or when they fail.
var launcherParameters = []string{
	"rmaps", "rankfile", "default_dash_host", "set_default_slots", "fork_agent",
	"hwloc_base_cpu_", "hwloc_default_cpu_", "hwloc_base_slot_list", "hwloc_base_bind_to_", "hwloc_base_mem_alloc", "hwloc_default_mem_alloc",
	"tag_output", "timestamp_output", "xml_output", "output_filename", "abort_on_non_zero_status", "allowed_exit_without_sync",
}

func isLauncherParameter(variable string) bool {
	project, name, _ := strings.Cut(variable, "_MCA_")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "orte_"), "prte_")
	return (project == "OMPI" || project == "PRTE") && name != "rmaps_base_oversubscribe" &&
		slices.ContainsFunc(launcherParameters, func(start string) bool { return strings.HasPrefix(name, start) })
}

// applyEnvironment fills in what options have left open. A parameter from --mca counts as its variable.
func (l *Line) applyEnvironment() error {
	left := settings{}
	for name, value := range l.environ {
		left[name] = setting{value, name}
	}
	maps.Copy(left, l.job)
	l.weak = true
	for _, v := range variables {
		for name := range strings.FieldsSeq(v.names) {
			s := left[name]
			if delete(left, name); s.value == "" {
				continue
			}
			l.source = s.source
			if err := v.apply(l, s.value); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if isLauncherParameter(name) && left[name].value != "" {
			return fmt.Errorf("nsd lacks %s, which only mpirun heeds; leave it out, or give an option in its place", left[name].source)
		}
	}
	return nil
}

func unless(apply action, settings ...string) action {
	return func(l *Line, value string) error {
		if l.given(settings...) {
			return nil
		}
		return apply(l, value)
	}
}

// ifNoHosts also keeps an mpiexec in a child of nsd on that child's node.
func ifNoHosts(apply action) action {
	return unlessSet("NSD_JOB_ID", unless(apply, "hosts", "hostfile", "nodes", "standalone", "slurm"))
}

func outsideSlurm(apply action) action { return unlessSet("SLURM_JOB_ID", apply) }

func unlessSet(variable string, apply action) action {
	return func(l *Line, value string) error {
		if l.environ[variable] != "" {
			return nil
		}
		return apply(l, value)
	}
}

func (l *Line) setPassed(value string) error {
	if list, known := map[string]string{"all": allVariables, "none": noVariables}[value]; known {
		return l.set(l.job, "envlist", list)
	}
	return setting{value, l.source}.lacked("it has all and none")
}
