"""How the tracer grows: python benchmarks/scale.py

Memory at ten times the steps, and time and picture at ten times the graph. Each run is a process of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TRAINING = """
import torch
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
optimizer = torch.optim.Adam(net.parameters())
for step in range({size}):
    optimizer.zero_grad()
    net(torch.randn(4, 8).mul_(2)).square().mean().backward()
    optimizer.step()
"""
# Two nodes a turn, and a fault at the very bottom.
DEEP_GRAPH = """
import torch
w = torch.ones(2, requires_grad=True)
first = state = w.tanh()
for step in range({size} // 2):
    state = (state * w).tanh()
first.detach().add_(1)
state.sum().backward()
"""
DRIVER = """
import json, resource, sys, time
from engine.diagnosis import diagnose
from engine.probe import run_script, warm_up
from engine.records import Job
from engine.render.pictures import draw
warm_up()
started = time.process_time()
trace = run_script(Job(sys.argv[1], sampled=sys.argv[2] == "True"))
findings, pictures = diagnose(trace), draw(trace)
print(json.dumps({
    "seconds": time.process_time() - started,
    "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    "causes": [site.line for finding in findings for site in finding.sites if site.role == "cause"],
    "boxes": len(pictures.graphs.levels[0].boxes),
}))
"""


def measure(script: str, size: int, *, sampled: bool) -> dict:
    command = [sys.executable, "-c", DRIVER, script.format(size=size), str(sampled)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    for name, steps, sampled in (("check", 10_000, True), ("full trace", 3_000, False)):
        short, long = (measure(TRAINING, size, sampled=sampled)["megabytes"] for size in (steps, 10 * steps))
        print(f"{name}, {steps:,} to {10 * steps:,} steps: peak memory {long / short:.3f}x ({long - short:+.1f} MB)")
    small, large = (measure(DEEP_GRAPH, nodes, sampled=False) for nodes in (10_000, 100_000))
    assert small["causes"] == large["causes"] == [7]
    print(
        f"10,000 to 100,000 nodes, traced, diagnosed and drawn: time {large['seconds'] / small['seconds']:.1f}x "
        f"({large['seconds']:.1f} s), {small['boxes']} and {large['boxes']} boxes"
    )
