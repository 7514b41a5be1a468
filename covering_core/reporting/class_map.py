"""A model on two columns: its classes, its uncovered area, its regions and the data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from covering_core.data.schema import NUMBER, TEXT
from covering_core.data.table import Table
from covering_core.data.texts import match_texts
from covering_core.explaining import explainer_of
from covering_core.interfaces.encoder import Identity
from covering_core.model.fitted import Model
from covering_core.reporting.canvas import class_styles, picture, short
from covering_core.support.arrays import Array, Floats, even_sample
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing

_PIXELS, _MOST_POINTS, _MOST_REGIONS, _MOST_IN_LEGEND = 320, 4000, 5000, 30
_NEAR = 0.1
"""As a share of the picture's side."""
_REJECTED = (0.88, 0.88, 0.88)


def choose_columns(model: Model, given: Sequence[str]) -> list[int]:
    """Two numeric features: those named, or else the two most important."""
    encoder = model.encoder
    numeric = np.flatnonzero([column.kind == NUMBER for column in encoder.schema.features])
    if len(numeric) < 2:
        raise OptionError(f"a picture needs two numeric features, and the model has {len(numeric)}")
    found = [
        int(text) - 1 if at < 0 and text.isdecimal() else int(at)
        for text, at in zip(given, match_texts(given, encoder.names), strict=True)
    ]
    if len(set(found)) < len(found) or len(found) > 2 or not set(found) <= set(numeric):
        names = listing(encoder.names[at] for at in numeric)
        raise OptionError(f"choose two different numeric features to draw, from {names}")
    best = numeric[np.argsort(-explainer_of(model).importances()[numeric], kind="stable")].tolist()
    return found + sorted([at for at in best if at not in found][: 2 - len(found)])


def plot_model(
    model: Model,
    columns: list[int],
    table: Table | None,
    truth: Array | None,
    path: Path,
    threads: int,
) -> None:
    """Draw the map. Points are coloured by ``truth``, or else by their prediction."""
    encoder, styles = model.encoder, class_styles(len(model.classes))
    low, high = encoder.low[columns], encoder.high[columns]
    if table is not None and len(table):
        rows = even_sample(len(table), _MOST_POINTS)
        table, codes = (
            table.take(rows),
            model.decide(table.take(rows), threads).codes if truth is None else truth[rows],
        )
        points = table.values[:, columns]
        low, high = np.fmin(low, np.fmin.reduce(points)), np.fmax(high, np.fmax.reduce(points))
    if max(np.abs([low, high]).flat) > 1e300:
        raise OptionError("these columns hold numbers too large to draw; choose others")
    margin = np.where(high > low, 0.06 * (high - low), 0.5)
    low, high = low - margin, high + margin
    anchor = _anchor(model, table)

    with picture(path, 7.6, 6.2) as figure:
        axes = figure.subplots()
        is_projected = bool(table and not explainer_of(model).is_sliced and len(encoder.names) > 2)
        if table and is_projected:
            image = _map_of_rows(model, table, columns, low, high, threads)
        else:
            image = _class_map(model, anchor, columns, low, high, threads)
        axes.imshow(
            image,
            extent=(low[0], high[0], low[1], high[1]),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
        )
        _draw_regions(axes, model, anchor, columns)
        handles: list[Line2D | Patch] = []
        for code, (colour, marker) in enumerate([*styles, ("#777777", "*")]):
            if table is not None and len(table):
                own = codes == code if code < len(styles) else (codes < 0) | (codes >= code)
                axes.scatter(
                    points[own, 0],
                    points[own, 1],
                    s=13,
                    color=colour,
                    marker=marker,
                    edgecolors="black",
                    linewidths=0.25,
                    zorder=3,
                )
            if code < min(len(styles), _MOST_IN_LEGEND):
                handles.append(
                    Line2D(
                        [],
                        [],
                        color=colour,
                        marker=marker,
                        linestyle="",
                        label=short(model.classes[code]),
                    )
                )
        handles.append(Patch(facecolor=_tint(styles[0][0], 0.5), label="dark: covered"))
        handles.append(Patch(facecolor=_tint(styles[0][0], 0.12), label="pale: uncovered"))
        if model.recipe.rejection.can_abstain:
            handles[-1:] += [Patch(facecolor=_REJECTED, label="grey: rejected")]
        figure.legend(
            handles,
            [str(each.get_label()) for each in handles],
            loc="outside right center",
            frameon=False,
            fontsize=8,
        )
        title = model.recipe.cover.name + (
            f" with {model.recipe.splitter.name}" if model.recipe.splitter else ""
        )
        if is_projected:
            title += (
                f": its answers, from all {len(encoder.names)} columns, for the nearest real rows"
            )
        elif len(encoder.names) > 2:
            title += f": a slice of {len(encoder.names)} columns, the others at typical values"
            title += (
                "" if table is None else "\nPoints are projected onto it, and need not lie in it"
            )
        axes.set_title(title, fontsize=10)
        names = [short(encoder.names[at], 60) for at in columns]
        axes.set(xlabel=names[0], ylabel=names[1], xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def _tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return red, green, blue


def _anchor(model: Model, table: Table | None) -> Table:
    """The row that the slice runs through; a real one, since medians may not occur together."""
    encoder = model.encoder
    is_text = [column.kind == TEXT for column in encoder.schema.features]
    typical = Table(np.where(is_text, np.nan, encoder.fill)[None], encoder.schema)
    if table is None or not len(table):
        return typical
    with np.errstate(over="ignore"):
        gaps = np.abs(encoder.encode_all(table).X - encoder.encode_all(typical).X).sum(axis=1)
    gaps[np.isnan(table.values).any(axis=1)] = np.inf
    return table.take(gaps.argmin(keepdims=True))


def _palette(model: Model) -> Array:
    """By whether a row is covered, and by its class; the last is for none."""
    colours = [colour for colour, _ in class_styles(len(model.classes))]
    return np.array(
        [[*(_tint(c, strength) for c in colours), _REJECTED] for strength in (0.12, 0.5)]
    )


def _map_of_rows(
    model: Model, table: Table, columns: list[int], low: Floats, high: Floats, threads: int
) -> Array:
    """Each pixel has the answer for the row drawn nearest to it, or is white if none is near."""
    from scipy.spatial import KDTree

    table = table.take(np.flatnonzero(~np.isnan(table.values[:, columns]).any(axis=1)))
    verdicts, points = model.decide(table, threads), (table.values[:, columns] - low) / (high - low)
    colours = _palette(model)[verdicts.covered.astype(np.intp), verdicts.codes]
    pixels = (np.stack(np.meshgrid(*[np.arange(_PIXELS)] * 2), axis=2) + 0.5) / _PIXELS
    nearest = KDTree(points).query(pixels, distance_upper_bound=_NEAR)[1]
    return np.asarray(np.vstack([colours, np.ones(3)])[nearest])


def _class_map(
    model: Model, anchor: Table, columns: list[int], low: Floats, high: Floats, threads: int
) -> Array:
    palette = _palette(model)
    xs, ys = (low + np.outer(np.arange(_PIXELS) + 0.5, high - low) / _PIXELS).T
    bands = []
    for band in np.split(ys, 16):
        table = anchor.take(np.zeros(len(band) * _PIXELS, np.intp))
        table.values[:, columns] = np.stack(np.meshgrid(xs, band), axis=2).reshape(-1, 2)
        verdicts = model.decide(table, threads)
        bands.append(palette[verdicts.covered.astype(np.intp), verdicts.codes])
    return np.concatenate(bands).reshape(_PIXELS, _PIXELS, 3)


def _draw_regions(axes: Axes, model: Model, row: Table, columns: list[int]) -> None:
    encoder, styles = model.encoder, class_styles(len(model.classes))
    if not all(isinstance(encoder.features[at].encoding, Identity) for at in columns):
        return
    anchor, plane = encoder.encode_all(row).X[0], encoder.starts[columns].tolist()
    polygons, colours, edges = [], [], []
    for shape, label in explainer_of(model).drawing(_MOST_REGIONS):
        if (corners := shape.section(anchor, plane)) is None:
            continue
        corners = corners * encoder.scale[plane] + encoder.offset[plane]
        if label >= 0:
            polygons.append(corners)
            colours.append(styles[label][0])
        elif not np.ptp(corners, axis=0).all():  # a face that lies in the plane borders nothing
            edges.append(corners)
    axes.add_collection(
        PolyCollection(polygons, facecolors="none", edgecolors=colours, linewidths=0.5, alpha=0.6)
    )
    axes.add_collection(LineCollection(edges, colors="black", linewidths=0.7, zorder=2))
