"""One bounded attempt on each guard, always on a file, process or listener of the test's own."""

import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from engine.records import Job
from engine.sandbox.child import confine

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not (sys.platform == "linux" and confine.has_landlock() and confine.has_seccomp()),
    reason="this system has no Landlock or no seccomp",
)


@pytest.fixture
def denied(sandbox):
    """Whether the kernel refuses a statement. `posix` and `_socket` lie below the sandbox's friendly errors."""

    def denied(statement):
        run = sandbox.run(
            Job(
                "import _socket, fcntl, os, posix, resource, signal\n"
                f"try:\n{textwrap.indent(statement, '    ')}\n"
                "except (PermissionError, ValueError):\n    print('denied')"
            )
        )
        assert run.trace.ending == "finished", run.trace.failure
        return run.output == "denied\n"

    return denied


def test_everything_is_in_force(sandbox, denied):
    assert sandbox.gaps() == []
    assert not denied("open('mine', 'w').write('x')")


@pytest.mark.parametrize(
    "statement",
    [
        "open(path).read()",
        "open(path, 'a')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "open(path + '.new', 'w')",
        "os.listdir(os.path.dirname(path))",
        "os.remove(path)",
        "os.rename(path, 'taken')",
        "os.link(path, 'linked')",
        "os.symlink(path, 'linked'); open('linked').read()",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
        "os.truncate(path, 0)",
    ],
)
def test_other_files_are_out_of_reach(denied, tmp_path, statement):
    path = tmp_path / "workshop.db"
    path.write_text("rows")
    before = path.stat()
    assert denied(f"path = {str(path)!r}\n{statement}")
    assert (path.stat(), list(tmp_path.iterdir())) == (before, [path])


def test_the_project_and_its_answers_cannot_be_read(denied):
    assert denied(f"open({str(next(ROOT.glob('lessons/*/lesson.toml')))!r})")
    assert denied(f"open({str(ROOT / 'pyproject.toml')!r})")


def test_answers_inside_site_packages_are_left_out_of_the_grant(tmp_path):
    for name in ("torch/a.py", "gradclinic/engine/b.py", "gradclinic/lessons/one/lesson.toml"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "shortcut").symlink_to(tmp_path / "gradclinic")
    granted = confine.without([tmp_path], [tmp_path / "gradclinic/lessons"])
    assert sorted(granted) == [tmp_path / "gradclinic/engine", tmp_path / "torch"]


def test_other_runs_cannot_be_seen(denied):
    assert denied("os.listdir('..')")
    assert denied("open('../beside', 'w')")


def test_no_connection_can_be_made(denied):
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        assert denied(f"_socket.socket().connect({stream.getsockname()})")
        assert denied(f"_socket.socket(type=_socket.SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})")


def test_no_process_can_be_started(denied):
    assert denied("if posix.fork() == 0: os._exit(0)")
    assert denied(f"posix.execv({sys.executable!r}, ['python', '-c', ''])")


def test_another_process_cannot_be_signalled_limited_or_read(denied):
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as other:
        assert denied(f"os.kill({other.pid}, signal.SIGTERM)")
        assert denied(f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {other.pid})")
        assert denied(f"resource.prlimit({other.pid}, resource.RLIMIT_CORE, (0, 0))")
        assert denied(f"open('/proc/{other.pid}/cmdline')")
        assert other.poll() is None


@pytest.mark.parametrize(
    "statement", ["resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)", "os.nice(-1)", "os.setsid()"]
)
def test_not_even_root_can_lift_its_limits(denied, statement):
    assert denied(statement)


def test_the_environment_and_descriptors_are_clean(sandbox):
    source = "import os\nprint(*sorted(os.environ))\nprint(sum(os.path.exists(number) for number in range(128)))"
    names, descriptors = sandbox.run(Job(source)).output.splitlines()
    assert "PYTEST_CURRENT_TEST" in os.environ
    assert not [name for name in names.split() if name.startswith("PYTEST") or name == "PATH"]
    assert descriptors == "5"  # The standard three, the job and the messages.


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("list(torch.utils.data.DataLoader(range(2), num_workers=1))", "Set num_workers=0"),
        ("socket.socket()", "no network"),
        ("subprocess.run([sys.executable, '-c', ''])", "cannot start other processes"),
        ("open('../result.txt', 'w')", "its working folder"),
    ],
)
def test_a_refusal_names_its_cause_and_line(sandbox, statement, cause):
    run = sandbox.run(Job(f"import socket, subprocess, sys, torch\n{statement}"))
    assert run.problem.startswith("Line 2: ")
    assert cause in run.problem
