"""From an assessment to a result, for checks written outside the package."""

import pytest
from outcomes import assert_inconclusive

import pytest_mcmccheck as mc

TEMPLATES = {"short": "{quantities} is too short\nUse {suggestions}."}


def assess_custom(assessment):
    return assessment


# With no inputs it runs on no subject, so other tests are unaffected.
spec = mc.CheckSpec("custom", "mixing", [], assess_custom, templates=TEMPLATES)
assert_custom = mc.register_check(spec)


def test_a_generator_of_findings_decides_the_verdict():
    finding = mc.Finding("short", "mu", severity="inconclusive", suggestions={"draws": 500})
    result = assert_inconclusive("short", assert_custom, mc.Assessment(iter([finding])))
    assert result.headline == "mu is too short"
    assert result.message == "mu is too short\nUse draws=500."


def test_a_check_without_findings_passes():
    assert assert_custom(mc.Assessment()).findings == ()


@pytest.mark.parametrize(
    ("create_assessment", "message"),
    [
        (lambda: None, "must return an mc.Assessment, not NoneType"),
        (lambda: mc.Assessment([mc.Finding("long")]), "no entry for the finding code 'long'"),
        (lambda: mc.Assessment([mc.Finding("short", severity="fail")]), "severity must be one of"),
    ],
)
def test_an_invalid_assessment_is_an_error(create_assessment, message):
    with pytest.raises(mc.InputError, match=message):
        assert_custom(create_assessment())
