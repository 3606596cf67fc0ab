"""The selectors beside one greedy run of scikit-learn's, picking 5 of WDBC's 30, and abess."""

from functools import cache, partial

from sklearn.feature_selection import SequentialFeatureSelector

import fastfisher as ff

from .data import standardized
from .evaluation import LSQR
from .runner import duration, figure, measure


def run(bench):
    from abess import LinearRegression

    wdbc = ff.datasets.load_wdbc()
    X, y = wdbc.X, (wdbc.y == "M").astype(int)

    def wilks(columns):
        return ff.manova(X[:, columns], y).wilks.statistic

    @cache
    def greedy():
        selectors = [
            SequentialFeatureSelector(LSQR, n_features_to_select=5, n_jobs=n)
            for n in (1, bench.threads)
        ]
        return min((measure(partial(s.fit, X, y)) for s in selectors), key=lambda t: t.seconds)

    bench.header("work", "fastfisher", "the greedy run's time over ours")
    for name, selector, make in [
        ("stepwise, 5 of WDBC's 30", ff.StepwiseSelector(5), lambda: (X, y)),
        ("best subsets of all 30 sizes", ff.BestSubsetSelector(30), lambda: (X, y)),
        ("best 5 of spam's 57", ff.BestSubsetSelector(5), partial(bench.data.load, "spam")),
        (
            "best 4 of covtype's 54, 7 classes",
            ff.BestSubsetSelector(4),
            partial(bench.data.load, "covtype_100k"),
        ),
        (
            "stepwise, 20 of prostate's 6,033",
            ff.StepwiseSelector(20),
            partial(bench.data.load, "singh_prostate"),
        ),
    ]:
        if bench.wants(name):
            ours = measure(partial(selector.fit, *make()))
            assert getattr(ours.answer, "proven_", True)
            bench.row(
                name,
                duration(ours.seconds),
                "" if bench.no_peers else f"**{figure(greedy().seconds / ours.seconds)}×**",
            )

    if not bench.no_peers:
        scaled, best = standardized(X), ff.BestSubsetSelector(5)
        bench.header("5 of WDBC's 30", "time", "Wilks' lambda")
        for name, timing, columns in [
            ("`BestSubsetSelector`", measure(partial(best.fit, X, y)), lambda s: s.get_support()),
            (
                "abess",
                measure(partial(LinearRegression(support_size=5).fit, scaled, y)),
                lambda s: s.coef_ != 0,
            ),
            ("the greedy run", greedy(), lambda s: s.get_support()),
        ]:
            assert wilks(columns(timing.answer)) >= best.wilks_[5] * (1 - 1e-9)
            bench.row(name, duration(timing.seconds), f"{wilks(columns(timing.answer)):.4f}")
