"""Matrix factorisation of the feedback matrix, by alternating least squares (Hu et al., ICDM 2008).

A factorisation machine on a buyer's and a merchant's id is the same with a bias for each. Its vectors have two more
places, which end in (bias, 1) for a merchant and in (1, bias) for a buyer.
"""

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from rebuy.support.arrays import Array
from rebuy.support.compiling import compiled
from rebuy.support.keys import joint_keys

DEFINITION, MACHINE = 2, 3  # of the feature: without biases, and with
SWEEPS = 5
REGULARISATION = 1.0
CONFIDENCE_PER_DAY = 5.0


def fit_factors(days: csr_array, merchant_keys: Array, factors: int, definition: int) -> Array:
    """Each merchant's factors. They start from a hash of its key, so no library's random numbers play a part."""
    if definition == 1:
        return _fit_with_implicit(days, factors)
    draws = [
        joint_keys([merchant_keys, np.full_like(merchant_keys, n + 1)], len(merchant_keys)) for n in range(factors)
    ]
    merchants, sold = np.column_stack(draws) % 1000 / 100_000, days.T.tocsr()
    if has_biases := definition == MACHINE:
        merchants = np.column_stack([merchants, np.zeros(len(merchants)), np.ones(len(merchants))])
    for _ in range(SWEEPS):
        merchants = fold_in(sold, fold_in(days, merchants, -2 * has_biases), -1 * has_biases)
    return np.asarray(merchants)


def _fit_with_implicit(days: csr_array, factors: int) -> Array:
    """Only for models that were trained in format 1."""
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, regularization=1.0, iterations=5, num_threads=1, random_state=0)
    model.fit(csr_matrix(days * 5.0, dtype=np.float32), show_progress=False)
    return np.asarray(model.item_factors, dtype=np.float64)


def fold_in(days: csr_array, merchants: Array, one_at: int = 0) -> Array:
    """Each buyer's factors: the least-squares step of the fit, with the merchants' held fixed.

    A negative `one_at` is a place, counted from the end, that stays 1.
    """
    base = np.einsum("mi,mj->ij", merchants, merchants) + REGULARISATION * np.eye(merchants.shape[1])
    starts, columns, confidence = (
        days.indptr.astype(np.int64),
        days.indices.astype(np.int64),
        days.data * CONFIDENCE_PER_DAY,
    )
    result = np.empty((days.shape[0], merchants.shape[1]))
    for first in range(0, len(result), 2048):
        left, right = _normal_equations(starts[first : first + 2049], columns, confidence, merchants)
        left += base
        if one_at:
            left[:, one_at], right[:, one_at] = np.eye(len(base))[one_at], 1
        result[first : first + 2048] = np.linalg.solve(left, right[:, :, None])[:, :, 0]
    return result


@compiled
def _normal_equations(starts: Array, columns: Array, confidence: Array, merchants: Array) -> tuple[Array, Array]:
    buyers, size = len(starts) - 1, merchants.shape[1]
    left, right = np.zeros((buyers, size, size)), np.zeros((buyers, size))
    for buyer in range(buyers):
        for entry in range(starts[buyer], starts[buyer + 1]):
            factors = merchants[columns[entry]]
            for i in range(size):
                right[buyer, i] += confidence[entry] * factors[i]
                row, scale = left[buyer, i], (confidence[entry] - 1) * factors[i]
                for j in range(size):
                    row[j] += scale * factors[j]
    return left, right
