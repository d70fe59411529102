import json
import os
import signal
import threading
import time

import pytest

MODULE = """
import os, time

def simulate(rng):
    mu = rng.normal()
    return {"mu": mu}, rng.normal(mu, 1, 4)

def sample_posterior(rng, y, size=None):
    return rng.normal(y.sum() / 5, 5**-0.5, size)

def fit(rng, y):
    Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    time.sleep(float(Path(__file__).with_name("delay").read_text()))
    return {"mu": sample_posterior(rng, y, (2, 100))}

def test_correct():
    mc.assert_calibrated(fit, simulate, simulations=60)

def test_stopped_early():
    mc.assert_calibrated(lambda rng, y: {"mu": sample_posterior(rng, y, (2, 100)) + 1}, simulate)

def test_kernel():
    mc.assert_invariant(lambda rng, _, y: {"mu": sample_posterior(rng, y)}, simulate, budget=4000)

def test_raises():
    mc.assert_calibrated(lambda rng, y: 1 / 0 if y[0] > 1 else fit(rng, y), simulate)
"""


# Module-scoped, so that it is imported before pytester takes its snapshot of sys.modules.
@pytest.fixture(scope="module")
def distributed():
    return pytest.importorskip("distributed")


@pytest.fixture
def run_with_report(project):
    project.write(test_a=MODULE)
    directory = project.pytester.path

    def run_with_report(*arguments, delay=0):
        (directory / "delay").write_text(str(delay))
        for path in directory.glob("*.pid"):
            path.unlink()
        options = ["--mcmccheck-json=report.json", "-W", "error", "--import-mode=importlib"]
        result = project.run(*options, "-o", "pythonpath=.", *arguments, subprocess=True)
        errors = [line for line in result.outlines if line.startswith("E ")]
        return json.loads((directory / "report.json").read_text())["results"], errors

    return run_with_report


@pytest.mark.slow
def test_local_jobs_give_the_serial_results_and_errors(run_with_report, project):
    results, errors = serial = run_with_report()
    assert [row["status"] for row in results] == ["passed", "passed", "failed"]
    assert any("ZeroDivisionError" in line for line in errors)
    assert run_with_report("--mcmccheck-jobs=2", delay=0.01) == serial
    assert len(list(project.pytester.path.glob("*.pid"))) >= 2


@pytest.mark.slow
def test_dask_gives_the_serial_results_although_a_worker_is_stopped(
    distributed, run_with_report, project
):
    serial = run_with_report("-k", "correct or early")
    directory = project.pytester.path
    for path in directory.glob("*.pid"):
        path.unlink()
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        nannies, reports_at_termination = list(cluster.workers.values()), []

        def terminate_one_worker():
            deadline = time.monotonic() + 60
            while len(list(directory.glob("*.pid"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            os.kill(nannies[0].pid, signal.SIGTERM)
            reports_at_termination.append((directory / "report.json").read_text())

        terminator = threading.Thread(target=terminate_one_worker)
        terminator.start()
        distributed_results = run_with_report(
            "-k", "correct or early", f"--mcmccheck-dask={cluster.scheduler_address}", delay=0.05
        )
        terminator.join()
    assert reports_at_termination == [""], "the worker must stop before the run ends"
    assert distributed_results == serial


def test_an_unpicklable_function_is_named_as_the_cause(project):
    project.write(
        test_a=MODULE.split("def test_correct")[0]
        + "import threading\nlock = threading.Lock()\n"
        + "def test_locked():\n"
        + "    step = lambda rng, _, y: lock and {'mu': sample_posterior(rng, y)}\n"
        + "    mc.assert_invariant(step, simulate)"
    )
    result = project.run("--mcmccheck-jobs=2", subprocess=True)
    result.stdout.fnmatch_lines(["*cannot send your functions to workers: cannot pickle*lock*"])


@pytest.mark.slow
def test_annotations_that_cannot_be_evaluated_reach_workers_and_the_fit_cache(project):
    project.write(
        test_a="""
        import dataclasses
        from typing import TYPE_CHECKING, NamedTuple
        import emcee

        if TYPE_CHECKING:
            from absent import Array

        @dataclasses.dataclass
        class Model:
            scale: Array
            def sample(self, rng: Array, *, size: Array = 1) -> Array:
                return rng.normal(0, self.scale, size)

        class Settings(NamedTuple):
            depth: Array

        def step(rng: Array, params: Array, data: np.absent, settings=Settings(1)) -> Array:
            return step(rng, params, data, Settings(0)) if settings.depth else Model(1).sample(rng)

        def simulate(rng: Array) -> Array:
            return Model(1).sample(rng), None

        def fit(rng: Array, data: Array) -> Array:
            def log_prob(x: Array) -> Array:
                return -x @ x / 2
            sampler = emcee.EnsembleSampler(4, 1, log_prob)
            sampler.run_mcmc(rng.normal(size=(4, 1)), 20)
            return sampler

        mc.Subject("kernel", step=step, simulate=simulate, options={"invariance": {"budget": 4000}})

        def test_fit(mcmccheck):
            assert mcmccheck.draws(mc.Subject("s", fit=fit, own_density=True)).log_prob
        """
    )
    options = ["--mcmccheck", "--mcmccheck-jobs=2", "--mcmccheck-repeat=1"]
    project.run(*options, subprocess=True).assert_outcomes(passed=2)
