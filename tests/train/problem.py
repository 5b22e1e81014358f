#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""problem.py KIND FILE L2: write a LIBSVM file, and print its least objective.

The objective comes from Newton's method in NumPy, which shares nothing with the trainer.
"""
import sys

import numpy as np

rng = np.random.default_rng(1)


def classes(margins):
    return np.where(rng.random(len(margins)) * (1 + np.exp(-margins)) < 1, 1, -1)


def plain():
    x = rng.normal(size=(400, 8))
    return x, classes(x @ rng.normal(size=8))


def unscaled():
    """Years, incomes and fractions: far from zero, and twelve orders of magnitude apart."""
    z = rng.normal(size=(400, 6))
    x = z * [10, 2e4, 1e-3, 5, 1e8, 1] + [2000, 6e4, 0, 40, 5e8, 0]
    return x, classes(z @ rng.normal(size=6))


def offset():
    """Readings that vary by as little as one part in 30,000."""
    z = rng.normal(size=(400, 30))
    x = (z + 10 ** rng.uniform(0, 4.5, 30)) * 10 ** rng.uniform(-2, 4, 30)
    return x, classes(z @ rng.normal(size=30) / 3)


def skewed():
    """Sparse, and sorted by class, so that no worker's share is like another's."""
    x = (rng.random((600, 150)) < 2 / np.arange(2, 152)) * rng.integers(1, 4, (600, 150))
    y = classes(x @ rng.normal(size=150))
    order = np.argsort(y)
    return x[order], y[order]


def squared():
    x, _ = unscaled()
    return x, (x / x.std(0)) @ rng.normal(size=6) + rng.normal(size=len(x))


def least(x, y, l2, logistic):
    w = np.zeros(x.shape[1])
    for _ in range(100):
        margins = x @ w
        if logistic:
            wrong = 1 / (1 + np.exp(y * margins))
            loss, slope, curve = np.logaddexp(0, -y * margins), -y * wrong, wrong * (1 - wrong)
        else:
            loss, slope, curve = (margins - y) ** 2 / 2, margins - y, 1
        objective = loss.mean() + l2 / 2 * w @ w
        hessian = (x.T * curve) @ x / len(y) + l2 * np.eye(len(w))
        w -= np.linalg.solve(hessian, x.T @ slope / len(y) + l2 * w) / 2
    return objective


def main(kind, path, l2):
    x, y = {f.__name__: f for f in (plain, unscaled, offset, skewed, squared)}[kind]()
    with open(path, "w", encoding="ascii") as out:
        for row, label in zip(x.tolist(), y.tolist()):
            print(label, *(f"{i + 1}:{v}" for i, v in enumerate(row) if v), file=out)
    print(least(x, y, float(l2), kind != "squared"))


main(*sys.argv[1:])
