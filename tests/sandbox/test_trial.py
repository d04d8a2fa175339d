"""A trial sees the user's real folder and its own changes, and leaves the folder as it was."""

import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest
import torch

from engine.records import Job
from engine.sandbox import Sandbox


def snapshot(folder):
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def populate(folder):
    (folder / "runs/old").mkdir(parents=True)
    (folder / "runs/old/log.txt").write_text("old log\n")
    (folder / "data.txt").write_text("1 2 3\n")
    (folder / "model.pt").write_text("a week of training")
    (folder / "engine.py").write_text("NAME = 'my engine'\n")
    (folder / "latest").symlink_to(folder / "runs/old")
    with closing(sqlite3.connect(folder / "results.db")) as database, database:
        database.executescript("create table runs (loss); insert into runs values (1)")
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return populate(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def attempt(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MY_DATA", "data.txt")
        with Sandbox(trial_in=project) as sandbox:

            def attempt(source):
                before = snapshot(project)
                run = sandbox.run(Job(textwrap.dedent(source), file=str(project / "train.py")))
                assert snapshot(project) == before
                assert run.problem is None
                assert run.trace.ending == "finished", run.trace.failure
                return run.output

            attempt("")
            yield attempt


def test_has_the_real_environment_folder_and_modules(attempt, project):
    output = attempt("import os, engine; print(engine.NAME, open(os.environ['MY_DATA']).read().strip(), os.getcwd())")
    assert output == f"my engine 1 2 3 {project}\n"


FILE_WORK = {
    "open": """
        open("data.txt", "a").write("4\\n"); print(open("data.txt").read())
        with open("model.pt", "r+") as f: f.write("A"); print(f.name)
        print(Path("model.pt").read_text())
        Path("model.pt").write_text("new"); print(os.path.getsize("model.pt"))
        fails(open, "engine.py", "x"); fails(open, "missing/a", "w"); fails(open, "runs", "w"); fails(open, "nothing")
        open(os.devnull, "w").write("x")
    """,
    "folders": """
        os.makedirs("runs/new/deep"); os.makedirs("runs", exist_ok=True); Path("runs/new/deep/a.pt").touch()
        print(sorted(glob.glob("runs/**", recursive=True)), sorted(map(str, Path("runs").rglob("*.pt"))))
        fails(os.mkdir, "runs"); fails(os.rmdir, "runs"); fails(os.remove, "nothing")
        os.chdir("runs/new"); print(Path.cwd().name, open("../../data.txt").read()); Path("b").touch()
        os.chdir("../..")
    """,
    "removal": """
        os.remove("model.pt"); print(os.path.exists("model.pt")); fails(open, "model.pt")
        shutil.rmtree("runs"); os.mkdir("runs"); print(os.listdir("runs")); shutil.rmtree("nothing", ignore_errors=True)
        open("model.pt", "a").write("again")
    """,
    "moves": """
        Path("next.pt").write_text("next"); os.replace("next.pt", "model.pt")
        shutil.copytree("runs", "copy"); shutil.move("runs", "archive"); shutil.copy2("data.txt", "archive")
        os.chmod("data.txt", 0o600); os.utime("engine.py", (0, 0)); os.truncate("data.txt", 1)
        print(oct(os.stat("data.txt").st_mode), os.path.getmtime("engine.py"))
    """,
    "links": """
        Path("latest/log.txt").write_text("through a real link")
        os.symlink(os.path.abspath("runs"), "all"); Path("all/old/more.txt").write_text("through a new link")
        os.symlink("model.pt", "best.pt"); Path("best.pt").write_text("best"); print(os.readlink("best.pt"))
        os.link("data.txt", "same.txt"); open("same.txt", "a").write("more"); os.unlink("latest")
    """,
    "standard library": """
        logging.basicConfig(filename="runs/old/log.txt", format="%(message)s", force=True); logging.error("new line")
        with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as f: f.write("atomic")
        os.rename(f.name, "model.pt")
        with tempfile.TemporaryDirectory() as d: shutil.move("data.txt", d); print(os.listdir(d))
        with tarfile.open("all.tar", "w") as tar: tar.add("runs")
        print(tarfile.open("all.tar").getnames()); os.remove("all.tar")
        db = sqlite3.connect("results.db"); db.execute("insert into runs values (2)"); db.commit()
        print(sqlite3.connect("file:results.db?mode=ro", uri=True).execute("select * from runs").fetchall())
    """,
}
BEFORE = """
import glob, logging, os, shutil, sqlite3, tarfile, tempfile
from pathlib import Path
def fails(function, *args):
    try: function(*args)
    except OSError as error: print(type(error).__name__, error.filename)
"""
AFTER = """
for folder, folders, files in sorted(os.walk(".")):
    paths = [Path(folder, name) for name in sorted(files)]
    print(folder, sorted(folders), [(path.name, path.exists() and path.read_bytes()[:16]) for path in paths])
"""


@pytest.mark.parametrize("name", FILE_WORK)
def test_file_work_looks_as_it_does_under_plain_python(attempt, tmp_path, name):
    source = BEFORE + textwrap.dedent(FILE_WORK[name]) + AFTER
    plain = subprocess.run([sys.executable, "-c", source], cwd=populate(tmp_path), capture_output=True, text=True)
    assert plain.stderr == ""
    assert attempt(source) == plain.stdout


def test_checkpoints_can_be_read_back(attempt):
    output = attempt("""
        import numpy, torch
        torch.save(torch.ones(2), "model.pt"); torch.save(obj=torch.ones(1), f="runs/b.pt")
        numpy.save("runs/a", [3]); numpy.savez("runs/z", x=[4]); numpy.savetxt("data.txt", [5])
        numpy.ones(1).tofile("raw")
        print(torch.load("model.pt", mmap=True), torch.load("runs/b.pt"))
        print(numpy.load("runs/a.npy"), numpy.load("runs/z.npz")["x"], numpy.loadtxt("data.txt"))
        print(numpy.fromfile("raw"))
    """)
    assert output == "tensor([1., 1.]) tensor([1.])\n[3] [4] 5.0\n[1.]\n"


@pytest.mark.skipif(torch.version.cuda is None, reason="needs a CUDA build of torch, though no GPU")
def test_a_trial_can_still_start_cuda(attempt):
    assert attempt("import torch; print(torch.cuda._is_in_bad_fork())") == "False\n"


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_a_scripted_module_can_be_saved(attempt):
    output = attempt("""
        import torch
        torch.jit.script(torch.nn.ReLU()).save("model.pt")
        torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.ones(1)), "data.txt")
        print(torch.jit.load("model.pt")(torch.jit.load("data.txt")(torch.ones(1))))
    """)
    assert output.endswith("tensor([1.])\n")


def test_each_trial_starts_from_the_real_files_and_one_random_state(attempt):
    source = """
        import random, numpy, torch
        print(open("data.txt").read())
        print(random.random(), numpy.random.rand(), numpy.random.default_rng().random(), torch.rand(1))
        open("data.txt", "w").write("changed")
    """
    assert attempt(source) == attempt(source)


def test_data_loader_workers_run(attempt, project):
    source = textwrap.dedent("""
        import torch
        if __name__ == "__main__":
            print([int(x) for x in torch.utils.data.DataLoader(torch.arange(4), num_workers=2)])
    """)
    (project / "train.py").write_text(source)  # From Python 3.14, workers import it.
    output = attempt(source)
    assert output.endswith("[0, 1, 2, 3]\n")


@pytest.mark.skipif(sys.platform != "linux" or "GRADCLINIC_PORTABLE_SANDBOX" in os.environ, reason="needs Landlock")
def test_another_program_cannot_write_either(attempt):
    output = attempt("""
        import subprocess
        print(subprocess.run("cat data.txt; echo lost > model.pt", shell=True, capture_output=True, text=True))
    """)
    assert "1 2 3" in output
    assert "Permission denied" in output
