package slurm

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const array = `JobId=71 ArrayJobId=7 ArrayTaskId=1 JobName=other
   JobState=COMPLETING Reason=TimeLimit Dependency=(null)
   NodeList=x

JobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=my JobState=FAILED job
   JobState=RUNNING Reason=None Dependency=(null)
   Requeue=1 Restarts=2 BatchFlag=1 Reboot=0 ExitCode=0:0
   PreemptEligibleTime=2027-01-01T03:09:54 PreemptTime=None
   ReqNodeList=(null) ExcNodeList=a1
   NodeList=a[08-10],b7,c
   BatchHost=a08
     Nodes=a[08-09] CPU_IDs=0-3 Mem=1000 GRES=gpu:a100:2(IDX:0-1),gpu:1080:3(IDX:2,4-5),nic:1(IDX:0)
     Nodes=a10 CPU_IDs=0 Mem=1000 GRES=gpu:12(IDX:0-11)
     Nodes=b7 CPU_IDs=0 Mem=1000 GRES=gpu(CNT:3),gpumem:9
     Nodes=c CPU_IDs=0 Mem=1000 GRES=
   Command=/home/user/j.sh Restarts=9 NodeList=z
`

func TestAJobIsPickedOutOfItsArray(t *testing.T) {
	j, err := parseJob(array, "7")
	got := fmt.Sprint(j.Running, j.Restarts, " "+j.ScriptNode+" ", j.Nodes, j.gpus, err)
	if want := "true 2 a08 [a08 a09 a10 b7 c] map[a08:5 a09:5 a10:12 b7:3] <nil>"; got != want {
		t.Fatalf("got %s; want %s", got, want)
	}
	if _, err := parseJob(array, "1"); err == nil {
		t.Fatal("a job that is not listed was found")
	}
}

func TestWhyAJobEnds(t *testing.T) {
	for fields, want := range map[string]string{
		"JobState=RUNNING Restarts=1 PreemptTime=None":                "",
		"JobState=SUSPENDED Restarts=1":                               "",
		"JobState=RUNNING Restarts=1 PreemptTime=2027-01-01T03:09:54": "preempted",
		"JobState=COMPLETING Restarts=2":                              "requeued",
		"JobState=RUNNING Restarts=2":                                 "requeued",
		"JobState=COMPLETING Reason=TimeLimit Restarts=1":             "time limit",
		"JobState=COMPLETING Reason=None Restarts=1":                  "ended",
	} {
		j, _ := parseJob("JobId=1 JobName=j\n "+fields, "1")
		if got := j.Ending(1); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q; want %q", fields, got, want)
		}
	}
}

func TestTheTasksOfTheHeader(t *testing.T) {
	t.Setenv("SLURM_JOB_NODELIST", "n[1-4]")
	t.Setenv("SLURM_NTASKS", "7")
	for perNode, want := range map[string]string{"2(x3),1": "map[n1:2 n2:2 n3:2 n4:1]", "1,12(x3)": "map[n1:1 n2:12 n3:12 n4:12]", "1": "map[]"} {
		t.Setenv("SLURM_TASKS_PER_NODE", perNode)
		if got := fmt.Sprint(headerTasks()); got != want {
			t.Errorf("%s: got %s; want %s", perNode, got, want)
		}
	}
}

func TestHintsOfNoKill(t *testing.T) {
	for script, want := range map[string]bool{
		"#SBATCH --no-kill": true, "#!/bin/sh\n#SBATCH -N4 -k -t 5\n": true, "   SubmitLine=sbatch --no-kill j.sh": true,
		"#SBATCH -N4\nsrun --no-kill x": false, "##SBATCH --no-kill": false, "#SBATCH -N4 # --no-kill": false, "#SBATCH --no-kill=off": false,
	} {
		if got := hasNoKill(script, ""); got != want {
			t.Errorf("%q: got %v", script, got)
		}
	}
	if got := killWait("KillOnBadExit = 0\nKillWait                = 12 sec\n"); got != 12*time.Second {
		t.Errorf("KillWait is %v", got)
	}
}
