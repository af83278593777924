"""Masks and tokens as people keep them: the right value, or a message that names the cause."""

import math

import numpy as np
import pytest

import tpfp

MASK = np.array([[[0, 1], [1, 0]], [[0, 0], [0, 1]]])
SCORES = np.where(MASK, 0.9, 0.1)


def streamed(y, scores, name, **options):
    metrics = tpfp.MetricSet(name, **options)
    metrics.update(y, scores)
    return metrics.result()[name]


routes = pytest.mark.parametrize("ask", [tpfp.measure, streamed])


@routes
@pytest.mark.parametrize(
    ("y", "scores", "name", "options"),
    [
        ([0, 1, -100], np.eye(3), "accuracy", {}),
        ([0, 1, -100], [0, 1, 1], "accuracy", {}),
        ([0, 1, -100], [0, 1, 1], "f1_macro", {}),
        ([0, 1, -100], [0.1, 0.9, 0.5], "roc_auc", {"pos_label": 1}),
        ([1, -100], [0.9, 0.1], "f1", {}),
    ],
)
def test_padding_is_never_a_class(ask, y, scores, name, options):
    with pytest.raises(ValueError, match="ignore_index=-100"):
        ask(y, scores, name, **options)
    assert ask(y, scores, name, ignore_index=-100, **options) == 1


@routes
@pytest.mark.parametrize("name", ["accuracy", "f1_macro", "mcc", "quadratic_kappa"])
@pytest.mark.parametrize("least", [0, -200])
def test_padding_is_found_however_rare(ask, name, least):
    y = np.arange(300_000) % 3
    y[:2] = least, -100
    with pytest.raises(ValueError, match="ignore_index=-100"):
        ask(y, np.maximum(y, 0), name)


@pytest.mark.parametrize("name", ["accuracy", "f1", "f1_per_class", ["error_rate", "mcc"]])
@pytest.mark.parametrize("dtype", ["i8", "i4", "f4"])
def test_the_pass_that_counts_finds_one_padded_row(name, dtype):
    y = (np.arange(600_000) % 2).astype(dtype)
    predicted = y.astype("i8")
    tpfp.measure(y, predicted, name)
    y[-2] = predicted[-2] = -100
    with pytest.raises(ValueError, match="ignore_index=-100"):
        tpfp.measure(y, predicted, name)


def test_a_map_of_bytes_is_not_told_to_average_its_values():
    with pytest.raises(ValueError, match="pass threshold"):
        tpfp.measure(MASK, (SCORES * 255).astype(np.uint8), "dice", task="binary")


def test_padding_is_found_among_several_labels_and_by_query():
    with pytest.raises(ValueError, match="ignore_index=-100"):
        tpfp.measure([[-100, 1], [0, 1]], np.eye(2), "f1_macro", task="multilabel")
    with pytest.raises(ValueError, match="ignore_index=-100"):
        tpfp.measure([0, 1, -100], [0.1, 0.9, 0.5], "roc_auc", query=[0, 0, 0])
    assert tpfp.measure([0, -100], [0, -100], "f1_macro", labels=[-100, 0]) == 1


@routes
def test_a_void_label_does_not_take_an_absent_class_s_column(ask):
    with pytest.raises(ValueError, match="ignore_index=255"):
        ask([0, 1, 255], np.eye(3), "iou_macro")
    assert ask([0, 1, 255], np.eye(3), "iou_macro", labels=[0, 1, 255]) == 1
    assert ask([1, 2, 3], np.eye(3), "iou_macro") == 1


@routes
@pytest.mark.parametrize("name", ["dice", "dice_macro", "accuracy"])
@pytest.mark.parametrize("dtype", ["u1", "i8"])
@pytest.mark.parametrize("repeats", [1, 50_000])
def test_masks_coded_differently_are_refused(ask, name, dtype, repeats):
    ones = np.tile(MASK, (repeats, 1, 1)).astype(dtype)
    for both in [(255 * ones, ones > 0), (ones, 255 * ones)]:
        with pytest.raises(ValueError, match="coded 0 and"):
            ask(*both, name, task="binary", pos_label=both[0].max())
    assert ask(255 * ones, 255 * ones, name, task="binary", pos_label=255) == 1


@pytest.mark.parametrize("query", [None, [0, 1]])
@pytest.mark.parametrize("name", ["dice", "roc_auc"])
def test_a_void_label_is_not_foreground_or_background(query, name):
    y = MASK.copy()
    y[:, 0, 0] = 255
    for options in ({}, {"pos_label": 1}):
        with pytest.raises(ValueError, match="ignore_index"):
            tpfp.measure(y, SCORES, name, task="binary", query=query, **options)
    assert tpfp.measure(y, SCORES, name, task="binary", query=query, ignore_index=255) == 1


def test_by_image_two_labels_are_enough_and_grades_still_rank():
    assert tpfp.measure(255 * MASK, SCORES, "dice", task="binary", query=[0, 1]) == 1
    graded = MASK * np.array([1, 2])
    assert tpfp.measure(graded, SCORES, "roc_auc", task="binary", query=[0, 1]) == 1
    with pytest.raises(ValueError, match="task='multiclass'"):
        tpfp.measure(graded, SCORES, "dice", task="binary", query=[0, 1])


@routes
def test_label_maps_may_be_floats(ask):
    true, predicted = np.float32([[[0, 1], [2, 2]]]), np.float32([[[0, 1], [1, 2]]])
    assert ask(true, predicted, "dice_macro", task="multiclass") == pytest.approx(7 / 9)
    with pytest.raises(ValueError, match="a score per class"):
        ask(true, predicted / 4, "dice_macro", task="multiclass")


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_one_hot_channels_warn_with_advice_that_works(axis, task, dtype):
    labels = np.random.default_rng(0).integers(0, 3, (2, 2, 4, 5))
    true, predicted = (np.moveaxis(np.eye(3, dtype=dtype)[maps], -1, axis) for maps in labels)
    with pytest.warns(UserWarning, match=f"one-hot.*class_axis={axis}"):
        tpfp.measure(true, predicted, "dice_macro", task=task)
    advised = tpfp.measure(true, predicted, "dice_macro", task="multilabel", class_axis=axis)
    assert advised == tpfp.measure(*labels, "dice_macro", task="multiclass")


@routes
def test_float16_probabilities_are_not_clipped_at_their_epsilon(ask):
    probabilities = np.full((2, 8192), 1 / 8192, np.float16)
    assert ask([5, 70], probabilities, "perplexity") == pytest.approx(8192)
    assert ask([1], probabilities[:1, 0], "log_loss") == pytest.approx(math.log(8192))
