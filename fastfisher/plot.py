"""Plots of fitted models and selectors. Each takes `ax=`, and returns the Matplotlib axes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .extras import from_report_extra
from .inputs.columns import feature_labels, names_seen_by
from .inputs.labels import codes_among
from .inputs.matrix import Matrix, read_matrix
from .inputs.row_order import check_row_order
from .inputs.training import check_lengths
from .kernels.jit import Array
from .linear.lasso.path import SparsePath
from .selection import contribution
from .selection.sparse import SparseClassifier
from .tables import format_cell

__all__ = ["contributions", "path", "projection", "residuals", "scores", "subsets"]

# Okabe and Ito's palette for colour-blind readers. Markers differ too, on a cycle of their own.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS = "o^sDvP"
_MOST_POINTS = 4000
_MOST_NAMES = 30
_MOST_LINES = 200


def _axes(ax: Any, **options: Any) -> Any:
    if ax is not None:
        return ax
    pyplot = from_report_extra("matplotlib.pyplot", "Plotting")
    return pyplot.figure(layout="constrained").add_subplot(**options)


def _texts(names: Iterable) -> list[str]:
    """Users' names, shortened. Whatever shows them must also turn mathtext off."""
    return [
        text if len(text) <= 40 else text[:39] + "…" for text in map(format_cell, map(str, names))
    ]


def _legend(ax: Any, handles: list, names: Iterable) -> None:
    if len(handles) <= _MOST_NAMES:
        # The names are set afterwards, since one that starts with "_" might be left out.
        legend = ax.legend(
            handles, ["-"] * len(handles), fontsize="small", ncols=1 + len(handles) // 11
        )
        for text, name in zip(legend.get_texts(), _texts(names), strict=True):
            text.set(text=name, parse_math=False)


def _feature_names(model: Any, d: int) -> list[str]:
    return _texts(feature_labels(names_seen_by(model), d))


def _thin(index: Array, most: int) -> Array:
    if len(index) <= most:
        return index
    return np.sort(np.random.default_rng(0).choice(index, most, replace=False))


def _codes(model: Any, X: Any, y: Any, n: int) -> Array:
    check_row_order(X=X, y=y)
    codes = codes_among(model.classes_, y)
    check_lengths(n, len(codes))
    return codes


def _by_class(codes: Array, n_classes: int) -> Iterator[tuple[Array, dict[str, Any]]]:
    """Each class's rows, thinned to what the eye can use, and its style."""
    size = 18 if len(codes) <= 1000 else 7
    for k in range(n_classes):
        rows = _thin(np.flatnonzero(codes == k), max(_MOST_POINTS // n_classes, 20))
        look = {"color": _COLOURS[k % len(_COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}
        yield rows, look | {"s": size, "alpha": 0.65, "linewidths": 0}


def projection(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """The rows on the model's first one or two axes, a sample of them if they are many.

    For two classes and two or three features it shows the features themselves instead, with the
    class means, the model's direction and the points' feet on it.
    """
    check_is_fitted(model)
    n_classes, d = len(model.classes_), model.n_features_in_
    if hasattr(model, "transform") and not isinstance(model, SparseClassifier):
        values = np.asarray(model.transform(X))
    elif n_classes == 2:
        values = model.decision_function(X)[:, None]
    else:
        raise TypeError(f"{type(model).__name__} has no axes for {n_classes} classes. Use LDA.")
    codes = _codes(model, X, y, len(values))
    has_room = d == 2 or (d == 3 and (ax is None or ax.name == "3d"))
    if n_classes == 2 and has_room and hasattr(model, "coef_") and model.coef_.any():
        return _in_feature_space(
            model, read_matrix(X), codes, _axes(ax, projection="3d" if d == 3 else None)
        )
    if values.shape[1] == 0:
        raise ValueError("The model has no axis to project on: every column is constant.")

    ax = _axes(ax)
    handles = []
    flat = values.shape[1] == 1
    for k, (rows, style) in enumerate(_by_class(codes, n_classes)):
        jitter = np.random.default_rng(k).uniform(-0.3, 0.3, len(rows))
        handles.append(
            ax.scatter(values[rows, 0], k + jitter if flat else values[rows, 1], **style)
        )
    if flat:
        ax.set_yticks(range(n_classes), _texts(model.classes_), parse_math=False)
        ax.set_xlabel("position on the discriminant axis")
    else:
        ax.set(xlabel="first discriminant axis", ylabel="second discriminant axis")
        _legend(ax, handles, model.classes_)
    return ax


def _in_feature_space(model: Any, matrix: Matrix, codes: Array, ax: Any) -> Any:
    direction = model.coef_[0] / np.abs(model.coef_).max()
    direction /= np.linalg.norm(direction)
    classes = [
        (matrix.take(rows).dense(0, len(rows)), style) for rows, style in _by_class(codes, 2)
    ]
    everything = np.vstack([points for points, _ in classes])
    # The line runs through the origin, as in `project`, unless that is far out of the picture.
    aside = everything.mean(axis=0) - (everything.mean(axis=0) @ direction) * direction
    anchor = aside * (np.linalg.norm(aside) > np.linalg.norm(np.ptp(everything, axis=0)))
    handles = []
    solid = {"depthshade": False} if matrix.d == 3 else {}
    ax.locator_params(nbins=5)
    for points, style in classes:
        feet = anchor + np.outer(points @ direction, direction)
        handles.append(ax.scatter(*points.T, **style, **solid))
        ax.scatter(*feet.T, color=style["color"], marker="x", s=14, linewidths=0.8, **solid)
        shown = _thin(np.arange(len(points)), 50)
        stems = np.stack([points[shown], feet[shown], np.nan * feet[shown]], axis=1)
        ax.plot(*stems.reshape(-1, matrix.d).T, color=style["color"], linewidth=0.4, alpha=0.35)
    along = everything @ direction
    line = ax.plot(*(anchor + np.outer([along.min(), along.max()], direction)).T, "k", linewidth=1)
    means = ax.plot(*model.means_.T, "k*", markersize=14, markeredgecolor="white", zorder=9)
    _legend(ax, [*handles, *means, *line], [*model.classes_, "class means", "direction, with feet"])
    for axis, name in zip("xyz", _feature_names(model, matrix.d), strict=False):
        getattr(ax, f"set_{axis}label")(name, parse_math=False)
    if np.ptp(everything, axis=0).max() < 10 * np.ptp(everything, axis=0).min():
        ax.set_aspect("equal", adjustable="datalim")  # So that right angles look it.
    return ax


def scores(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """A histogram of each class's scores, with the threshold.

    With more than two classes, a row's score is its own class's lead over the best other.
    """
    values = model.decision_function(X)
    codes = _codes(model, X, y, len(values))
    label = "score"
    if values.ndim == 2:
        own = np.arange(len(codes)), codes
        own_scores = values[own]
        values[own] = -np.inf
        values = own_scores - values.max(axis=1)
        label = "lead of the true class over the best other"
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    low, high = min(low, 0), max(high, 0)
    step = (high - low or 1.0) / np.clip(2 * np.sqrt(len(values)), 8, 40)
    edges = step * np.arange(np.floor(low / step), np.floor(high / step) + 2)  # One edge is at 0.
    ax = _axes(ax)
    handles = []
    for k in range(len(model.classes_)):
        counts = np.histogram(values[codes == k].clip(edges[0], edges[-1]), edges)[0]
        colour = _COLOURS[k % len(_COLOURS)]
        dashes = ["-", "--", "-."][k % 3]
        ax.stairs(counts, edges, color=colour, fill=True, alpha=0.2)
        handles.append(ax.stairs(counts, edges, color=colour, linestyle=dashes, linewidth=1.5))
    threshold = ax.axvline(0, color="black", linestyle=":")
    _legend(ax, [*handles, threshold], [*model.classes_, "threshold"])
    ax.set(xlabel=label, ylabel="rows")
    return ax


def residuals(model: Any, X: Any, y: Any, alpha: float = 0.05, ax: Any = None) -> Any:
    """A `RegressionClassifier`'s residual intervals by row, with the outliers marked."""
    if not hasattr(model, "residuals"):
        raise TypeError(f"Residuals need a RegressionClassifier, not {type(model).__name__}.")
    found = model.residuals(X, y, alpha)
    ax = _axes(ax)
    handles = []
    n = len(found.values)
    shown = _thin(np.arange(n), 1000)
    is_outlier = np.isin(shown, found.outliers)
    for rows, colour, marker, size in (
        (shown[~is_outlier], 0, ".", 2),
        (shown[is_outlier], 1, "D", 4),
    ):
        ax.vlines(
            rows,
            *found.intervals[rows].T,
            color=_COLOURS[colour],
            linewidth=0.4 + 0.5 * colour,
            alpha=0.5,
        )
        handles += ax.plot(
            rows, found.values[rows], marker, color=_COLOURS[colour], markersize=size
        )
    ax.axhline(0, color="black", linewidth=0.8)
    _legend(
        ax,
        handles,
        [f"residual, {100 * (1 - alpha):g}% interval", f"outlier ({len(found.outliers):,})"],
    )
    ax.set(
        xlabel="row" if n == len(shown) else f"row (a sample of {len(shown):,})", ylabel="residual"
    )
    return ax


def contributions(model: Any, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """The largest contributions of a two-class linear model, or of a `ContributionSelector`."""
    check_is_fitted(model)
    is_selector = isinstance(model, contribution.ContributionSelector)
    values = model.contributions_ if is_selector else contribution.contributions(model, X, y)
    order = np.argsort(-np.abs(values))[:_MOST_NAMES][::-1]
    names = _feature_names(model, len(values))
    ax = _axes(ax)
    ax.barh(range(len(order)), values[order], color=[_COLOURS[int(v < 0)] for v in values[order]])
    ax.set_yticks(range(len(order)), [names[j] for j in order], parse_math=False, fontsize="small")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="contribution to the distance between the classes", ylim=(-0.8, len(order) - 0.2))
    return ax


def subsets(selector: Any, ax: Any = None) -> Any:
    """Wilks' lambda by size, for a `BestSubsetSelector` or a study's `selection`."""
    if not hasattr(selector, "wilks_"):
        raise TypeError(f"{type(selector).__name__} is not a fitted BestSubsetSelector.")
    ax = _axes(ax)
    ax.plot(list(selector.wilks_), list(selector.wilks_.values()), "o-", color=_COLOURS[0])
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="size of the subset", ylabel="Wilks' lambda (lower is better)")
    return ax


def path(model: Any, ax: Any = None) -> Any:
    """The coefficients along a `SparseClassifier`'s path, or one from `sparse_path`.

    The held-out loss is drawn too, if it chose alpha. With more than two classes, a line is the
    length of a feature's coefficients. The first features to enter are named.
    """
    if isinstance(model, SparseClassifier):
        found = model.path_
    elif isinstance(model, SparsePath):
        found = model
    else:
        raise TypeError(
            f"A path needs a SparseClassifier or sparse_path's result, not {type(model).__name__}."
        )
    alphas, points = found.alphas, range(len(found.alphas))
    entered = dict.fromkeys(j for i in points for j in np.flatnonzero(found.coef(i).any(axis=0)))
    shown = np.array(list(entered)[:_MOST_LINES], np.intp)
    coef = np.array([found.coef(i)[:, shown] for i in points])
    is_signed = coef.shape[1] == 1
    ax = _axes(ax)
    handles = []
    marker = "o" if len(alphas) == 1 else ""
    for rank, line in enumerate((coef[:, 0] if is_signed else np.linalg.norm(coef, axis=1)).T):
        if rank < len(_COLOURS) - 1:  # Black is the loss's.
            handles += ax.plot(alphas, line, color=_COLOURS[rank], marker=marker, zorder=3)
        else:
            ax.plot(alphas, line, color="0.7", linewidth=0.6, marker=marker)
    labels = _feature_names(model, found.coef(0).shape[1])
    names = [labels[j] for j in shown[: len(handles)]]
    ylabel = "coefficient" if is_signed else "length of the coefficients"
    if len(entered) > len(shown):
        ylabel += f" (the first {len(shown)} of {len(entered):,} features)"
    ax.set(xscale="log", xlabel="alpha", ylabel=ylabel)
    ax.xaxis.set_inverted(True)  # Features enter from left to right.
    front = ax
    if isinstance(model, SparseClassifier):
        handles.append(ax.axvline(model.alpha_, color="black", linestyle=":"))
        names.append(f"chosen: {model.support_.sum():,} kept")
    if hasattr(model, "held_out_loss_"):
        loss, error = model.held_out_loss_, model.held_out_standard_error_
        front = ax.twinx()
        front.fill_between(alphas, loss - error, loss + error, color="black", alpha=0.1, lw=0)
        handles += front.plot(alphas, loss, "k--")
        names.append("held-out loss ± standard error")
        front.set_ylabel("held-out loss")
    if handles:
        _legend(front, handles, names)
    return ax
