"""nsd run --preload with real PyTorch."""

import subprocess
import sys

SCRIPT = """
import os, sys
warm = "torch" in sys.modules
import torch

class Seen(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return os.environ["RANK"], os.environ["NSD_GENERATION"], os.environ.get("PYTHONPATH", "")

if __name__ == "__main__":
    for start in ("fork", "spawn"):
        print(*torch.utils.data.DataLoader(Seen(), num_workers=1, multiprocessing_context=start))
    print(torch.get_num_threads(), warm)
"""


def test_the_workers_of_a_data_loader_see_no_difference(binary, tmp_path):
    (tmp_path / "load.py").write_text(SCRIPT)

    def run(*flags):
        command = [binary, "run", "--standalone", "--max-restarts=0", *flags, "--", sys.executable, "load.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=180)

    cold = run()
    assert cold.count("[('0',), ('1',), ") == 2
    assert run("--preload", "torch,torch._dynamo,numpy") == cold.replace("False\n", "True\n")
