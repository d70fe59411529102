import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from report.cases import UNSAFE_NAMES

from pytest_mcmccheck.report.entries import Entry, Status
from pytest_mcmccheck.report.html import render_html

MARKUP = "\"'></pre><img src=x id=injected>{{ 7 * 7 }}"
USERS_TESTS = f"""
import numpy as np
from scipy import stats

import pytest_mcmccheck as mc


def fit(rng, data):
    return rng.normal(size=(4, 1000))


def broken_plot(draws, data):
    raise ValueError({MARKUP!r})


good = mc.Subject("good", fit=fit, reference=stats.norm(), plot=broken_plot)


def test_names():
    draws = np.random.default_rng(0).normal(size=(4, 200, 3)) + np.arange(4)[:, None, None]
    mc.assert_converged(mc.as_draws(draws, names={[*UNSAFE_NAMES[:2], MARKUP]!r}))
"""
# The report runs no script, so a page around it reads the DOM that the browser built.
INSPECTOR = """<iframe src="report.html"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    widths: all("img").map(image => image.naturalWidth),
    addresses: all("[src], [href]").map(e => e.getAttribute("src") || e.getAttribute("href"))
      .filter(address => !address.startsWith("data:image/"))
      .filter(address => !page.getElementById(address.slice(1))),
    injected: all("script, #injected").length,
    statuses: all(".entry > summary .badge").map(badge => badge.textContent),
    flags: all(".entry > summary .flag").map(flag => flag.textContent),
    message: all("pre")[0].textContent,
  });
};
</script>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"""


def render_page(entries):
    return render_html(entries, title="Title", conclusion="Conclusion", footnotes=["Footnote"])


@pytest.mark.slow
def test_a_real_report_in_a_browser(pytester):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    pytester.makepyfile(test_user=USERS_TESTS)
    run = pytester.runpytest_subprocess("--mcmccheck", "--mcmccheck-html=report.html", "-Werror")
    run.assert_outcomes(passed=2, failed=1)
    command = [chromium, *FLAGS.split(), f"--user-data-dir={pytester.path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command.append(pytester.makefile(".html", inspector=INSPECTOR).as_uri())
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    page_state = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.stdout, re.DOTALL)[1]))

    assert page_state["statuses"] == ["FAILED", "passed", "passed"]
    # Three plots, and the notice in place of the subject's own.
    assert page_state["widths"] == [1170, 1170, 840, 1170]
    assert page_state["flags"].count("plot error") == 1
    assert page_state["addresses"] == []
    assert page_state["injected"] == 0
    assert page_state["title"] != "ran"
    assert all(name in page_state["message"] for name in [*UNSAFE_NAMES[:2], MARKUP])


def test_the_report_has_the_posterior_summary_and_the_versions(pytester):
    pytester.makepyfile(
        """
        import pytest_mcmccheck as mc

        def fit(rng, data):
            return {"mu": rng.normal(50, 2, (4, 1000)), "z": rng.normal(size=(4, 1000, data))}

        small, large = (mc.Subject(f"size-{size}", fit=fit, data=size) for size in (1, 99))
        """
    )
    pytester.runpytest_subprocess("--mcmccheck", "--mcmccheck-html=report.html")
    page = (pytester.path / "report.html").read_text()
    small, large = re.findall('<table class="posterior">.*?</table>', page, re.DOTALL)
    name, *values = re.findall("<td>(.*?)</td>", small)[:6]
    assert name == "mu"
    assert [*map(float, values)] == pytest.approx([50, 2, 46.71, 50, 53.29], abs=0.3)
    assert large.count("<tr><td>") == 40
    assert "the 40 of 100 quantities with the lowest ESS" in page
    assert f"numpy {np.__version__}" in page


def test_every_field_is_escaped():
    text = MARKUP + "\udcff"
    figures = {text: {text: [text]}}
    entry = Entry(
        text, text, Status.FAILED, text, text, figures, [text], subject=text, images=[text]
    )
    page = render_html([entry], title=text, conclusion=text, footnotes=[text])
    assert "<img src=x" not in page
    assert "49" not in page.partition("<body>")[2].partition("<h2>Versions")[0]
    assert b"\\udcff" in page.encode()


def test_a_long_report_expands_only_its_failures_and_lists_them_first():
    entries = [Entry(f"test_{index}", "convergence", Status.PASSED, "fine") for index in range(500)]
    entries.insert(250, Entry("test_z", "noise", Status.INCONCLUSIVE, "too few", seed=17))
    entries.append(Entry("test_zz", "noise", Status.FAILED, "wrong"))
    page = render_page(entries)
    assert re.findall(r'class="entry (\w+)"( open)?', page) == [
        ("red", " open"),
        ("orange", " open"),
        *[("green", "")] * 500,
    ]
    assert page.index("test_zz") < page.index("too few") < page.index("test_0")
    assert re.findall(r'href="#(.*?)"', page) == re.findall(r' id="(.*?)"', page)
    assert "--mcmccheck-seed 17" in page
    assert page == render_page(entries[::-1])


def test_figures_are_rounded_and_long_lists_truncated():
    figures = {"ess": 12345.678, "p": 1.234567e-9, "n": 4000, "constant": [*range(100)], "no": []}
    page = render_page([Entry("test", "convergence", Status.PASSED, "fine", figures=figures)])
    assert re.findall("</th><td>(.*?)</td>", page) == [
        "12,346",
        "1.235e-09",
        "4,000",
        "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, and 88 more",
        "none",
    ]


def test_an_empty_report_has_its_conclusion_and_footnotes():
    page = render_page([])
    assert "Conclusion" in page
    assert "Footnote" in page
    assert "<table" not in page
