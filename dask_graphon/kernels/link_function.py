"""The function from a low-rank score to a probability. Single queries use it without Numba."""


def compute_probability(score: float, shift: float, tail_width: float, ceiling: float) -> float:
    """Return `score - shift`, at most `ceiling`, with a smooth positive tail below `tail_width`.

    With `shift` and `tail_width` at 0, this clips the score to [0, ceiling].
    """
    shifted = score - shift
    if shifted >= tail_width:
        return min(shifted, ceiling)
    return tail_width * tail_width / (2 * tail_width - shifted)
