"""What tracing costs, as ratios to a plain run: python benchmarks/tracer.py [--seconds S] [--rounds N] [WORKLOAD...]

Every variant is a whole process, and they take turns within each round. Each workload is sized so that its plain
run trains for about S seconds. torchviz and torchlens are timed too if they are installed, once per step.
"""

import argparse
import importlib.util
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
os.environ["OMP_NUM_THREADS"] = "1"

SET_UP = """
import sys, time, torch
from torch import nn
torch.manual_seed(0)
"""
LOOP = """
optimizer = torch.optim.Adam(net.parameters())
started = time.process_time()
for step in range(int(sys.argv[1])):
    {before}
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy({forward}, y)
    {extra}
    loss.backward()
    optimizer.step()
print(time.process_time() - started)
"""
MLP = "net = nn.Sequential(nn.Linear({}, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, {}))\n"
WORKLOADS = {
    "mlp": (MLP.format(32, 10) + "x, y = torch.randn(32, 32), torch.randint(10, (32,))", "pass"),
    "conv": (
        """
net = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32),
                    nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
x, y = torch.randn(32, 3, 16, 16), torch.randint(10, (32,))""",
        "pass",
    ),
    "transformer": (
        """
layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
net = nn.Sequential(nn.Embedding(100, 64), nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(16 * 64, 10))
x, y = torch.randint(100, (32, 16)), torch.randint(10, (32,))""",
        "pass",
    ),
    "rl": (
        MLP.format(4, 2)
        + """
import gymnasium, numpy
env = gymnasium.make("CartPole-v1")
def rollout(state=env.reset(seed=0)[0]):
    states, actions = [], []
    for _ in range(32):
        with torch.no_grad():
            action = torch.multinomial(net(torch.as_tensor(state)).softmax(0), 1).item()
        states.append(state), actions.append(action)
        state, _, ended, cut, _ = env.step(action)
        state = env.reset()[0] if ended or cut else state
    return torch.as_tensor(numpy.array(states)), torch.tensor(actions)""",
        "x, y = rollout()",
    ),
}
FULL_TRACE = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from engine.probe import run_script
from engine.records import Job
assert run_script(Job(open(sys.argv[1]).read(), sys.argv[1], tuple(sys.argv[2:]))).ending == "finished"
"""
# These are slow, so they run a fraction of the steps and are compared per step only.
SHORT = {"anomaly mode": 0.2, "full trace": 0.2, "torchviz": 0.1, "torchlens": 0.005}


def script(workload: str, *, first: str = "", forward: str = "net(x)", extra: str = "pass") -> str:
    model, before = WORKLOADS[workload]
    return SET_UP + first + "\n" + model + LOOP.format(before=before, forward=forward, extra=extra)


def variants(workload: str) -> dict[str, tuple[list[str], str, list[str]]]:
    """For each: the command before the file name, the file's text, and what comes between it and its argument."""
    python, plain = [sys.executable], script(workload)
    found = {
        "plain": (python, plain, []),
        "check": ([str(Path(sys.executable).with_name("gradclinic")), "check"], plain, ["--"]),
        "full trace": ([*python, "-c", FULL_TRACE], plain, []),
        "anomaly mode": (python, script(workload, first="torch.autograd.set_detect_anomaly(True)"), []),
    }
    if importlib.util.find_spec("torchviz"):
        extra = "torchviz.make_dot(loss, show_saved=True)"
        found["torchviz"] = (python, script(workload, first="import torchviz", extra=extra), [])
    if importlib.util.find_spec("torchlens"):
        first = "import torchlens; lens = getattr(torchlens, 'trace', None) or torchlens.log_forward_pass"
        found["torchlens"] = (python, script(workload, first=first, extra="lens(net, x)"), [])
    return found


def run(variant: tuple[list[str], str, list[str]], steps: int) -> tuple[float, float]:
    """CPU seconds of the whole process with its children, and of the training loop per step."""
    command, source, separator = variant
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(source)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(
            [*command, "train.py", *separator, str(steps)], cwd=folder, capture_output=True, text=True, check=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    whole = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return whole, float(done.stdout.split()[0]) / steps


def measure(workload: str, seconds: float, rounds: int) -> None:
    every = variants(workload)
    steps = int(seconds / run(every["plain"], 200)[1])
    ratios: dict[str, list[tuple[float, float]]] = {name: [] for name in every}
    for _ in range(rounds):
        order = random.sample(list(every), len(every))
        times = {name: run(every[name], max(int(steps * SHORT.get(name, 1)), 5)) for name in order}
        for name, (whole, per_step) in times.items():
            ratios[name].append((whole / times["plain"][0], per_step / times["plain"][1]))
    print(f"{workload}: {steps:,} steps of {times['plain'][1] * 1e3:.2f} ms")
    for name, pairs in list(ratios.items())[1:]:
        whole, per_step = zip(*pairs, strict=True)
        process = "" if name in SHORT else f", whole process {summary(whole)}"
        print(f"  {name:13} per step {summary(per_step)}{process}", flush=True)


def summary(ratios: tuple[float, ...]) -> str:
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for chosen in options.workloads:
        measure(chosen, options.seconds, options.rounds)
