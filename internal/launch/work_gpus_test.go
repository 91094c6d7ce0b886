package launch

import (
	"os/exec"
	"testing"
)

func withEnv(variables ...string) func(*exec.Cmd) {
	return func(c *exec.Cmd) { c.Env = append(c.Env, variables...) }
}

func TestAWorkerKeepsToTheGPUsThatItWasGiven(t *testing.T) {
	r := newFixture(t, 1)
	given := withEnv("CUDA_VISIBLE_DEVICES=2,3", "GPU_DEVICE_ORDINAL=2,3")
	r.start("submit --job j a b").exits(0)
	refused := r.startWith(given, "work --job j --gpus 0,1 --until-empty -- true")
	refused.exits(1)
	refused.says(`may use only \[2,3\]; --gpus auto`)
	r.start("work --job j --gpus 2,3 --slots 1 -- true").exits(2)
	meet := `touch gpu$CUDA_VISIBLE_DEVICES-$GPU_DEVICE_ORDINAL; until [ -e gpu2-2 ] && [ -e gpu3-3 ]; do sleep 0.02; done`
	r.startWith(given, "work --job j --gpus auto --until-empty -- sh -c", meet).exits(0)
}
