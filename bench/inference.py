"""Whether the p-values, intervals and chance levels of resampling mean what they say."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from sklearn.model_selection import (
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastfisher as ff

LEVEL = 0.05
RUNS = 2000


class Figure(NamedTuple):
    """The mean over runs of one outcome, and the range that it must lie in."""

    name: str
    target: str
    low: float = 0.0
    high: float = 1.0
    format: str = ".1%"


class Design(NamedTuple):
    """`simulate(rng)` draws a data set, and gives an outcome for each of the figures."""

    name: str
    simulate: Callable
    figures: tuple[Figure, ...]
    runs: int = RUNS


ALARMS = (Figure("false alarms", "at most 6.5%", high=0.065),)
NULL_MEAN = (Figure("mean of the null", "0.500 ± 0.005", 0.495, 0.505, ".4f"),)
COVERAGE = Figure("intervals that cover", "at least 92%", low=0.92)
CALLED_WORSE = Figure("false alarms", "at most 7%", high=0.07)


def power(least):
    return (Figure("power", f"at least {least:.0%}", low=least),)


def chance(name, margin):
    return (Figure(name, f"0.500 ± {margin:.3f}", 0.5 - margin, 0.5 + margin, ".4f"),)


def seed(rng):
    return int(rng.integers(2**31))


def people(rng, labels, rows, n_features, wobble):
    """Similar rows for each person, who has one label. `rows` is a count, or one a person."""
    groups = np.repeat(np.arange(len(labels)), rows)
    X = rng.standard_normal((len(labels), n_features))[groups]
    return X + wobble * rng.standard_normal(X.shape), labels[groups], groups


def halves(rng, n):
    return rng.permutation(np.arange(n) % 2)


def fires(rng, X, y, n_permutations=19, **options):
    test = ff.permutation_test(
        ff.LDA(), X, y, n_permutations=n_permutations, random_state=seed(rng), **options
    )
    return test.p_value <= LEVEL


def unshuffled(rng):
    return StratifiedKFold(5)


def shuffled(rng):
    return StratifiedKFold(5, shuffle=True, random_state=seed(rng))


def repeated(rng):
    return RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=seed(rng))


def shuffle_split(rng):
    return StratifiedShuffleSplit(5, test_size=4, random_state=seed(rng))


def drifting_rows(rng, scoring="roc_auc", positives=20, pairs_from=None):
    X = rng.standard_normal((40, 1)) + np.linspace(0, 30, 40)[:, None]
    y = rng.permutation(np.arange(40) < positives)
    cv = list(pairs_from(rng).split(X, y)) if pairs_from else 5
    return fires(rng, X, y, cv=cv, scoring=scoring)


def sorted_rows(rng, scoring="roc_auc"):
    X = np.sort(rng.standard_normal((40, 1)), axis=0)
    return fires(rng, X, halves(rng, 40), scoring=scoring)


def rare_class(rng):
    y = rng.permutation(np.arange(60) < 3)
    return fires(rng, rng.standard_normal((60, 2)), y, scoring="roc_auc")


def null_mean(rng, splitter):
    X, y = rng.standard_normal((20, 2)), halves(rng, 20)
    test = ff.permutation_test(
        ff.LDA(), X, y, splitter(rng), n_permutations=100, random_state=seed(rng)
    )
    return test.null_scores.mean()


def ten_people(rng, effect, n_permutations=19):
    X, y, groups = people(rng, halves(rng, 10), 8, 5, 1.0)
    X[:, 0] += effect * y
    return fires(rng, X, y, n_permutations, groups=groups)


def shuffled_group_folds(rng):
    X, y, groups = people(rng, halves(rng, 10), 4, 3, 1.0)
    cv = StratifiedGroupKFold(2, shuffle=True, random_state=seed(rng))
    return fires(rng, X, y, cv=cv, groups=groups)


def one_row_relabelled(rng):
    """Whether the effect is found, or the design is refused with the remedy."""
    X, y, groups = people(rng, np.arange(30) % 2, 8, 5, 1.0)
    y[7] = 1
    X[:, 0] += 3 * y
    try:
        return fires(rng, X, y, 99, groups=groups)
    except ValueError as error:
        return "Give each group one label" in str(error)


def blocks_inside_runs(rng):
    """Six runs of four blocks, two of each class. The eight rows of a block are alike."""
    labels = np.concatenate([halves(rng, 4) for _ in range(6)])
    X, y, blocks = people(rng, labels, 8, 3, 0.5)
    return fires(rng, X, y, cv="loo", groups=blocks // 4, units=blocks)


def lda_on(columns):
    return make_pipeline(FunctionTransformer(lambda X: X[:, columns]), ff.LDA(shrinkage=None))


def compare_two(X, y, true_error, groups=None):
    """Whether the interval covers, and whether either of two equal models is called worse."""
    models = {"left": lda_on([0, 1]), "right": lda_on([2, 3])}
    found = ff.compare(models, X, y, groups=groups)
    low, high = found.intervals["left"]
    return low <= true_error <= high, min(found.p_values.values()) < LEVEL


def compare_people(rng, n_people, rows):
    X, y, groups = people(rng, halves(rng, n_people), rows, 4, 0.2)
    return compare_two(X, y, 0.5, groups)


def compare_rows(rng, n, effect):
    y = halves(rng, n)
    X = rng.standard_normal((n, 4)) + effect * y[:, None]
    return compare_two(X, y, expected_error(X[:, :2], y, effect))


def expected_error(X, y, effect):
    """On new rows, of LDA fitted to all of X. The classes are N(0, I) and N(effect, I)."""
    model = ff.LDA(shrinkage=None).fit(X, y)
    weights, intercept = model.coef_[0], model.intercept_[0]
    margins = np.array([intercept, -intercept - effect * weights.sum()])
    return ndtr(margins / np.linalg.norm(weights)).mean()


def seven_equal_models(rng):
    y = halves(rng, 200)
    X = rng.standard_normal((200, 7)) + y[:, None]
    found = ff.compare({column: lda_on([column]) for column in range(7)}, X, y, cv=2)
    return min(found.p_values.values()) < LEVEL


def area_of_noise(rng):
    return ff.evaluate(ff.LDA(), rng.standard_normal((30, 1)), halves(rng, 30), cv=10).roc_auc


def balanced_accuracy_of_noise(rng, priors, cv):
    y, groups = np.repeat([1, 0], [24, 96]), np.repeat(np.arange(20), 6)
    X, models = rng.standard_normal((120, 3)), {"LDA": ff.LDA(priors)}
    return ff.compare(models, X, y, cv, groups, scoring="balanced_accuracy").scores["LDA"]


def permutation_designs():
    for order, simulate in (("drifting", drifting_rows), ("sorted", sorted_rows)):
        for scoring in ("accuracy", "roc_auc"):
            name = f"default folds, {order} feature, `{scoring}`"
            yield Design(name, partial(simulate, scoring=scoring), ALARMS)
    yield Design("rare class, 3 of 60 rows", rare_class, ALARMS)
    yield Design("rare class, 5 of 40 drifting rows", partial(drifting_rows, positives=5), ALARMS)
    for splitter in (shuffled, unshuffled, repeated):
        name = f"{splitter.__name__} stratified folds as pairs, drifting feature"
        yield Design(name, partial(drifting_rows, pairs_from=splitter), ALARMS)
    for name, splitter in (("repeated", repeated), ("shuffle-split", shuffle_split)):
        simulate = partial(null_mean, splitter=splitter)
        yield Design(f"{name} stratified folds, noise", simulate, NULL_MEAN, 300)
    name = "10 groups with one label each"
    yield Design(f"{name}, no effect", partial(ten_people, effect=0), ALARMS)
    yield Design(f"{name}, `StratifiedGroupKFold(shuffle=True)`", shuffled_group_folds, ALARMS)
    simulate = partial(ten_people, effect=3, n_permutations=199)
    yield Design(f"{name}, effect of 3 sd", simulate, power(0.65), 500)
    found_or_refused = (Figure("found, or refused with the remedy", "at least 90%", low=0.9),)
    yield Design("30 such groups, one row relabelled", one_row_relabelled, found_or_refused, 200)
    yield Design("blocks inside runs, as `units`", blocks_inside_runs, ALARMS)


def comparison_designs():
    both = COVERAGE, CALLED_WORSE
    for name, n_people, rows in (
        ("20 groups of 20 rows", 20, 20),
        ("6 groups of 20 rows", 6, 20),
        ("2 groups of 100 rows and 18 of 5", 20, [100] * 2 + [5] * 18),
    ):
        yield Design(name, partial(compare_people, n_people=n_people, rows=rows), both)
    for name, effect in (("noise", 0), ("signal", 1)):
        for n in (40, 200):
            simulate = partial(compare_rows, n=n, effect=effect)
            yield Design(f"no groups, {name}, {n} rows", simulate, both)
    yield Design("seven equal models", seven_equal_models, (CALLED_WORSE,))


def chance_designs():
    yield Design("30 rows, ten folds", area_of_noise, chance("`roc_auc`", 0.01))
    for name, priors, cv in (("equal priors, one left out", "equal", "loo"), ("5 folds", None, 5)):
        simulate = partial(balanced_accuracy_of_noise, priors=priors, cv=cv)
        figures = chance("balanced accuracy", 0.03)
        yield Design(f"20 groups with one label each, {name}", simulate, figures, 500)


def report(bench, design):
    rng = np.random.default_rng(list(design.name.encode()))
    outcomes = np.array([design.simulate(rng) for _ in range(design.runs)], float)
    for figure, values in zip(design.figures, outcomes.reshape(design.runs, -1).T, strict=True):
        mean, error = values.mean(), values.std(ddof=1) / np.sqrt(design.runs)
        found = f"{mean:{figure.format}} ± {error:{figure.format}}"
        target = figure.target + ("" if figure.low <= mean <= figure.high else ": **missed**")
        bench.row(design.name, figure.name, f"{design.runs:,}", found, target)


def run(bench):
    for title, designs in (
        ("`permutation_test`", permutation_designs()),
        ("`compare`", comparison_designs()),
        ("scores of noise", chance_designs()),
    ):
        bench.header(title, "figure", "runs", "found ± standard error", "target")
        for design in designs:
            if bench.wants(design.name):
                report(bench, design)
