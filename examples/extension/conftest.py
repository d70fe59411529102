import json
from pathlib import Path

import numpy as np

import pytest_mcmccheck as mc


def assert_accepts(draws, *, min_rate=0.1):
    draws = mc.as_draws(draws)
    rates = {name: np.mean(np.diff(draws[name]) != 0) for name in draws.names}
    findings = [
        mc.Finding("low_acceptance", (name,), effect_size=rate, details={"min_rate": min_rate})
        for name, rate in rates.items()
        if rate < min_rate
    ]
    return mc.Assessment(findings, {"rates": rates}, plot_data=rates)


def plot_rates(figure, rates):
    figure.add_subplot(ylabel="acceptance rate").bar(list(rates), list(rates.values()))


def read_json_lines(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


TEMPLATES = {
    "passed": "every quantity moves often enough",
    "low_acceptance": "{quantities} moves in {effect_size:.1%} of draws (min_rate={min_rate})",
}
spec = mc.CheckSpec(
    "acceptance", "mixing", ["draws"], assert_accepts, templates=TEMPLATES, plot=plot_rates
)
assert_accepts = mc.register_check(spec)
mc.register_reader(lambda x: isinstance(x, Path) and x.suffix == ".jsonl", read_json_lines)
