from dataclasses import replace

import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls.faults import FAULTS, Kind
from pytest_mcmccheck.reference_impls.faults.__main__ import main


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.slow
def test_the_bug_is_detected_and_its_control_passes(name):
    fault = FAULTS[name]
    result = mc.checks_of(fault.subject(), only=fault.check)[fault.check]()
    assert fault.is_caught_by(result), result
    # A pass uses its whole budget, so the control gets a small one; the table uses the default.
    control = fault.subject(faulty=False)
    options = dict(control.options)
    if fault.check == "invariance":
        options["invariance"] = {**options.get("invariance", {}), "budget": 30_000}
    result = mc.checks_of(replace(control, options=options), only=fault.check)[fault.check]()
    assert result.passed, result


def test_every_kind_of_bug_is_injected():
    assert len(FAULTS) >= 20
    assert {fault.kind for fault in FAULTS.values()} == set(Kind)


@pytest.mark.slow
def test_the_command_prints_a_row_of_counts(capsys):
    assert main(["multiplicative", "--seeds", "2"]) == 0
    headings, _, row = (line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines())
    cells = {heading.strip(): cell.strip() for heading, cell in zip(headings, row, strict=True)}
    assert cells["fault"] == "multiplicative-walk"
    counts = [cells[name] for name in ("R-hat, ESS", "invariance", "gradient", "caught", "control")]
    assert counts == ["0", "2", "", "2", "2"]


def test_the_command_rejects_a_name_that_matches_nothing(capsys):
    with pytest.raises(SystemExit):
        main(["absent"])
    assert "no fault's name contains 'absent'" in capsys.readouterr().err
