"""Convert a Keras network to a LiteRT graph, with post-training quantization to int8."""

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray


def fake_quantize(x: keras.KerasTensor, ceiling: float) -> keras.KerasTensor:
    """Mark `x` so that the converter keeps it in 256 steps from 0 to `ceiling`."""
    return keras.layers.Lambda(
        lambda values: tf.quantization.fake_quant_with_min_max_args(values, 0, ceiling), x.shape[1:]
    )(x)


def round_weights(network: keras.Model, samples: NDArray[np.float32]) -> None:
    """Round the convolutions' weights to int8 as the converter will, with bias correction.

    Inputs after a ReLU are far from zero on average, so most of the rounding's error is the same in
    every picture. That part is measured on `samples` and taken off each bias. The first convolution
    is left alone, as the converter keeps it in float.
    """
    _, *convolutions = (layer for layer in network.layers if isinstance(layer, keras.layers.Conv2D))
    probe = keras.Model(network.input, [keras.ops.mean(c.input, (0, 1, 2)) for c in convolutions])
    for layer, mean_input in zip(convolutions, probe(samples), strict=True):
        kernel, bias = layer.get_weights()
        step = np.abs(kernel).max(axis=(0, 1, 2)) / 127 + 1e-12
        rounded = np.round(kernel / step) * step
        layer.set_weights(
            [rounded, bias + mean_input.numpy() @ (kernel - rounded).sum(axis=(0, 1))]
        )


def to_litert(network: keras.Model, samples: NDArray[np.float32] | None = None) -> bytes:
    """Convert a network to a LiteRT graph, wholly int8 if there are `samples` to calibrate on.

    Without samples it is int8 where `fake_quantize` gives the ranges, and otherwise has
    dynamic-range quantization.
    """
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if samples is None:
        return converter.convert()
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return _with_7_bit_weights(converter.convert())


def _with_7_bit_weights(graph: bytes) -> bytes:
    """Give convolutions weights of 7 bits.

    On a CPU without VNNI, OpenVINO adds pairs of products in 16 bits, which 8 by 8 overflow.
    """
    model = schema.ModelT.InitFromPackedBuf(graph, 0)
    tensors = model.subgraphs[0].tensors
    for operator in model.subgraphs[0].operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode != schema.BuiltinOperator.CONV_2D:
            continue
        _, weights, bias = (tensors[index] for index in operator.inputs)
        for tensor, kind in ((weights, np.int8), (bias, np.int32)):
            buffer = model.buffers[tensor.buffer]
            buffer.data = np.round(buffer.data.view(kind) / 2).astype(kind).view(np.uint8)
            tensor.quantization.scale = tensor.quantization.scale * 2
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
