import numpy as np
import pytest
from scipy import stats

from fewpad.calibration.bounds import errors_allowed
from fewpad.calibration.distributions import beta_cdf, f_quantile, t_critical_value

SIZES = (1, 2, 7, 59, 1000, 100_000)


@pytest.mark.parametrize("first", SIZES)
def test_the_distributions_are_scipys(first):
    assert t_critical_value(0.95, first) == pytest.approx(stats.t.ppf(0.975, first))
    for second in SIZES:
        assert f_quantile(0.05, first, second) == pytest.approx(stats.f.ppf(0.05, first, second))
        for share in (0.001, 0.5, 0.95):
            assert beta_cdf(stats.beta.ppf(share, first, second / 3), first, second / 3) == pytest.approx(share, 1e-3)


@pytest.mark.parametrize(("count", "worth"), [(1, 1), (58, 58), (59, 59), (400, 131.7), (5000, 5000)])
def test_the_errors_allowed_are_clopper_and_pearsons(count, worth):
    errors = np.arange(count) * worth / count
    meeting = (stats.beta.ppf(0.95, errors + 1, worth - errors) <= 0.05).sum()
    assert errors_allowed(count, worth, 0.05, 0.95) == (meeting - 1 if meeting else None)
