import json

import pytest

MODULE = """
import json
from pytest_mcmccheck.core import context

def record_draw(name, rng):
    Path(__file__).with_name(f"{name}.draw").write_text(json.dumps(rng.random()))

def make_recording_fit(name):
    def fit(rng, data):
        record_draw(f"fit-{name}", rng)
        record_draw(f"global-{name}", np.random)
        return fit_exact(rng, data)
    return fit

def predict(rng, params, data):
    record_draw("predict", rng)
    return rng.normal(size=(len(params["x"]), 30))

a = mc.Subject("a", fit=make_recording_fit("a"), data="a", thin=1)
b = mc.Subject(
    "b", fit=make_recording_fit("b"), data="b", reference=a,
    observed=scipy.stats.norm.ppf(np.linspace(0.03, 0.97, 30)), predict=predict,
    skip={"reproduces": "it would call predict too, and overwrite its record"},
)

@pytest.fixture(scope="module")
def module_fixture():
    record_draw("module", context.get_rng())

@pytest.mark.parametrize("case", ["one", "two"])
def test_own(mcmccheck, module_fixture, case):
    assert not mcmccheck.draws(b)["x"].flags.writeable
    record_draw(f"fixture-{case}", mcmccheck.rng)
    record_draw(f"check-{case}", context.get_rng())
"""


@pytest.fixture
def read_streams(project):
    """A function that runs pytest and returns the first random number of each stream."""
    project.write(test_a=MODULE)

    def run(*arguments, **keywords):
        assert project.run("--mcmccheck", *arguments, **keywords).ret == 0
        first_draws = {}
        for path in project.pytester.path.glob("*.draw"):
            first_draws[path.stem] = json.loads(path.read_text())
            path.unlink()
        return first_draws

    return run


def test_streams_depend_only_on_the_seed_and_names(read_streams, project):
    all_streams = read_streams()
    assert len(set(all_streams.values())) == len(all_streams) == 10
    assert read_streams(f"--rootdir={project.pytester.path.parent}") == all_streams
    for selection in ("two", "coverage"):
        selected_streams = read_streams("-k", selection)
        assert len(selected_streams) >= 3
        assert selected_streams.items() <= all_streams.items()
    assert not set(read_streams("--mcmccheck-seed=1").values()) & set(all_streams.values())


@pytest.mark.slow
def test_workers_share_each_fit_and_see_the_same_streams(read_streams, project):
    pytest.importorskip("xdist")
    parallel = read_streams("-p", "xdist", "-n2", "-Werror", subprocess=True)
    assert sorted(project.read_fit_log()) == ["a", "b"]
    assert parallel == read_streams()


@pytest.mark.slow
def test_workers_share_a_failed_fit_and_send_their_results(project):
    pytest.importorskip("xdist")
    project.write(
        test_a="""
        s = mc.Subject("s", fit=fit_raising, data="s", thin=1, reference=TRUTH)
        def test_own(mcmccheck): mc.assert_converged(fit_stuck(mcmccheck.rng, None))
        """
    )
    result = project.run("--mcmccheck", "-p", "xdist", "-n2", subprocess=True)
    result.stdout.fnmatch_lines(
        ["s * convergence  ERROR*", "test_a.py::test_own  convergence  FAILED*", "Failed: 4 of 4*"]
    )
    assert project.read_fit_log() == ["s"]


def test_subjects_made_in_tests_never_share_a_fit(project):
    project.write(
        test_a="""
        @pytest.mark.parametrize("value", [1.0, 2.0])
        def test_it(mcmccheck, value):
            subject = mc.Subject("same", fit=lambda rng, data: np.full(5, data), data=value)
            assert mcmccheck.draws(subject)["x"].mean() == value
        """
    )
    project.run().assert_outcomes(passed=2)
