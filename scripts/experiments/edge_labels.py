"""The experiments of Xu, Massoulié and Lelarge (2014), on the inference of edge labels."""

import numpy as np
from matplotlib.figure import Figure

import dask_graphon as dg
from experiments.common import sample_graph, sample_pairs, save_figure

CIRCLE_NODE_COUNT = 1500
CIRCLE_RHO_VALUES = [0.02, 0.05, 0.1, 0.2, 0.4, 0.6]
BLOCK_NODE_COUNT = 20_000
THRESHOLD_MULTIPLES = [0.5, 0.8, 1.5, 3, 6, 12]
_LABEL_WEIGHTS = {-1: -1, 1: 1}
_TWO_BLOCKS = {
    "blocks": 2,
    "a": 1,
    "b": 1,
    "within": {-1: 0.1, 1: 0.9},
    "across": {-1: 0.9, 1: 0.1},
}


def _compute_circle_distance(x, y):
    return 0.5 - abs(0.5 - abs(x - y))


def _compute_relative_error(estimates, expected):
    """Return the mean squared error over that of the global average."""
    return np.mean((estimates - expected) ** 2) / expected.var()


def _fit_circle(rho):
    """Return a graphon whose labels depend on the distance on a circle, and a model of it."""
    label_functions = {
        1: lambda x, y: 2 * _compute_circle_distance(x, y),
        -1: lambda x, y: 1 - 2 * _compute_circle_distance(x, y),
    }
    graphon = dg.Graphon(_compute_circle_distance, CIRCLE_NODE_COUNT, rho, labels=label_functions)
    model = dg.LabelPredictor("paper", rank=3, label_weights=_LABEL_WEIGHTS)
    return graphon, model.fit(sample_graph(graphon, label="label"))


def _plot_circle_embedding(axes):
    rho = max(CIRCLE_RHO_VALUES)
    graphon, model = _fit_circle(rho)
    embedding = model.embedding_.compute()
    # One column is nearly constant. The other two have means near 0.
    x, y = embedding[:, np.argsort(abs(embedding.mean(axis=0)))[:2]].T
    radii = np.hypot(x, y)
    phases = (x + 1j * y) / radii
    correlation = max(
        abs(np.mean(phases * np.exp(2j * np.pi * orientation * graphon.positions)))
        for orientation in (1, -1)
    )
    print(
        f"circle: radii vary by {radii.std() / radii.mean():.1%};"
        f" the circular correlation of angles and attributes is {correlation:.3f}"
    )
    points = axes.scatter(x, y, c=graphon.positions, s=5, cmap="twilight")
    axes.figure.colorbar(points, label="attribute")
    axes.set(title=f"Embedding at omega / n = {rho}", aspect="equal")


def _plot_circle_errors(axes):
    pairs = sample_pairs(CIRCLE_NODE_COUNT, 20_000)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    errors = []
    for rho in CIRCLE_RHO_VALUES:
        graphon, model = _fit_circle(rho)
        label_error = _compute_relative_error(
            model.predict_proba(pairs)[:, 1], graphon.label_probability(pairs)[:, 1]
        )
        edge_error = _compute_relative_error(
            model.edge_probability(pairs), graphon.probability(pairs)
        )
        errors.append((label_error, edge_error))
    omegas = [rho * CIRCLE_NODE_COUNT for rho in CIRCLE_RHO_VALUES]
    axes.loglog(omegas, errors, "o-", label=["label distribution", "edge probability"])
    axes.axhline(1, color="grey", label="global average")
    axes.set(title="Normalised error", xlabel="omega")
    axes.legend(frameon=False)
    print("errors by omega:", dict(zip(omegas, np.round(errors, 3).tolist(), strict=True)))


def _compute_block_accuracy(model, omega):
    """Return the fraction of random pairs for which `model` predicts the more probable label."""
    pairs = sample_pairs(BLOCK_NODE_COUNT, 50_000)
    graphon = dg.Graphon.labelled_blocks(BLOCK_NODE_COUNT, omega, **_TWO_BLOCKS)
    model.fit(sample_graph(graphon, label="label"))
    predicted = model.predict_proba(pairs).argmax(axis=1)
    return np.mean(predicted == graphon.label_probability(pairs).argmax(axis=1))


def _plot_impossibility_threshold(axes):
    threshold = dg.impossibility_threshold(**_TWO_BLOCKS)
    paper_model = dg.LabelPredictor("paper", rank=1, label_weights=_LABEL_WEIGHTS)
    for model in (paper_model, dg.LabelPredictor()):
        accuracies = [
            _compute_block_accuracy(model, multiple * threshold) for multiple in THRESHOLD_MULTIPLES
        ]
        axes.semilogx(THRESHOLD_MULTIPLES, accuracies, "o-", label=model.method)
        results = dict(zip(THRESHOLD_MULTIPLES, np.round(accuracies, 3).tolist(), strict=True))
        print(f"{model.method}, omega_0 = {threshold:g}:", results)
    axes.axvline(1, color="grey")
    axes.set(title="Two blocks", xlabel="omega / omega_0", ylabel="accuracy")
    axes.legend(frameon=False)


def plot_label_experiments():
    figure = Figure((13, 3.8), layout="constrained")
    embedding_axes, error_axes, threshold_axes = figure.subplots(1, 3)
    _plot_circle_embedding(embedding_axes)
    _plot_circle_errors(error_axes)
    _plot_impossibility_threshold(threshold_axes)
    save_figure(figure, "labels")
