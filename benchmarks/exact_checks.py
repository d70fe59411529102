"""The verdicts of assert_gradient and assert_conditionals on the tests' models, over many seeds.

Run: python benchmarks/exact_checks.py [run_count]

A wrong gradient is 20% too large in one coordinate; a wrong joint is raised to the power 0.9.
"""

import sys
from collections import Counter
from pathlib import Path

import pytest_mcmccheck as mc

TEST_DIRECTORY = Path(__file__).parents[1] / "tests"
sys.path[:0] = [str(TEST_DIRECTORY), str(TEST_DIRECTORY / "checks")]
from outcomes import run_check  # noqa: E402
from test_conditional import MODELS, create_tail_fault, temper_density  # noqa: E402
from test_gradient import TAIL_FAULTS, TARGETS, with_fault  # noqa: E402


def iter_cases():
    for name, (grad, *model) in TARGETS.items():
        faulty_grad = with_fault(grad, lambda g, _: 1.2 * g)
        yield "correct gradients", name, mc.assert_gradient, (grad, *model), "passed"
        yield "wrong gradients", name, mc.assert_gradient, (faulty_grad, *model), "failed"
    for name, arguments in TAIL_FAULTS.items():
        yield "gradients wrong in a tail", name, mc.assert_gradient, arguments, "failed"
    for size in (1, 10):
        name, arguments = f"0.2% in one of {size}", create_tail_fault(size, 2.88)
        yield "conditionals wrong in a tail", name, mc.assert_conditionals, arguments, "failed"
    for name, (conditionals, log_prob, simulate) in MODELS.items():
        yield "correct conditionals", name, mc.assert_conditionals, MODELS[name], "passed"
        if name != "flat":
            arguments = conditionals, temper_density(log_prob), simulate
            yield "wrong conditionals", name, mc.assert_conditionals, arguments, "failed"


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 20
    totals = {}
    for kind, name, check, arguments, expected in iter_cases():
        results = (run_check(check, *arguments, rng=seed) for seed in range(run_count))
        verdict_counts = Counter(str(result.verdict) for result in results)
        totals.setdefault(kind, Counter()).update(verdict_counts)
        if verdict_counts[expected] < run_count:
            print(f"{kind}, {name}: {dict(verdict_counts)}", flush=True)
    for kind, verdict_counts in totals.items():
        print(f"{kind}: {dict(verdict_counts)}")
