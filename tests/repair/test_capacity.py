import pytest

from engine.records import Job, Progress, Run, Usage
from engine.repair import capacity
from engine.repair.trials import Trials
from engine.sandbox import Sandbox

GB = 1 << 30


class SlowTicket:
    """Ends when it is asked for the third time."""

    def __init__(self, sandbox):
        self.sandbox, self.asked = sandbox, 0

    def wait(self, seconds):
        self.asked += not seconds
        if self.asked < 3 or seconds:
            return None
        self.sandbox.running -= 1
        return Run(usage=self.sandbox.usage)

    def place(self):
        return 0

    def progress(self):
        return Progress()


class CountingSandbox:
    def __init__(self, usage):
        self.usage, self.running, self.most = usage, 0, 0

    def submit(self, job, **options):
        self.running += 1
        self.most = max(self.most, self.running)
        return SlowTicket(self)


@pytest.mark.parametrize(
    ("usage", "at_once"), [(Usage(GB // 100), 6), (Usage(GB), 2), (Usage(20 * GB), 1), (Usage(0, gpu=True), 1)]
)
def test_the_first_run_decides_how_many_trials_run_at_once(monkeypatch, usage, at_once):
    monkeypatch.setattr(capacity, "free_memory", lambda: 8 * GB)
    sandbox = CountingSandbox(usage)
    trials = Trials(sandbox, None, 600, lambda: False)
    trials.run([Job("")], 600)
    assert len(trials.run([Job("")] * 6, 600)) == 6
    assert sandbox.most == at_once


def test_a_control_group_above_this_one_limits_free_memory(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/memory.max": "5000\n",
        "sys/fs/cgroup/job/memory.stat": "anon 1200\nfile 3000\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.stat": "anon 1000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert capacity.free_memory(tmp_path) == 3800


@pytest.mark.exhaustive
def test_a_trial_reports_the_memory_that_it_held(tmp_path):
    with Sandbox(trial_in=tmp_path) as sandbox:
        usage = sandbox.run(Job("import time, torch\nheld = torch.ones(50_000_000)\ntime.sleep(2)")).usage
    assert 190e6 < usage.memory < 400e6
    assert not usage.gpu
