"""Trains the example's model on made-up reviews, and writes model.mlir. Needs NumPy."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

NEGATIVE = ["awful", "bad", "boring", "clumsy", "dull", "hated", "poor", "slow", "tedious", "weak"]
POSITIVE = ["charming", "clever", "fine", "fun", "good", "great", "loved", "moving", "wonderful"]
NEUTRAL = ["a", "acting", "and", "ending", "film", "i", "plot", "story", "the", "was"]
VOCABULARY = NEGATIVE + POSITIVE + NEUTRAL  # Row 0 of the embedding is for every other word.
WIDTH, HIDDEN = 4, 8

MODEL = """\
// Written by train.py. It takes any number of reviews, padded with "" to one length.
module {{
  func.func @main(%words: tensor<?x?x!tf_type.string>) -> tensor<?x2xf32> attributes {{tf.entry_function = {{inputs = "words", outputs = "scores"}}}} {{
    %keys = "tf.Const"() {{value = dense<{keys}> : tensor<{count}x!tf_type.string>}} : () -> tensor<{count}x!tf_type.string> loc("vocabulary/keys")
    %rows = "tf.Const"() {{value = dense<{rows}> : tensor<{count}xi32>}} : () -> tensor<{count}xi32> loc("vocabulary/rows")
    %other = "tf.Const"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32> loc("vocabulary/other")
    %table = "tf.HashTableV2"() {{key_dtype = !tf_type.string, value_dtype = i32, shared_name = "vocabulary"}} : () -> tensor<!tf_type.resource> loc("vocabulary/table")
    "tf.LookupTableImportV2"(%table, %keys, %rows) : (tensor<!tf_type.resource>, tensor<{count}x!tf_type.string>, tensor<{count}xi32>) -> () loc("vocabulary/fill")
    %lower = "tf.StringLower"(%words) : (tensor<?x?x!tf_type.string>) -> tensor<?x?x!tf_type.string> loc("vocabulary/lower")
    %ids = "tf.LookupTableFindV2"(%table, %lower, %other) : (tensor<!tf_type.resource>, tensor<?x?x!tf_type.string>, tensor<i32>) -> tensor<?x?xi32> loc("vocabulary/find")

    %embedding = {0} loc("embedding/weights")
    %row_axis = "tf.Const"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32> loc("embedding/row_axis")
    %vectors = "tf.GatherV2"(%embedding, %ids, %row_axis) : ({types[0]}, tensor<?x?xi32>, tensor<i32>) -> tensor<*xf32> loc("embedding/gather")
    %word_axis = "tf.Const"() {{value = dense<1> : tensor<i32>}} : () -> tensor<i32> loc("embedding/word_axis")
    %review = "tf.Sum"(%vectors, %word_axis) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32> loc("embedding/sum")

    %w1 = {1} loc("hidden/weights")
    %b1 = {2} loc("hidden/bias")
    %product = "tf.MatMul"(%review, %w1) : (tensor<*xf32>, {types[1]}) -> tensor<*xf32> loc("hidden/matmul")
    %biased = "tf.BiasAdd"(%product, %b1) : (tensor<*xf32>, {types[2]}) -> tensor<*xf32> loc("hidden/add")
    %hidden = "tf.Relu"(%biased) : (tensor<*xf32>) -> tensor<*xf32> loc("hidden/relu")

    %w2 = {3} loc("scores/weights")
    %logits = "tf.MatMul"(%hidden, %w2) : (tensor<*xf32>, {types[3]}) -> tensor<*xf32> loc("scores/matmul")
    %scores = "tf.Softmax"(%logits) : (tensor<*xf32>) -> tensor<?x2xf32> loc("scores/softmax")
    return %scores : tensor<?x2xf32>
  }}
}}
"""  # noqa: E501


def reviews(random: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """How often each word occurs in each review, and whether that is [negative, positive]."""
    words, labels = np.zeros((count, len(VOCABULARY) + 1)), np.zeros((count, 2))
    for review in range(count):
        label = random.integers(2)
        opinions = random.choice([NEGATIVE, POSITIVE][label], random.integers(1, 3))
        for word in [*opinions, *random.choice(NEUTRAL, random.integers(5))]:
            words[review, VOCABULARY.index(word) + 1] += 1
        labels[review, label] = 1
    return words, labels


def train() -> list[Floats]:
    random = np.random.default_rng(0)
    words, labels = reviews(random, 500)
    shapes = [(words.shape[1], WIDTH), (WIDTH, HIDDEN), (HIDDEN,), (HIDDEN, 2)]
    weights = [random.normal(0, 0.3, shape) for shape in shapes]
    embedding, w1, b1, w2 = weights
    embedding[0] = 0
    for _ in range(120):
        review = words @ embedding
        hidden = np.maximum(review @ w1 + b1, 0)
        powers = np.exp(hidden @ w2)
        d_logits = (powers / powers.sum(axis=1, keepdims=True) - labels) / len(labels)
        d_hidden = d_logits @ w2.T * (hidden > 0)
        slopes = [words.T @ d_hidden @ w1.T, review.T @ d_hidden, d_hidden.sum(axis=0)]
        for weight, slope in zip(weights, [*slopes, hidden.T @ d_logits], strict=True):
            weight -= 0.3 * slope
    return weights


def main() -> None:
    weights = train()
    types = [f"tensor<{'x'.join(map(str, weight.shape))}xf32>" for weight in weights]
    constants = [
        f'"tf.Const"() {{value = dense<{weight.round(3).tolist()}> : {ty}}} : () -> {ty}'
        for weight, ty in zip(weights, types, strict=True)
    ]
    count = len(VOCABULARY)
    keys, rows = json.dumps(VOCABULARY), list(range(1, count + 1))
    text = MODEL.format(*constants, types=types, keys=keys, rows=rows, count=count)
    Path(__file__).with_name("model.mlir").write_text(text)


if __name__ == "__main__":
    main()
