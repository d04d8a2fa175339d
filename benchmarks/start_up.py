"""The commands' wall time against plain `python`: python benchmarks/start_up.py [--rounds N]

`check` runs a script that trains for about a second. `grade` gets a lesson's solution with one line added.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.workloads import script
from engine.course import compose, load_course

GRADCLINIC = str(Path(sys.executable).with_name("gradclinic"))


def seconds(*command: str) -> float:
    began = time.monotonic()
    subprocess.run(command, capture_output=True, check=True)
    return time.monotonic() - began


def against_python(name: str, source: str, args: list[str], command: list[str], rounds: int) -> None:
    Path("train.py").write_text(source)
    pairs = [(seconds(GRADCLINIC, *command), seconds(sys.executable, "train.py", *args)) for _ in range(rounds)]
    ratios, plain = sorted(ours / plain for ours, plain in pairs), statistics.median(plain for _, plain in pairs)
    print(f"{name:<24}{statistics.median(ratios):.2f}x ({ratios[0]:.2f}-{ratios[-1]:.2f}) of {plain:.1f} s", flush=True)


def twice(*command: str) -> None:
    first, second = seconds(GRADCLINIC, *command), seconds(GRADCLINIC, *command)
    print(f"a second {command[0]:<15}{second / first:.2f}x of the first, which took {first:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, course = parser.parse_args().rounds, load_course()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        os.chdir(folder)
        os.environ["GRADCLINIC_DATA"] = data
        against_python("check", script("mlp"), ["1500"], ["check", "train.py", "--", "1500"], rounds)
        for lesson in map(course.get, ["two-heads", "actor-critic"]):
            answer = compose(lesson, lesson.solutions[0]) + "\nmine = 1\n"
            against_python(f"grade {lesson.id}", answer, [], ["grade", lesson.id, "train.py"], rounds)
        twice("author", "verify", course.get("two-heads").folder)
