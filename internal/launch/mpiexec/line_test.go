package mpiexec

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func runFlag(name string) (takesValue, exists bool) {
	takesValue, exists = map[string]bool{
		"job": true, "max-restarts": true, "hosts": true, "hostfile": true, "procs-per-node": true, "nodes": true, "rsh": true, "addr": true,
		"time-limit": true, "timeout": true, "framework": true, "prefix": false, "standalone": false,
	}[name]
	return takesValue, exists
}

// describe parses a line that starts with its variables, as a shell's may.
func describe(text string) string {
	words, environ := strings.Fields(text), []string(nil)
	for ; strings.Contains(words[0], "=") && words[0][0] != '-'; words = words[1:] {
		environ = append(environ, strings.ReplaceAll(words[0], "+", " "))
	}
	l, err := Parse(words, environ, runFlag)
	if err != nil {
		return "error: " + err.Error()
	}
	flags, _, _ := strings.Cut(strings.Join(l.RunArgs()[2:], " "), "--framework")
	for _, p := range l.Programs {
		flags += strings.TrimSuffix(fmt.Sprintf("%dx%v %v", p.Ranks, p.Args, p.Env), " map[]")
		if p.Inherits != nil {
			flags += fmt.Sprintf(" only%q", p.Inherits)
		}
		flags += " "
	}
	if l.Binding.Unit != "" {
		flags += fmt.Sprint(l.Binding)
	}
	return strings.TrimSpace(flags + string(l.Label) + strings.Join(l.Notes, ""))
}

func TestLinesOfOtherLaunchers(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"conf": "# two programs\r\n-genv A 1\r\n\r\n-n 2 p x#y # z\r\n-n 1 q :\r\n-n 3 \\\r\n r", "loop": "-configfile loop", "cut": "-n\n2 p", "empty": "# none\n",
		"pe": "a 2 all.q@a UNDEFINED\nb 4 all.q@b UNDEFINED\n", "file": "c:2 ifhn=10.0.0.3\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"--oversubscribe --allow-run-as-root -genvall -envall -np=2 p -n :": "error: give a program",
		"--oversubscribe --allow-run-as-root -genvall -envall -np=2 p -n":   "2x[p -n]",

		"-H a -host b:2 p":                                 "--hosts=a,b:2 0x[p]",
		"-hosts a,b p : -hosts a,b q : r":                  "--hosts=a,b 1x[p] 1x[q] 1x[r]",
		"-host a -n 1 p : -host b -n 1 q":                  "--hosts=a slots=1,b slots=1 1x[p] 1x[q]",
		"-H a,b -n 3 p : -H b q : -f file r":               "--hosts=a slots=2,b slots=1,b slots=1,c slots=2 ifhn=10.0.0.3 3x[p] 1x[q] 2x[r]",
		"-N 2 -H a,b p : -H c q":                           "--hosts=a slots=2,b slots=2,c slots=2 4x[p] 2x[q]",
		"-H a p : -H b q : -H a r":                         "error: a comes again after b",
		"-H a p : -H b q : r":                              `error: the hosts of "r": none are given`,
		"-H a -f file p":                                   "error: -host beside -f",
		"--map-by ppr:2:node --npernode 2 p":               "--procs-per-node=2 0x[p]",
		"--map-by ppr:2:socket p":                          "error: nsd lacks --map-by ppr:2:socket",
		"HYDRA_HOST_FILE=h PBS_NODEFILE=n p":               "--hostfile=h 0x[p]",
		"PBS_NODEFILE=n p":                                 "--hostfile=n 0x[p]",
		"PBS_NODEFILE=n -H a p":                            "--hosts=a 0x[p]",
		"PBS_NODEFILE=n --standalone p":                    "--standalone=true 0x[p]",
		"PBS_NODEFILE=n NSD_JOB_ID=3 p":                    "0x[p]",
		"PBS_NODEFILE=n SLURM_JOB_ID=3 p":                  "0x[p]",
		"LSB_MCPU_HOSTS=a+2+b+4 p":                         "--hosts=a:2,b:4 0x[p]",
		"PE_HOSTFILE=pe p":                                 "--hosts=a:2,b:4 0x[p]",
		"OMPI_MCA_plm_rsh_args=-p+22 -H a -launcher rsh p": "--hosts=a --rsh=rsh -p 22 0x[p]",
		"HYDRA_LAUNCHER=fork p":                            "0x[p]",
		"HYDRA_LAUNCHER=fork -H a p":                       "error: nsd lacks HYDRA_LAUNCHER fork",

		"-n 1 -n 2 p":                    "error: -n is given twice",
		"-wdir a -wd b p":                "error: -wdir and -wd disagree",
		"-ppn 1 p : -N 2 q":              "error: -ppn and -N disagree",
		"--job a --job b p":              "error: --job is given twice",
		"-f a -f b p":                    "error: -f is given twice",
		"--mca btl a --mca btl b p":      "error: --mca btl is given twice",
		"-l --tag-output p":              "error: disagree",
		"-bind-to core -bind-to none p":  "error: -bind-to is given twice",
		"-genv A 1 -x A=2 p":             `error: -x gives the variable "A" a second value`,
		"A=1 -x A=2 -x A p":              "error: a second value",
		"-env A 1 -env A 2 p":            "error: a second value",
		"-genv A 1 -genv A=1 -env A 2 p": "0x[p] map[A:2]",
		"--addr a --addr b p":            "--addr=a,b 0x[p]",

		"B=b C1=c -genv A=1 -x B -x C* --mca btl ^x p : -x B=2 q": "1x[p] map[A:1 B:b C1:c OMPI_MCA_btl:^x] 1x[q] map[A:1 B:2 C1:c OMPI_MCA_btl:^x]",
		"-x B p": `0x[p] -x names the variable "B", which is not set`,
		"-genvlist A,B p : -envall q : -envnone r": `1x[p] only["A" "B"] 1x[q] 1x[r] only["" ""]`,
		"PATH=/bin --prefix /usr p":                "0x[p] map[LD_LIBRARY_PATH:/usr/lib PATH:/usr/bin:/bin]",
		"--prefix ./p":                             "--prefix=true 0x[./p]",
		"--mca orte_tag_output 1 p":                "error: nsd lacks --mca orte_tag_output",
		"--mca rmaps seq p":                        "error: nsd lacks --mca rmaps",
		"OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe p": "0x[p]",

		"-bind-to core:2 p":                      "0x[p] {core 2 false}",
		"--map-by slot:PE=3 p":                   "0x[p] {core 3 false}",
		"--bind-to package p":                    "0x[p] {socket 1 false}",
		"HYDRA_BINDING=numa p":                   "0x[p] {numa 1 false}",
		"HYDRA_BINDING=l3cache --bind-to none p": "0x[p]",
		"--bind-to l3cache p":                    "error: nsd lacks --bind-to l3cache",
		"--bind-to none --map-by slot:PE=3 p":    "error: --bind-to disagrees",
		"MPIEXEC_TIMEOUT=2 p":                    "--time-limit=2s 0x[p]",
		"MPIEXEC_TIMEOUT=2 --timeout 60 p":       "--time-limit=60s 0x[p]",
		"MPIEXEC_TIMEOUT=-1 p":                   "--time-limit=0s 0x[p]",
		"MPIEXEC_TIMEOUT=soon p":                 "error: MPIEXEC_TIMEOUT is the job's time limit",
		"--timeout 5s p":                         "error: --time-limit takes a unit, and NSD_TIMEOUT",
		"--tag-output p":                         "--prefix=true 0x[p] tag",
		"-configfile conf -ppn 1":                "--procs-per-node=1 2x[p x#y] map[A:1] 1x[q] map[A:1] 3x[r] map[A:1]",
		"-configfile conf p":                     `error: "p" follows it`,
		"-configfile loop":                       "error: given twice",
		"-configfile cut":                        "error: -n needs a value",
		"-configfile empty":                      "error: give a program",
		"--display-map p":                        "error: nsd lacks the option --display-map",
		"--framework jax p":                      "error: nsd lacks the option --framework",
		"--oversubscribe=no p":                   "error: takes no value",
		"--output-filename out p":                "error: nsd lacks --output-filename; --log-dir",
	} {
		got := describe(line)
		message, fails := strings.CutPrefix(want, "error: ")
		failed := fails && strings.HasPrefix(got, "error: ") && strings.Contains(got, message)
		if got != want && !failed {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}
