"""Logistic regression, compared with that of scikit-learn."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from dask_graphon.learning.logistic import fit_logistic_regression


def test_logistic_regression_reaches_the_optimum_of_nearly_separable_data():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4, 5000)) * [[1], [1], [30], [1]]
    features[3] = features[0] + 1e-3 * features[3]
    is_positive = rng.random(5000) < expit(features[0] + features[2] - 5)
    fit = fit_logistic_regression(features, is_positive, np.zeros(5000))
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(features.T, is_positive)
    np.testing.assert_allclose(
        fit.probabilities, reference.predict_proba(features.T)[:, 1], atol=0.01
    )
