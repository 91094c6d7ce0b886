package gpu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func withThreeGPUs(env string, amd bool) machine {
	return machine{
		lookupEnv: func(name string) (string, bool) {
			for v := range strings.FieldsSeq(strings.ReplaceAll(env, "*", "_VISIBLE_DEVICES")) {
				if value, ok := strings.CutPrefix(v, name+"="); ok {
					return value, true
				}
			}
			return "", false
		},
		isAMD:     func() bool { return amd },
		installed: func() ([]string, error) { return indexes(3), nil },
	}
}

func TestAllTakesWhatTheProcessMayUse(t *testing.T) {
	for _, c := range []struct {
		env  string
		amd  bool
		want string // empty for an error
	}{
		{"", false, "0,1,2"},
		{"CUDA*=2,3", false, "2,3"},
		{"CUDA*=GPU-a,MIG-b,-1,0", false, "GPU-a,MIG-b"},
		{"CUDA*=", false, ""},
		{"CUDA*=NoDevFiles", false, ""},
		{"CUDA*=2,3 ROCR*=2,3", false, "2,3"},
		{"CUDA*=2,3 ROCR*=2,3", true, "0,1"},
		{"ROCR*=4,5,6", true, "0,1,2"},
		{"ROCR*=4,5,6 HIP*=1,2", true, "1,2"},
		{"HIP*=5 CUDA*=1", true, "5"},
		{"SLURM_JOB_ID=7", false, ""},
		{"SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=2", false, ""},
		{"SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=3", false, "0,1,2"},
	} {
		gpus, err := withThreeGPUs(c.env, c.amd).all()
		if got := strings.Join(gpus, ","); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestCheckRefusesTheGPUsOfOthers(t *testing.T) {
	for env, allowed := range map[string]bool{"": true, "CUDA*=1,0": true, "CUDA*=1,2": false, "CUDA*=": false, "HIP*=1": false, "ROCR*=6,7": true, "ROCR*=6": false} {
		err := withThreeGPUs(env, false).check([]string{"0", "1", "1"})
		if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), "auto") {
			t.Errorf("%s: got %v", env, err)
		}
	}
}

func TestASplitGPUCountsAsItsParts(t *testing.T) {
	whole := "GPU 0: A100 (UUID: GPU-a)\nGPU 1: A100 (UUID: GPU-b)\n"
	parts := "  MIG 3g.20gb     Device  0: (UUID: MIG-c)\n  MIG 3g.20gb     Device  1: (UUID: MIG-d)\n"
	for listing, want := range map[string]string{"": "", whole: "0,1", whole + parts: "GPU-a,MIG-c,MIG-d"} {
		if got := strings.Join(parseNVIDIA(listing), ","); got != want {
			t.Errorf("%q: got %q; want %q", listing, got, want)
		}
	}
}

func TestOnlyAMDGPUsThatOpenCount(t *testing.T) {
	root, nodes := t.TempDir(), "sys/class/kfd/kfd/topology/nodes/"
	for path, text := range map[string]string{
		nodes + "0/properties": "drm_render_minor 0\n", nodes + "1/properties": "drm_render_minor 128\n",
		nodes + "2/properties": "drm_render_minor 129\n", "dev/dri/renderD129": "",
	} {
		path = filepath.Join(root, path)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	if got := countAMD(root); got != 1 {
		t.Errorf("got %d; want 1", got)
	}
}
