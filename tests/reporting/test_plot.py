"""The figures of `dask_graphon.plot`."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import dask_graphon as dg


@pytest.fixture(scope="module")
def model():
    return dg.USVT().fit(dg.BlockModel(1200, 60, blocks=4, mixing=0.2).edges())


@pytest.fixture
def axes():
    return Figure().subplots()


def test_graphon_plot_shows_the_step_values(model, axes):
    image = dg.plot.graphon(model, 8, axes).images[0]
    assert (image.get_array() == model.graphon(8).values).all()


def test_spectrum_plot_shows_the_kept_components_above_the_noise_floor(model, axes):
    kept_line, _, noise_floor_line = dg.plot.spectrum(model, axes).lines
    assert len(kept_line.get_ydata()) == 3
    assert (kept_line.get_ydata() > noise_floor_line.get_ydata()[:3]).all()


def test_embedding_plot_shows_the_components_after_the_degree_term(model, axes):
    points = dg.plot.embedding(model, ax=axes).collections[0].get_offsets()
    np.testing.assert_allclose(points, model.embedding_[:, 1:3])


def test_calibration_curve_ends_near_one(model, axes):
    curve = dg.plot.calibration(model, axes).lines[1]
    assert curve.get_ydata()[-1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("plot_name", ["graphon", "calibration"])
def test_link_plots_reject_a_label_model(plot_name):
    label_model = dg.LabelPredictor().fit(dg.read_edges([(0, 1, "a"), (1, 2, "b")], label=2))
    with pytest.raises(dg.GraphonError, match="labels"):
        getattr(dg.plot, plot_name)(label_model)
