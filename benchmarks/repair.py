"""How long does `gradclinic fix` take, against one cold `python` run of the same script?

    python benchmarks/repair.py [NAME]...

Each script of tests/corpus whose kind of fault can be repaired is run both ways, one straight after the other.
The target is a median ratio of at most 2.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

CORPUS = Path(__file__).resolve().parents[1] / "tests" / "corpus"
NEEDS_INTENT = {"no-grad-path", "never-updated", "non-scalar-backward"}
TARGET = 2


def timed(command: list[str]) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return time.perf_counter() - started, done.stdout


def main() -> int:
    cases = json.loads((CORPUS / "cases.json").read_text())
    names = sys.argv[1:] or [case["name"] for case in cases if case["kind"] not in NEEDS_INTENT]
    gradclinic = str(Path(sys.executable).with_name("gradclinic"))
    timed([sys.executable, "-c", "import torch, torch._dynamo, libcst"])  # Fills the disk cache for both.
    print("| Script | python, s | fix, s | Ratio | Repairs |")
    print("|---|---|---|---|---|")
    rows = []
    for name in names:
        script = str(CORPUS / "buggy" / f"{name}.py")
        plain, _ = timed([sys.executable, "-B", script])
        fix, report = timed([gradclinic, "fix", script, "--json"])
        rows.append((plain, fix, fix / plain, len(json.loads(report).get("repairs", []))))
        print("| {} | {:.2f} | {:.2f} | {:.2f} | {} |".format(name, *rows[-1]), flush=True)
    plain, fix, ratio, _ = (median(column) for column in zip(*rows, strict=True))
    repaired = sum(bool(row[3]) for row in rows)
    print(f"| Median | {plain:.2f} | {fix:.2f} | {ratio:.2f} | {repaired} of {len(rows)} scripts |")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
