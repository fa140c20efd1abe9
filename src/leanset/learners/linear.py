"""Linear models: ridge or logistic regression, and the stacking of other learners' scores."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from leanset.arrays import Floats, Targets
from leanset.learners.objectives import Objective

_MAX_ITERATIONS = 60
_STACKING_REG_LAMBDA = 3.0


def fit_linear_model(x: Floats, y: Targets, weight: Floats, objective: Objective) -> Floats:
    """Return coefficients of the shape (columns, outputs), with scikit-learn's default penalty.

    The last column of `x` is the intercept's, which is not penalized.
    """
    # L-BFGS converges in far fewer iterations on whitened columns.
    gram = (x.T @ x).astype(np.float64) / len(x) + (0.01 + 1 / len(x)) * np.eye(x.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(gram)).T.astype(np.float32)
    is_penalized = (np.arange(x.shape[1]) < x.shape[1] - 1)[:, None]
    targets, shape = objective.encode_targets(y), (x.shape[1], objective.output_count)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        coefficients = whitening @ parameters.reshape(shape)
        mean, penalized = objective.to_mean(x @ coefficients), coefficients * is_penalized
        loss = float(weight @ objective.compute_losses(y, mean).astype(np.float64))
        gradient = x.T @ ((mean - targets) * weight[:, None]) + penalized
        return loss + float(np.vdot(penalized, penalized)) / 2, whitening.T @ gradient

    return np.asarray(whitening @ _minimize_loss(compute_loss, np.zeros(shape)).reshape(shape))


def fit_stacking_weights(
    scores: Floats, y: Targets, weight: Floats, objective: Objective, initial: Floats
) -> Floats:
    """Return the weights of the sum of raw `scores` (learners, rows, outputs) with the least loss.

    The weights need not sum to one, so they also calibrate. On few rows they stay near `initial`.
    """
    flat, targets = scores.reshape(len(scores), -1), objective.encode_targets(y)

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        mean = objective.to_mean((weights @ flat).reshape(targets.shape))
        loss = float(weight @ objective.compute_losses(y, mean).astype(np.float64))
        gradient = flat @ ((mean - targets) * weight[:, None]).ravel()
        shift = weights - initial
        penalty = _STACKING_REG_LAMBDA / 2 * float(shift @ shift)
        return loss + penalty, gradient + _STACKING_REG_LAMBDA * shift

    return _minimize_loss(compute_loss, initial)


def _minimize_loss(compute_loss: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
    def evaluate_float64(parameters: Floats) -> tuple[float, Floats]:
        loss, gradient = compute_loss(parameters.astype(np.float32))
        return float(loss), gradient.ravel().astype(np.float64)

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6}
    result = minimize(evaluate_float64, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(result.x, np.float32)
