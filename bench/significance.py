"""How often each test fires on Gaussian classes that do not differ."""

from bisect import bisect_left

import numpy as np
from scipy.special import chdtrc

from fastfisher.discriminant.null_distributions import box_p_value, roy_p_value
from fastfisher.discriminant.significance import FTest, Roots

LEVELS = (0.05, 0.01, 0.001)
DRAWS = 20_000
MANOVA_SHAPES = [  # Rows, features, classes.
    (10, 1, 5),
    (15, 10, 2),
    (5, 2, 3),
    (30, 4, 3),
    (15, 10, 5),
    (20, 10, 5),
    (30, 10, 5),
    (100, 10, 5),
    (60, 2, 30),
    (60, 20, 10),
    (103, 100, 3),
    (120, 100, 3),
    (130, 100, 30),
    (300, 100, 30),
    (5_000_000, 2, 3),
    (5_000_000, 100, 30),
]
BOX_SHAPES = [  # Features, and the rows of each class.
    (1, [2, 2]),
    (1, [2] * 20),
    (2, [3, 1000]),
    (4, [50] * 3),
    (5, [6] * 20),
    (10, [11, 100, 1000]),
    (20, [25, 25]),
    (50, [51, 51]),
    (50, [51, 5000]),
    (20, [40] * 20),
    (10, [5_000_000] * 3),
]


def wishart_factors(rng, draws, p, dof):
    """Bartlett's triangular factors of p × p Wishart matrices."""
    factors = np.tril(rng.standard_normal((draws, p, p)), -1)
    factors[:, range(p), range(p)] = np.sqrt(rng.chisquare(dof - np.arange(p), (draws, p)))
    return factors


def null_roots(rng, draws, p, q, dof):
    """The non-zero eigenvalues of W⁻¹B, largest first."""
    if q < p:  # The smaller problem has the same roots.
        p, q, dof = q, p, dof + q - p
    within, between = (wishart_factors(rng, draws, p, n) for n in (dof, q))
    return np.linalg.svd(np.linalg.solve(within, between), compute_uv=False) ** 2


def null_box_m(rng, draws, p, dofs):
    pooled, m = np.zeros((draws, p, p)), np.zeros(draws)
    for dof in dofs:
        factors = wishart_factors(rng, draws, p, dof)
        pooled += factors @ factors.transpose(0, 2, 1)
        m -= dof * np.log(np.diagonal(factors, axis1=1, axis2=2) ** 2 / dof).sum(axis=1)
    return m + dofs.sum() * np.linalg.slogdet(pooled / dofs.sum())[1]


def rates(draws, statistics, p_value):
    """The % of draws below each level. A p-value falls as its statistic grows, so bisect."""
    draws = draws[np.argsort(-statistics)]
    found = [bisect_left(draws, level, key=p_value) for level in LEVELS]
    return " / ".join(f"{100 * count / len(draws):.3g}" for count in found)


def manova_rates(rng, n_rows, p, n_classes):
    q, dof = n_classes - 1, n_rows - n_classes
    values = np.concatenate([null_roots(rng, 1000, p, q, dof) for _ in range(DRAWS // 1000)])
    largest, df1 = values[:, 0], max(p, q)

    def of_test(test, terms):
        def p_value(draw):
            roots = Roots.__new__(Roots)  # The draws stand in for the data.
            roots.values, roots.p, roots.q, roots.dof = draw, p, q, dof
            return test(roots).p_value

        return rates(values, terms.sum(axis=1), p_value)

    return [
        rates(largest, largest, lambda root: roy_p_value(root, p, q, dof)),
        rates(largest, largest, lambda root: FTest.of(root, root, df1, dof - df1 + q).p_value),
        of_test(Roots.wilks, np.log1p(values)),
        of_test(Roots.pillai, values / (1 + values)),
        of_test(Roots.hotelling_lawley, values),
    ]


def box_rates(rng, p, sizes):
    dofs, n_classes = np.array(sizes) - 1.0, len(sizes)
    m = np.concatenate([null_box_m(rng, 1000, p, dofs) for _ in range(DRAWS // 1000)])
    bias = ((1 / dofs).sum() - 1 / dofs.sum()) * (2 * p * p + 3 * p - 1) / (6 * (p + 1))
    factor, df = 1 - bias / (n_classes - 1), p * (p + 1) * (n_classes - 1) / 2
    return [
        rates(m, m, lambda value: box_p_value(value, p, dofs)),
        rates(m, m, lambda value: chdtrc(df, factor * value)),
    ]


def run(bench):
    title = "% of false alarms at 5 / 1 / 0.1"
    bench.header(title, "Roy", "Roy by R's F", "Wilks", "Pillai", "Hotelling-Lawley")
    for seed, (n_rows, p, n_classes) in enumerate(MANOVA_SHAPES):
        name = f"MANOVA, {n_rows:,} × {p}, {n_classes} classes"
        if bench.wants(name):
            bench.row(name, *manova_rates(np.random.default_rng(seed), n_rows, p, n_classes))
    bench.header(title, "Box's M", "by R's chi-square")
    for seed, (p, sizes) in enumerate(BOX_SHAPES):
        rows = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
        name = f"Box's M, {len(sizes)} classes of {rows} × {p}"
        if bench.wants(name):
            bench.row(name, *box_rates(np.random.default_rng(seed), p, sizes))
