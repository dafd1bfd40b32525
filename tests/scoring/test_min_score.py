"""The lowest score that reaches a probability."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dask_graphon.scoring.base import BaseLinkScorer
from dask_graphon.spectral.link_function import LinkFunction


@given(st.floats(-0.1, 0.1), st.floats(1e-6, 0.1), st.floats(1e-9, 1))
def test_min_score_is_the_exact_inverse_of_the_link_function(shift, tail_width, probability):
    link = LinkFunction(1.0, shift, tail_width)
    scorer = SimpleNamespace(to_probabilities=link.apply)
    score = np.float32(BaseLinkScorer.find_min_score(scorer, probability))
    below, actual = link.apply(np.array([np.nextafter(score, np.float32(-np.inf)), score]))
    assert below < np.float32(probability) <= actual == link.apply_to_scalar(float(score))
