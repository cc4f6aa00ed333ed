"""Turning a traced prediction for one image into an ONNX model for any number of images."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from onnx import helper
from torch import Tensor, nn

INPUT = "pixels"
OPSET = 20


def to_onnx(traced: nn.Module, image: Tensor, outputs: Sequence[str], metadata: Mapping[str, str]) -> onnx.ModelProto:
    """The file runs the images one after another, so that none can change another's answer."""
    single = _converted(traced, image)
    body = single.graph
    _forget_sources(body)

    def for_all(name: str, value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        kind = value.type.tensor_type
        return helper.make_tensor_value_info(name, kind.elem_type, ["N", *(axis.dim_value for axis in kind.shape.dim)])

    inputs, results = [for_all(INPUT, body.input[0])], [*map(for_all, outputs, body.output)]
    _make_loop_body(body)
    nodes = [
        helper.make_node("Shape", [INPUT], ["first_axis"], end=1),
        helper.make_node("Squeeze", ["first_axis"], ["image_count"]),
        helper.make_node("Loop", ["image_count", ""], outputs, body=body),
    ]
    graph = helper.make_graph(nodes, "doubtscope", inputs, results)
    model = helper.make_model(
        graph, opset_imports=single.opset_import, ir_version=single.ir_version, producer_name="doubtscope"
    )
    helper.set_model_props(model, dict(metadata))
    return model


def _make_loop_body(graph: onnx.GraphProto) -> None:
    """A loop's body gets its turn's number and whether to go on, and gives the latter back before its own outputs."""
    graph.node.insert(0, helper.make_node("Gather", [INPUT, "turn"], [graph.input.pop().name]))
    graph.node.append(helper.make_node("Identity", ["goes_on"], ["still_goes_on"]))
    graph.input.append(helper.make_tensor_value_info("turn", onnx.TensorProto.INT64, []))
    graph.input.append(helper.make_tensor_value_info("goes_on", onnx.TensorProto.BOOL, []))
    graph.output.insert(0, helper.make_tensor_value_info("still_goes_on", onnx.TensorProto.BOOL, []))


def _converted(traced: nn.Module, image: Tensor) -> onnx.ModelProto:
    """The exporter's warnings and log are about its own workings, and its failures arrive as errors."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(traced, (image,), opset_version=OPSET, dynamo=True, verbose=False)
    except torch.onnx.OnnxExporterError as error:
        raise _first_cause(error) from None  # The error itself is a page of advice for torch's developers.
    finally:
        logging.disable(before)
    assert program
    return program.model_proto


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def _forget_sources(graph: onnx.GraphProto) -> None:
    """The exporter notes where each node came from, with the paths of the user's files."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        _forget_sources(attribute.g)
