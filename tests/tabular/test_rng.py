import numpy as np
import pytest
from scipy import stats

from particleq.tabular import rng as draws
from particleq.tabular.rng import new_rng


@pytest.mark.parametrize(
    ("draw", "parameters", "law"),
    [
        (draws.normal, (), stats.norm()),
        (draws.normal, (3.0, 0.5), stats.norm(3, 0.5)),
        *[(draws.gamma, (k, 2.0), stats.gamma(k, scale=2)) for k in (0.1, 1.0, 2.5, 400.0)],
        *[(draws.beta, ab, stats.beta(*ab)) for ab in [(1.0, 1.0), (30.0, 2.5), (0.2, 0.6)]],
        *[(draws.student_t, (degrees,), stats.t(degrees)) for degrees in (2.0, 7.0, 1e6)],
    ],
)
def test_draws_follow_their_laws(draw, parameters, law):
    rng = new_rng(0)
    assert stats.kstest([draw(rng, *parameters) for _ in range(5000)], law.cdf).pvalue > 0.001


def test_dirichlet_has_beta_marginals_and_their_covariance():
    rng, counts = new_rng(0), np.array([0.3, 2, 5, 0])
    drawn = np.array([draws.dirichlet(rng, counts) for _ in range(5000)])
    assert drawn.sum(axis=1) == pytest.approx(1)
    assert not drawn[:, 3].any()
    for column, count in zip(drawn.T, counts[:3], strict=False):
        assert stats.kstest(column, stats.beta(count, 7.3 - count).cdf).pvalue > 0.001
    assert np.cov(drawn.T[:3]) == pytest.approx(stats.dirichlet(counts[:3]).cov(), rel=0.2)


def test_tiny_parameters_do_not_round_to_nothing():
    rng = new_rng(0)
    assert np.mean([draws.beta(rng, 1e-5, 3e-5) for _ in range(2000)]) == pytest.approx(
        0.25, abs=0.04
    )
    assert draws.dirichlet(rng, np.full(3, 1e-9)).sum() == pytest.approx(1)


@pytest.mark.parametrize("wrong", [-1.0, np.nan, np.inf])
def test_a_wrong_parameter_is_refused(wrong):
    for draw, parameters in ((draws.gamma, (wrong, 1.0)), (draws.beta, (1.0, wrong))):
        with pytest.raises(ValueError, match="from 0 up"):
            draw(new_rng(0), *parameters)
