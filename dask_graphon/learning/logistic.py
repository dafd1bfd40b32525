"""Ridge-penalized logistic regression with offsets."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning

_TOLERANCE = 0.02  # of the log likelihood, in nats
_MAX_ITERATIONS = 200
_INTERCEPT_PENALTY = 1e-3
_INITIAL_TRUST_RADIUS = 4.0
_MAX_REMAINING_GAIN = 1  # in nats; a fit that is further from its optimum raises a warning


@dataclass(frozen=True)
class LogisticFit:
    """A fitted model, with its probabilities for the training examples."""

    coefficients: np.ndarray  # the intercept, then one for each feature
    log_likelihood: float  # minus the penalty
    probabilities: np.ndarray


class _Objective:
    """The negative penalized log likelihood, with its derivatives."""

    def __init__(self, features: np.ndarray, is_positive: np.ndarray, offsets: np.ndarray) -> None:
        self.design = np.vstack([np.ones(len(offsets)), features], dtype=float)
        self.signs = np.where(is_positive, 1.0, -1.0)
        self.offsets = offsets
        self.penalties = np.r_[_INTERCEPT_PENALTY, np.ones(len(features))]
        # The Hessian only steers the search, so single precision is enough for it.
        self._single_precision_design = self.design.astype(np.float32)

    def compute_logits(self, coefficients: np.ndarray) -> np.ndarray:
        logits: np.ndarray = coefficients @ self.design + self.offsets
        return logits

    def compute_loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient."""
        margins = self.signs * self.compute_logits(coefficients)
        penalty_gradient = self.penalties * coefficients
        loss = penalty_gradient @ coefficients / 2 - log_expit(margins).sum()
        return loss, penalty_gradient - self.design @ (self.signs * expit(-margins))

    def compute_hessian(self, coefficients: np.ndarray) -> np.ndarray:
        probabilities = expit(self.compute_logits(coefficients))
        deviations = np.sqrt(probabilities * (1 - probabilities)).astype(np.float32)
        scaled_design = self._single_precision_design * deviations
        hessian: np.ndarray = scaled_design @ scaled_design.T + np.diag(self.penalties)
        return hessian


def fit_logistic_regression(
    features: np.ndarray,
    is_positive: np.ndarray,
    offsets: np.ndarray,
    start: np.ndarray | None = None,
) -> LogisticFit:
    """Fit by a trust-region Newton method, with a standard normal prior on each coefficient.

    `features` has one row for each feature. A fit that does not converge raises a warning.
    """
    objective = _Objective(features, is_positive, offsets)
    result = minimize(
        objective.compute_loss,
        np.zeros(len(features) + 1) if start is None else start,
        jac=True,
        hess=objective.compute_hessian,
        method="trust-exact",
        # Every penalty but the intercept's is 1, so half the gradient's squared norm bounds the
        # distance of the loss from its minimum.
        options={
            "gtol": np.sqrt(2 * _TOLERANCE),
            "maxiter": _MAX_ITERATIONS,
            "initial_trust_radius": _INITIAL_TRUST_RADIUS,
        },
    )
    _check_convergence(result)
    return LogisticFit(result.x, -float(result.fun), expit(objective.compute_logits(result.x)))


def evaluate_offsets(is_positive: np.ndarray, offsets: np.ndarray) -> LogisticFit:
    """Return the model without coefficients, whose log odds are the offsets."""
    log_likelihood = log_expit(np.where(is_positive, offsets, -offsets)).sum()
    return LogisticFit(np.zeros(0), float(log_likelihood), expit(offsets))


def _check_convergence(result: OptimizeResult) -> None:
    remaining_gain = result.jac @ np.linalg.solve(result.hess, result.jac) / 2
    if not abs(remaining_gain) < _MAX_REMAINING_GAIN:
        message = (
            f"A logistic regression stopped {remaining_gain:.3g} nats from its optimum: "
            f"{result.message}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
