import re

import pytest

import pytest_mcmccheck as mc

RUN = """\
# stan_version_major = 2
# method = sample (Default)
#     num_samples = 3
#     num_warmup = 3
#     save_warmup = true
#     thin = 2
#             max_depth = 5
lp__,stepsize__,treedepth__,divergent__,weight,step
-9,1,5,1,9.5,9
-8,1,5,1,8.5,9
# Adaptation terminated
-2,0.5,5,0,0.5,4
-1,0.5,4,1,1.5,4
#  Elapsed Time: 0.1 seconds (Warm-up)
"""


@pytest.mark.parametrize(
    "text",
    [
        RUN,
        RUN.replace("# Adaptation terminated\n", ""),
        RUN.replace("-1,0.5", ",,,,,\n-1,0.5") + ",,,,,\n",
        RUN.replace("num_warmup", "warmup").replace("max_depth = ", "max_treedepth="),
        re.sub(r"(#.*)", r'"\1";;;;;', RUN.replace(",", ";").replace(".5", ",5")),
    ],
    ids=["plain", "no adaptation", "empty rows", "rstan", "spreadsheet"],
)
def test_a_thinned_run_with_its_warm_up(read_text, text):
    draws = read_text(text)
    assert {name: draws[name].tolist() for name in draws.names} == {
        "weight": [[0.5, 1.5]],
        "step": [[4, 4]],
    }
    assert draws.stats["diverging"].tolist() == [[0, 1]]
    assert draws.stats["reached_max_treedepth"].tolist() == [[True, False]]


def test_without_comments_a_note_says_that_the_depth_limit_is_unknown(read_text):
    draws = read_text(".chain,lp__,treedepth__,z.1,z.2\n1,-1,3,0.1,0.2\n2,-2,3,0.3,0.4\n")
    assert (draws.n_chains, draws.names) == (2, ("z[1]", "z[2]"))
    assert "limit is unknown" in draws.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUN.partition("-1,0.5")[0], "1 row of the 2 that its header declares"),
        (RUN.partition("-8,1")[0], "0 rows of the 2"),
        (RUN.partition(",1.5")[0], "line 13: 4 values where line 9 has 6"),
        (RUN + "Segmentation fault (core dumped)\n", "line 15: .*Segmentation fault"),
        (RUN.replace("# Adaptation", "Killed\n# Adaptation"), "line 11: .*Killed"),
        (RUN.replace("-2,0.5,5,0,0.5,4", ",,,,,"), "1 row of the 2"),
        (RUN + "-1,0.5,4,1,1.5,4\n", "3 rows after warm-up, but its header declares 2"),
        (RUN.partition("-2,0.5")[0].replace("samples = 3", "samples = 0"), "no draws"),
        (RUN.replace("= sample", "= pathfinder"), "Stan's pathfinder method"),
        (RUN.replace("__", ""), "no column lp__"),
        ("lp__,log_p__,log_g__,theta\n0,0,0,0.2\n", "variational"),
    ],
)
def test_an_incomplete_or_invalid_run_is_rejected(read_text, text, message):
    with pytest.raises(mc.InputError, match=message):
        read_text(text)
