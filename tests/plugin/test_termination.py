"""Signals, timeouts and crashes: what is reported, and what is left behind."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="reads process states from /proc"),
]

XDIST = "-p xdist -n1"
HANGING_STEP = """
import multiprocessing, os, subprocess

def step(rng, params, data):
    if multiprocessing.parent_process() is not None:
        command = subprocess.Popen(["sleep", "120"])
        for pid in (os.getpid(), command.pid):
            Path(__file__).with_name(f"{pid}.pid").touch()
        command.wait()
    return rng.normal(size=1)

def test_fill_cache(mcmccheck):
    assert mcmccheck.draws(mc.Subject("cached", fit=fit_exact)).n_chains == 4

def test_hang():
    mc.assert_invariant(step, lambda rng: (rng.normal(size=1), None))
"""
ABORTING_FIT = """
import os, time

def fit(rng, data):
    fit_exact(rng, data)
    {statement}

mc.Subject("aborted", fit=fit, data="aborted", thin=1, repeatable=True)
mc.Subject("correct", fit=fit_exact, data="correct")
"""


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def list_pids(project):
    return [int(path.stem) for path in project.pytester.path.glob("*.pid")]


@pytest.fixture
def temporary_directory(project, monkeypatch):
    directory = project.pytester.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


def wait_for_cleanup(project, temporary_directory):
    wait_until(lambda: not any(map(is_running, list_pids(project))), timeout=30)
    wait_until(lambda: not list(temporary_directory.glob("mcmccheck-*")), timeout=30)


@pytest.mark.parametrize(
    ("signal_name", "arguments"),
    [
        ("SIGTERM", "--mcmccheck-repeat=2"),
        ("SIGTERM", XDIST),
        ("SIGKILL", XDIST),
        ("SIGHUP", ""),
        ("SIGINT", ""),
    ],
)
def test_a_signal_leaves_no_worker_and_no_cache(
    project, temporary_directory, signal_name, arguments
):
    project.write(test_a=HANGING_STEP)
    command = [sys.executable, "-m", "pytest", "-p", "mcmccheck", "--mcmccheck-jobs=2"]
    signal_number = getattr(signal, signal_name)

    def restore_default_action():
        # nohup and background shells ignore these signals, and children inherit that.
        for number in (signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen([*command, *arguments.split()], preexec_fn=restore_default_action) as run:
        try:
            wait_until(lambda: len(list_pids(project)) == 4)
            assert list(temporary_directory.glob("mcmccheck-*"))
            run.send_signal(signal_number)
            assert run.wait(timeout=30) != 0
        finally:
            run.kill()
    wait_for_cleanup(project, temporary_directory)


@pytest.mark.parametrize("arguments", ["", XDIST])
@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_timeout_kills_hanging_workers(project, temporary_directory, method, arguments):
    project.write(test_a=HANGING_STEP)
    timeout = ["-p", "timeout", "--timeout=15", f"--timeout-method={method}"]
    result = project.run("--mcmccheck-jobs=2", *timeout, *arguments.split(), subprocess=True)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert list_pids(project)
    wait_for_cleanup(project, temporary_directory)


@pytest.mark.parametrize(
    ("statement", "arguments"),
    [
        ("os._exit(139)", f"{XDIST} --mcmccheck-html=report.html"),
        ("time.sleep(120)", "--timeout=10 --timeout-method=signal"),
        ("time.sleep(120)", f"--timeout=10 --timeout-method=signal {XDIST}"),
        ("time.sleep(120)", f"--timeout=10 --timeout-method=thread {XDIST}"),
    ],
)
def test_an_aborted_fit_is_attempted_once_and_reported(
    project, temporary_directory, statement, arguments
):
    project.write(test_a=ABORTING_FIT.format(statement=statement))
    options = (
        f"--mcmccheck -p timeout --mcmccheck-json=report.json --junitxml=junit.xml {arguments}"
    )
    result = project.run(*options.split(), subprocess=True)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert sorted(project.read_fit_log()) == ["aborted", "correct"]
    directory = project.pytester.path
    results = json.loads((directory / "report.json").read_text())["results"]
    statuses = [(row["subject"], row["status"]) for row in results]
    assert statuses == [*[("aborted", "error")] * 3, ("correct", "passed")]
    result.stdout.fnmatch_lines(["aborted  convergence * ERROR*", "Failed: 3 of 4 checks*"])
    properties = ElementTree.parse(directory / "junit.xml").iter("property")
    assert sum(element.get("value").startswith("ERROR") for element in properties) == 3
    if "html" in arguments:
        assert "3 ERROR" in (directory / "report.html").read_text()
    wait_for_cleanup(project, temporary_directory)


def test_a_crash_in_a_users_test_is_reported_with_its_seed(project):
    project.write(test_a="import os\ndef test_it(mcmccheck): mcmccheck.seed == 1 and os._exit(1)")
    result = project.run("--mcmccheck-repeat=3", *XDIST.split(), subprocess=True)
    result.stdout.fnmatch_lines(["test_a.py::test_it  unknown  ERROR  the xdist worker crashed"])
    result.stdout.fnmatch_lines(["1 of 2 (50%) * failing seeds: 1"])


def test_the_timeout_applies_to_each_repeated_seed(project):
    project.write(test_a="import time\ndef test_it(): assert time.sleep(0.25) is None")
    timeout = ["-p", "timeout", "--timeout=3", "--timeout-method=thread"]
    project.run("--mcmccheck-repeat=16", *timeout, subprocess=True).assert_outcomes(passed=16)


def test_an_idle_plugin_starts_no_process_and_installs_no_signal_handler(project):
    project.pytester.makepyfile(
        """
        import os, signal
        import pytest

        def test_it():
            assert not callable(signal.getsignal(signal.SIGTERM))
            assert not callable(signal.getsignal(signal.SIGHUP))
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
        """
    )
    project.run(subprocess=True).assert_outcomes(passed=1)
