"""A built site's sizes, and how long a toggle takes to paint, as a share of a cold `python train.py`.

    gradclinic site DIR && python benchmarks/static_site.py DIR [LESSON]...

Each fix is toggled alone, in Chromium, from disk. The cold run is of the same script, ended where the judged run ends.
"""

import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.toggle import HELPERS, cold_seconds
from engine.course import load_course
from tests.browser.driving import CORE_LESSONS, launch_browser, verdict

HOME_BYTES, LESSON_BYTES, TOGGLE_SHARE = 300_000, 1_500_000, 1 / 50
TOGGLE = f"""async (fix) => {{ {HELPERS}
  const bench = document.querySelector(".gc-workbench");
  const inputs = [...bench.querySelectorAll(".gc-toggle input")];
  for (const input of inputs) input.checked = false;
  const start = performance.now();
  inputs.find(({{ value }}) => value === fix).click();
  return (await until(() => bench.dataset.fixes === fix) - start) / 1000;
}}"""


def main():
    site, course = Path(sys.argv[1]).resolve(), load_course()
    home = (site / "index.html").stat().st_size
    data = {path.name.split(".")[0]: path.stat().st_size for path in (site / "data").iterdir()}
    largest = max(data.keys() - {"plotly"}, key=data.get)
    print(f"home page {home:,} bytes; largest lesson {data[largest]:,} ({largest}); all data {sum(data.values()):,}")
    missed = home > HOME_BYTES or data[largest] > LESSON_BYTES
    print(f"{'lesson':<18}{'n':>3}{'median':>9}{'cold':>8}{'ratio':>8}{'worst':>8}{'target':>8}")
    with sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(viewport={"width": 1440, "height": 900})
        for lesson in map(course.get, sys.argv[2:] or CORE_LESSONS):
            page.goto(f"{(site / 'index.html').as_uri()}#lesson={lesson.id}")
            verdict(page, [])
            page.wait_for_selector(".gc-timeline .main-svg")
            cold = statistics.median(cold_seconds(lesson.source, lesson.steps) for _ in range(3))
            times = []
            for fix in lesson.fixes:
                times.append(page.evaluate(TOGGLE, fix))
                page.wait_for_timeout(1000)  # A learner looks before the next click.
            seconds = statistics.median(times)
            missed |= seconds / cold > TOGGLE_SHARE
            ratios = f"{seconds / cold:>8.3f}{max(times) / cold:>8.3f}{TOGGLE_SHARE:>8.3f}"
            print(f"{lesson.id:<18}{len(times):>3}{seconds * 1000:>6.0f} ms{cold:>6.1f} s{ratios}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
