"""A study as one self-contained page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

from .. import plot
from ..extras import from_report_extra

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2, h4 { font-size: 1.25rem; margin: 2rem 0 0.5rem; }
.conclusion { background: #eef5fa; border-left: 4px solid #0072b2; padding: 0.8rem 2rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.7rem; border-bottom: 1px solid #ddd; vertical-align: top; }
td:first-child { white-space: nowrap; }
section p, figcaption { color: #555; font-size: 0.9rem; }
figure { margin: 1.5rem 0; } img { max-width: 100%; }
"""


def _figures(study: Any) -> Iterator[tuple[str, float, partial]]:
    """The caption, height in inches and drawing of each plot that applies."""
    data, models, best = study.data, study.models, study.comparison.best
    rows = data.matrix, data.classes[data.codes]
    if "LDA" in models and models["LDA"].scalings_.size:
        caption = "The cases, seen along the directions that separate the classes best."
        yield caption, 4.5, partial(plot.projection, models["LDA"], *rows)
    yield (
        f"The scores that {best} gives the cases it was fitted on.",
        3.5,
        partial(plot.scores, models[best], *rows),
    )
    if "Regression" in models and data.matrix.n > data.matrix.d + 2:
        caption = "Regression's residuals. An outlier is unlike its class: check its label."
        yield caption, 3.5, partial(plot.residuals, models["Regression"], *rows)
    if "Fisher" in models:
        caption = "LDA's contributions. Those of correlated features can be large and cancel."
        yield (
            caption,
            1.5 + 0.16 * min(data.matrix.d, 30),
            partial(plot.contributions, models["LDA"]),
        )
    if study.selection is not None:
        yield (
            "How well the best features separate the classes.",
            3.0,
            partial(plot.subsets, study.selection),
        )


def _image(caption: str, height: float, draw: Callable, in_3d: bool) -> str:
    matplotlib = from_report_extra("matplotlib", "The report")
    figure = from_report_extra("matplotlib.figure", "The report").Figure(
        (8, height), layout="constrained"
    )
    svg = io.BytesIO()
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's lack.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(ax=figure.add_subplot(projection="3d" if in_3d else None))
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    caption = escape(caption)
    return (
        f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
    )


def render_report(study: Any) -> str:
    (n, d), size = study.data.matrix.shape, len(study.data.classes)
    findings = "".join(f"<li>{escape(line)}</li>" for line in study.conclusions())
    tables = [f"<section>{table.html()}</section>" for table in study.sections()]
    images = [
        _image(caption, height, draw, draw.func is plot.projection and (d, size) == (3, 2))
        for caption, height, draw in _figures(study)
    ]
    split = len(tables) - bool(study.predictions)  # The long table of new cases comes last.
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Classification study</title><style>{_STYLE}</style></head><body>",
            f"<h1>Classification study</h1><p>{n:,} cases, {d:,} features, {size:,} classes.</p>",
            f'<h2>Conclusion</h2><ul class="conclusion">{findings}</ul>',
            *tables[:split],
            "<h2>Plots</h2>",
            *images,
            *tables[split:],
            "</body></html>",
        ]
    )
