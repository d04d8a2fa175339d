"""A room of simulated learners on the real websocket, against one cold `python train.py`.

    python benchmarks/room.py [--learners 100] [--seconds 300] [--repeats] [--unrecorded] [LESSON]...

Each learner works on one of the lessons and, about every ten seconds, does one of three things:

- flips a toggle, and then trains as the page does, until the next toggle or answer;
- steps through the run, which the browser does alone, so it is counted but not timed;
- hands in an answer that no run has seen: a solution one time in three, and otherwise any set of fixes.

With --repeats, an answer is unseen only in a comment, as real answers often are.

A wait ends with the first verdict and its pictures. While a pass is confirmed, the learner asks again as the page does.
A host watches the board throughout, and learners arrive over the first ten seconds. The toggles are recorded first, as
by `gradclinic site`, unless --unrecorded is given. Everything stays on loopback.
"""

import argparse
import json
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from websockets.exceptions import ConnectionClosed

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from engine.cli.recording import recording
from engine.course import compose, fix_sets, load_course
from engine.recording.whole_lesson import record_toggles, recording_of
from engine.sandbox.store import usual_folder
from tests.browser.driving import CORE_LESSONS, PATIENCE
from tests.workshop.client import Client, kind, workshop

PAUSE = 10
BOARD_REFRESH = 1.5  # As in dashboard.py.
MEMORY_SAMPLES = 10


class Tally:
    """Only appended to, which any thread may do."""

    def __init__(self):
        self.waits = defaultdict(list)
        self.steps, self.errors, self.acknowledged, self.passes = [], [], [], []


class Learner:
    def __init__(self, number, lesson, sets, server, tally, repeats):
        self.number, self.lesson, self.sets, self.tally, self.repeats = number, lesson, sets, tally, repeats
        self.client = Client(server)
        self.random = random.Random(number)
        self.fixes = set()
        self.desk = self.training = None
        self.curves = ExitStack()
        self.answers = 0

    def attend(self, end):
        time.sleep(self.random.uniform(0, PAUSE))
        with ExitStack() as stack:
            stack.enter_context(self.client.join(f"Learner {self.number}"))
            stack.enter_context(self.client.socket("/gradclinic/room/news"))
            stack.callback(self.stop_training)
            due, action = time.monotonic(), self.open_exercise
            while due < end:
                try:
                    self.wait(due)
                    action()
                except Exception as error:
                    self.tally.errors.append(f"{type(error).__name__}: {error}")
                    self.client.hang_up()
                    self.desk = None
                due = max(due + self.random.uniform(0.5, 1.5) * PAUSE, time.monotonic())
                action = self.random.choice([self.toggle, self.step, self.hand_in])

    def timed(self, name, module, began, **query):
        data = self.client.settled(module, final=False, lesson=self.lesson.id, **query)
        self.tally.waits[name].append(time.monotonic() - began)
        if kind(data) == "problem":
            self.tally.errors.append(data["workbench"]["run"]["verdict"]["reason"])
        return data

    def open_exercise(self):
        self.stop_training()
        self.desk = self.timed("open", "exercise", time.monotonic(), mode="exercise")

    def step(self):
        self.tally.steps.append(self.number)

    def toggle(self):
        self.stop_training()
        self.desk = None
        self.fixes = self.random.choice([set(ids) for ids in self.sets if len(self.fixes ^ set(ids)) == 1])
        offer = self.timed("toggle", "toggles", time.monotonic(), fix=sorted(self.fixes))["workbench"]["training"]
        if offer and offer["auto"]:
            self.training = self.curves.enter_context(self.client.socket(f"/gradclinic/{offer['id']}"))

    def hand_in(self):
        if not self.desk:
            self.open_exercise()
        self.answers += 1
        fixes = self.random.choice(self.lesson.solutions if self.random.random() < 1 / 3 else self.sets)
        text = f"{compose(self.lesson, fixes)}\n{'# ' * self.repeats}answer = '{self.number}.{self.answers}'\n"
        began = time.monotonic()
        self.client.call(self.desk["draft"]["save"], {"text": text, "seen": self.desk["draft"]["state"]["revision"]})
        self.client.call(self.desk["run"], text)
        self.tally.acknowledged.append(text)
        self.desk = self.timed("answer", "exercise", began, mode="exercise")
        self.tally.passes += [text] * (kind(self.desk) == "correct")

    def wait(self, until):
        while self.desk and self.client.poll and time.monotonic() + self.client.poll < until:
            time.sleep(self.client.poll)
            self.client.open(lesson=self.lesson.id, mode="exercise")
        with suppress(TimeoutError, ConnectionClosed):
            while self.training and time.monotonic() < until:
                json.loads(self.training.recv(until - time.monotonic()))
        time.sleep(max(0, until - time.monotonic()))

    def stop_training(self):
        self.curves.close()
        self.training = None


def watch_board(host, tally, end):
    while (began := time.monotonic()) < end:
        host.open("host")
        tally.waits["board"].append(time.monotonic() - began)
        time.sleep(BOARD_REFRESH)


def cold_seconds(lesson):
    """The script as the lesson gives it, so most end at their error."""
    began = time.monotonic()
    subprocess.run([sys.executable, "train.py"], cwd=lesson.folder, capture_output=True, timeout=PATIENCE, check=False)
    return time.monotonic() - began


def cpu_seconds(server):
    runs = 0
    for process in server.descendants():
        with suppress(psutil.Error):
            runs += sum(process.cpu_times()[:4])  # With the children that have ended.
    own = sum(psutil.Process(server.process.pid).cpu_times()[:2])
    stolen = getattr(psutil.cpu_times(), "steal", 0)  # By other virtual machines.
    return Counter(server=own, runs=runs, simulator=time.process_time(), neighbours=stolen)


def await_idle(server):
    """A host sets the exercises before the class arrives, and PyTorch loads and runs their solutions meanwhile."""
    for _ in range(int(PATIENCE)):
        before = cpu_seconds(server)["runs"]
        time.sleep(1)
        if cpu_seconds(server)["runs"] - before < 0.05:
            return


def hold_workshop(server, lessons, learners, seconds, repeats):
    tally, sets = Tally(), {lesson.id: fix_sets(lesson) for lesson in lessons}
    threading.excepthook = lambda failure: tally.errors.append(f"{failure.exc_type.__name__}: {failure.exc_value}")
    with Client(server).sign_in() as host:
        for lesson in lessons:
            host.change("pick", [lesson.id, True])
            host.change("switch", [lesson.id, "solution", True])
            host.settled("toggles", lesson=lesson.id, fix=lesson.solutions[0])
        await_idle(server)
        before, end = cpu_seconds(server), time.monotonic() + seconds
        threads = [threading.Thread(target=watch_board, args=(host, tally, end), daemon=True)]
        for number in range(learners):
            lesson = lessons[number % len(lessons)]
            learner = Learner(number, lesson, sets[lesson.id], server, tally, repeats)
            threads.append(threading.Thread(target=learner.attend, args=(end,), daemon=True))
        for thread in threads:
            thread.start()
        memory = []
        for _ in range(MEMORY_SAMPLES):
            time.sleep(seconds / MEMORY_SAMPLES)
            memory.append(psutil.Process(server.process.pid).memory_info().rss >> 20)
        cpu = cpu_seconds(server) - before
        for thread in threads:
            thread.join(max(0, end + PATIENCE - time.monotonic()))
        tally.errors += ["A learner was still waiting at the end."] * sum(thread.is_alive() for thread in threads)
    tracebacks = re.findall(r"Traceback.*?^(\S[^\n]*)", server.log.read_text(), re.MULTILINE | re.DOTALL)
    tally.errors += [f"The server logged {last_line}" for last_line in tracebacks]
    return tally, memory, cpu


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--learners", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--repeats", action="store_true")
    parser.add_argument("--unrecorded", action="store_true")
    parser.add_argument("lessons", nargs="*", default=CORE_LESSONS, metavar="LESSON")
    options = parser.parse_args()
    lessons = list(map(load_course().get, options.lessons))
    if not options.unrecorded:
        with recording() as (recorder, on_progress):
            for lesson in lessons:
                recording_of(lesson, record_toggles(lesson, recorder, on_progress), recorder, on_progress)
    cold = statistics.median(map(cold_seconds, lessons))
    print(f"cold python train.py: {cold:.2f} s (median over {len(lessons)} lessons)", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        with workshop(folder, env={} if options.unrecorded else {"GRADCLINIC_DATA": str(usual_folder())}) as server:
            tally, memory, cpu = hold_workshop(server, lessons, options.learners, options.seconds, options.repeats)
        with closing(sqlite3.connect(Path(folder, "workshop.sqlite"))) as database:
            outcomes = dict(database.execute("SELECT source, outcome FROM attempts"))

    unconfirmed = {
        text for text in tally.passes if outcomes.get(text, "lost") is None
    }  # The next server takes them up.
    lost = sum(outcomes.get(text) in (None, "stopped") for text in set(tally.acknowledged) - unconfirmed)
    waits = {"toggle or answer": tally.waits["toggle"] + tally.waits["answer"], **dict(sorted(tally.waits.items()))}
    actions = len(waits["toggle or answer"]) + len(tally.steps)
    print(f"{options.learners} learners, {options.seconds:g} s: {actions} actions, of which {len(tally.steps)} steps")
    print(f"{'':<18}{'n':>6}{'p50':>9}{'p95':>9}{'p50/cold':>10}{'p95/cold':>10}")
    for name, times in waits.items():
        if times:
            p50, p95 = percentile(times, 0.5), percentile(times, 0.95)
            print(f"{name:<18}{len(times):>6}{p50:>7.2f} s{p95:>7.2f} s{p50 / cold:>10.2f}{p95 / cold:>10.2f}")
    answers = tally.waits["answer"]
    fifths = (answers[len(answers) * part // 5 : len(answers) * (part + 1) // 5] for part in range(5))
    print("median for an answer, by fifths:", *(f"{statistics.median(part):.1f} s" for part in fifths if part))
    print(f"lost attempts: {lost} of {len(tally.acknowledged)}")
    print(f"passes confirmed by the end: {len(tally.passes) - len(unconfirmed)} of {len(tally.passes)}")
    print(f"errors: {len(tally.errors)}")
    for error, times in Counter(tally.errors).most_common(5):
        print(f"  {times} x {error[:200]}")
    print(f"server memory, MB, every {options.seconds / MEMORY_SAMPLES:g} s: {' '.join(map(str, memory))}")
    for name, used in cpu.items():
        print(f"CPU of {name}: {used / options.seconds:.2f} cores, {1000 * used / max(1, actions):.0f} ms an action")
    slow = not waits["toggle or answer"] or percentile(waits["toggle or answer"], 0.95) >= cold
    return int(bool(lost or unconfirmed or tally.errors or slow))


if __name__ == "__main__":
    sys.exit(main())
