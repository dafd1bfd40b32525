"""A small neural network that maps features to log odds, and its training.

The activation function is smooth, so that training does not amplify rounding errors. A linear skip
connection leads from the inputs to the outputs. Arrays have one column for each example.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_HIDDEN_WIDTHS = (48, 24)
_PREDICTION_BATCH_SIZE = 4096
_BLAS_ALIGNMENT = 32
# Inputs are clipped, so that one far from the training data cannot give an extreme output.
_MAX_STANDARD_SCORE = 8
_MIN_STANDARD_DEVIATION = 1e-6  # a feature that varies less is ignored

_TRAINING_BATCH_SIZE = 512
_INITIAL_WEIGHT_SCALE = 0.6
_LEARNING_RATE = 0.015
_WARMUP_STEPS = 50
_WEIGHT_DECAY = 0.1
_FIRST_MOMENT_RATE = 0.1
_SECOND_MOMENT_RATE = 0.01
_ADAM_EPSILON = 1e-6


class _Layers(NamedTuple):
    """Views of a parameter vector. Each matrix holds weights, with biases as the last column."""

    hidden: list[np.ndarray]
    output: np.ndarray
    skip: np.ndarray


class _ForwardPass(NamedTuple):
    logits: np.ndarray
    activations: list[np.ndarray]  # the inputs of each hidden layer, then of the output layer
    hypotenuses: list[np.ndarray]  # sqrt(x ** 2 + 1) in each hidden layer


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron, with the standardization of its inputs."""

    input_means: np.ndarray
    input_scales: np.ndarray
    parameters: np.ndarray
    output_count: int = 1

    @classmethod
    def from_values(cls, values: np.ndarray, n_inputs: int, n_outputs: int = 1) -> Network:
        """Return the network whose `values` property is `values`."""
        input_means, input_scales, parameters = np.split(values, [n_inputs, 2 * n_inputs])
        return cls(input_means, input_scales, parameters, n_outputs)

    @property
    def values(self) -> np.ndarray:
        """The whole network as one vector, which is how it is stored."""
        return np.concatenate([self.input_means, self.input_scales, self.parameters])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the (outputs, examples) log odds for `inputs` of shape (features, examples)."""
        layers = self._split_layers(self.parameters)
        example_count = inputs.shape[1]
        logits = np.empty((self.output_count, example_count), np.float32)
        for start in range(0, example_count, _PREDICTION_BATCH_SIZE):
            columns = slice(start, start + _PREDICTION_BATCH_SIZE)
            batch = self._standardize_inputs(inputs[:, columns])
            batch_size = batch.shape[1]
            # BLAS rounds the last few examples differently, so padding takes their positions.
            padded_batch = np.pad(batch, ((0, 0), (0, -batch_size % _BLAS_ALIGNMENT)))
            logits[:, columns] = _run_forward_pass(layers, padded_batch).logits[:, :batch_size]
        return logits

    def transform_outputs(self, slope: float, intercept: float) -> Network:
        """Return the network whose outputs are `slope` times these, plus `intercept`."""
        parameters = self.parameters.copy()
        layers = self._split_layers(parameters)
        layers.output[:] *= slope
        layers.skip[:] *= slope
        layers.skip[:, -1] += intercept
        return replace(self, parameters=parameters)

    def _standardize_inputs(self, inputs: np.ndarray) -> np.ndarray:
        scores: np.ndarray = (inputs - self.input_means[:, None]) * self.input_scales[:, None]
        return scores.clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)

    def _split_layers(self, vector: np.ndarray) -> _Layers:
        """Return views of `vector`, which has the same layout as the parameters."""
        shapes = _get_layer_shapes(len(self.input_means), self.output_count)
        bounds = np.cumsum([rows * columns for rows, columns in shapes])
        parts = np.split(vector, bounds[:-1])
        matrices = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        *hidden, output, skip = matrices
        return _Layers(hidden, output, skip)


def compute_log_probabilities(logits: np.ndarray) -> np.ndarray:
    """Return each class's log probability, given the other classes' log odds against the first."""
    logits = np.vstack([np.zeros_like(logits[:1]), logits])
    logits -= logits.max(axis=0)
    log_normalizers: np.ndarray = np.log(np.exp(logits).sum(axis=0))
    logits -= log_normalizers
    return logits


def train_network(
    inputs: np.ndarray, classes: np.ndarray, offsets: np.ndarray, steps: int, seed: int
) -> Network:
    """Return a network trained by AdamW to maximize the likelihood of `classes`.

    The log odds of each class against class 0 are the network's outputs plus `offsets`.
    """
    rng = np.random.default_rng(seed)
    network = _initialize_network(inputs, classes, offsets, rng)
    examples = _pack_examples(network, inputs, classes, offsets)
    epoch_count = math.ceil(steps * _TRAINING_BATCH_SIZE / len(examples))
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(epoch_count)])

    optimizer = _AdamW(network, steps)
    gradient = np.zeros_like(network.parameters)
    layers = network._split_layers(network.parameters)
    layer_gradients = network._split_layers(gradient)
    row_bounds = [len(inputs), len(inputs) + len(offsets)]
    for step in range(1, steps + 1):
        indices = order[(step - 1) * _TRAINING_BATCH_SIZE : step * _TRAINING_BATCH_SIZE]
        batch_inputs, batch_offsets, targets = np.split(examples[indices].T, row_bounds)
        forward = _run_forward_pass(layers, batch_inputs)
        probabilities = np.exp(compute_log_probabilities(forward.logits + batch_offsets)[1:])
        errors = (probabilities - targets) / _TRAINING_BATCH_SIZE
        _run_backward_pass(layers, forward, errors, layer_gradients)
        optimizer.update_parameters(gradient, step)
    return network


class _AdamW:
    """Updates a network in place, with a learning rate that rises and then falls linearly."""

    def __init__(self, network: Network, step_count: int) -> None:
        self._parameters = network.parameters
        self._step_count = step_count
        self._first_moment = np.zeros_like(network.parameters)
        self._second_moment = np.zeros_like(network.parameters)
        self._decay_rates = np.zeros_like(network.parameters)
        layers = network._split_layers(self._decay_rates)
        for layer in [*layers.hidden, layers.output, layers.skip]:
            layer[:, :-1] = _WEIGHT_DECAY  # Biases do not decay.

    def update_parameters(self, gradient: np.ndarray, step: int) -> None:
        """Apply the update of `step`, which counts from 1."""
        self._first_moment += _FIRST_MOMENT_RATE * (gradient - self._first_moment)
        self._second_moment += _SECOND_MOMENT_RATE * (gradient * gradient - self._second_moment)
        bias_correction = 1 - (1 - _SECOND_MOMENT_RATE) ** step
        gradient_scales = np.sqrt(self._second_moment / bias_correction) + _ADAM_EPSILON
        direction = self._first_moment / gradient_scales + self._decay_rates * self._parameters
        rate = _LEARNING_RATE * min(step / _WARMUP_STEPS, 1 - (step - 1) / self._step_count)
        self._parameters -= rate * direction


def _initialize_network(
    inputs: np.ndarray, classes: np.ndarray, offsets: np.ndarray, rng: np.random.Generator
) -> Network:
    """Return a network with random hidden layers that predicts the class frequencies."""
    input_count = len(inputs)
    output_count = len(offsets)
    layers = []
    for index, shape in enumerate(_get_layer_shapes(input_count, output_count)):
        scale = _INITIAL_WEIGHT_SCALE if index < len(_HIDDEN_WIDTHS) else 0
        layers.append(rng.normal(0, scale / np.sqrt(shape[1]), shape))
    *_, skip_layer = layers
    class_counts = np.bincount(classes, minlength=output_count + 1) + 1.0
    skip_layer[:, -1] = np.log(class_counts[1:] / class_counts[0]) - offsets.mean(axis=1)

    means = inputs.mean(axis=1, dtype=float)
    deviations = inputs.std(axis=1, dtype=float)
    is_varying = deviations > _MIN_STANDARD_DEVIATION
    scales = np.divide(1, deviations, out=np.zeros(input_count), where=is_varying)
    values = np.concatenate([means, scales, *(layer.ravel() for layer in layers)], dtype=np.float32)
    return Network.from_values(values, input_count, output_count)


def _pack_examples(
    network: Network, inputs: np.ndarray, classes: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return one contiguous row for each example: its inputs, offsets and one-hot class."""
    targets = classes == np.arange(1, network.output_count + 1)[:, None]
    columns = np.vstack([network._standardize_inputs(inputs), offsets, targets])
    return np.ascontiguousarray(columns.T, np.float32)


def _get_layer_shapes(input_count: int, output_count: int) -> list[tuple[int, int]]:
    """Return the shapes of the hidden layers, the output layer and the skip connection."""
    widths = [*pairwise([input_count, *_HIDDEN_WIDTHS, output_count]), (input_count, output_count)]
    return [(output_width, input_width + 1) for input_width, output_width in widths]


def _apply_layer(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs: np.ndarray = layer[:, :-1] @ inputs
    outputs += layer[:, -1:]
    return outputs


def _run_forward_pass(layers: _Layers, inputs: np.ndarray) -> _ForwardPass:
    """Evaluate the network. The activation function is x + sqrt(x ** 2 + 1)."""
    activations = [inputs]
    hypotenuses = []
    units = inputs
    for layer in layers.hidden:
        units = _apply_layer(layer, units)
        hypotenuse = np.square(units)
        hypotenuse += 1
        units += np.sqrt(hypotenuse, out=hypotenuse)
        activations.append(units)
        hypotenuses.append(hypotenuse)
    logits = _apply_layer(layers.output, units) + _apply_layer(layers.skip, inputs)
    return _ForwardPass(logits, activations, hypotenuses)


def _run_backward_pass(
    layers: _Layers, forward: _ForwardPass, errors: np.ndarray, gradients: _Layers
) -> None:
    """Fill `gradients`, given the derivatives `errors` of the loss with respect to the logits."""
    inputs, *hidden_activations = forward.activations
    _write_layer_gradient(gradients.skip, errors, inputs)
    _write_layer_gradient(gradients.output, errors, hidden_activations[-1])
    next_layer = layers.output
    for index in reversed(range(len(layers.hidden))):
        errors = np.dot(next_layer[:, :-1].T, errors)
        # The derivative of the activation function is its value divided by the hypotenuse.
        errors = errors * hidden_activations[index] / forward.hypotenuses[index]
        _write_layer_gradient(gradients.hidden[index], errors, forward.activations[index])
        next_layer = layers.hidden[index]


def _write_layer_gradient(gradient: np.ndarray, errors: np.ndarray, inputs: np.ndarray) -> None:
    gradient[:, :-1] = errors @ inputs.T
    gradient[:, -1] = errors.sum(axis=1)
