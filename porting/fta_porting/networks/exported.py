"""ONNX and LiteRT models."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fta_porting.arrays import is_a
from fta_porting.names import natural_order
from fta_porting.networks.base import Network

Function = Callable[..., list[Any]]


def _in_batches(function: Function, size: int) -> Function:
    """For a model that was exported with one batch size. The last batch is filled with repeated rows."""

    def run(*arrays: Any) -> list[Any]:
        rows = len(arrays[0])
        batches = np.arange(-(-rows // size) * size).reshape(-1, size) % rows
        results = [function(*(array[batch] for array in arrays)) for batch in batches]
        return [
            np.concatenate(parts)[:rows] if parts[0].shape[:1] == (size,) else parts[0]
            for parts in zip(*results, strict=True)
        ]

    return run


def _network(run: Function, batch: int | None, inputs: list[str], outputs: list[str]) -> Network:
    network = Network(_in_batches(run, batch) if batch else run)
    network.framework, network.declared_inputs, network.output_names = "numpy", inputs, outputs
    return network


def _onnx(session: Any) -> Network:
    wanted = session.get_inputs()

    def run(*arrays: Any) -> list[Any]:
        names = [each.type.removeprefix("tensor(").removesuffix(")") for each in wanted]
        typed = [x.astype("float32" if name == "float" else name) for x, name in zip(arrays, names, strict=True)]
        return list(session.run(None, {each.name: x for each, x in zip(wanted, typed, strict=True)}))

    batch = next(iter(wanted[0].shape), None)
    inputs, outputs = ([each.name for each in side] for side in (wanted, session.get_outputs()))
    return _network(run, batch if isinstance(batch, int) else None, inputs, outputs)


def _quantized(x: Any, tensor: dict[str, Any]) -> Any:
    scale, zero = tensor["quantization"]
    if scale:
        limits = np.iinfo(tensor["dtype"])
        x = np.clip(np.round(x / scale + zero), limits.min, limits.max)
    return x.astype(tensor["dtype"])


def _dequantized(x: Any, tensor: dict[str, Any]) -> Any:
    scale, zero = tensor["quantization"]
    return (x.astype(np.float32) - zero) * np.float32(scale) if scale else x


def _litert(interpreter: Any) -> Network:
    """The converter shuffles a model's tensors. Only its signature says which is which."""
    inputs, outputs = (
        {each["name"]: each for each in side}
        for side in (interpreter.get_input_details(), interpreter.get_output_details())
    )
    if signatures := interpreter.get_signature_list():
        runner = interpreter.get_signature_runner("serving_default" if "serving_default" in signatures else None)
        inputs, outputs = (
            {name: side[name] for name in sorted(side, key=natural_order)}
            for side in (runner.get_input_details(), runner.get_output_details())
        )

    def run(*arrays: Any) -> list[Any]:
        given = {name: _quantized(x, tensor) for (name, tensor), x in zip(inputs.items(), arrays, strict=True)}
        for name, x in given.items():
            wanted = inputs[name]["shape_signature"].tolist()
            if len(wanted) != x.ndim or any(
                size not in (-1, found) for size, found in zip(wanted, x.shape, strict=True)
            ):
                raise ValueError(f"The input {name!r} must have shape {tuple(wanted)}, but it has {x.shape}.")
        results = runner(**given) if signatures else _invoke(interpreter, inputs, given)
        return [_dequantized(results[name], tensor) for name, tensor in outputs.items()]

    batch = int(next(iter(inputs.values()))["shape_signature"][0])
    network = _network(run, batch if batch > 0 else None, list(inputs), list(outputs))
    network.knows_input_order = len({name.rstrip("_0123456789") for name in inputs}) == 1  # As args_0 and args_1.
    return network


def _invoke(interpreter: Any, inputs: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    for name, x in given.items():
        interpreter.resize_tensor_input(inputs[name]["index"], x.shape)
    interpreter.allocate_tensors()
    for name, x in given.items():
        interpreter.set_tensor(inputs[name]["index"], x)
    interpreter.invoke()
    return {each["name"]: interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()}


def _session(model: str | bytes) -> Any:
    return importlib.import_module("onnxruntime").InferenceSession(model, providers=["CPUExecutionProvider"])


def _interpreter(**model: Any) -> Any:
    if importlib.util.find_spec("ai_edge_litert"):
        return importlib.import_module("ai_edge_litert.interpreter").Interpreter(**model)
    return importlib.import_module("tensorflow").lite.Interpreter(**model)


def _open(path: Path) -> Any:
    if path.suffix.lower() not in (".onnx", ".tflite"):
        raise ValueError(f"A model's file must end in .onnx or .tflite, but got {path}. Load any other model yourself.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    return _session(str(path)) if path.suffix.lower() == ".onnx" else _interpreter(model_path=str(path))


def open_exported(model: Any) -> Network | None:
    """None for anything but an exported model: its path, its bytes, or its runtime's object."""
    if is_a(model, "torch.onnx", "ONNXProgram"):
        model = model.model_proto
    if is_a(model, "onnx", "ModelProto"):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        model = _interpreter(model_content=model) if model[4:8] == b"TFL3" else _session(model)
    elif isinstance(model, str | os.PathLike):
        model = _open(Path(model))
    if is_a(model, "onnxruntime", "InferenceSession"):
        return _onnx(model)
    return _litert(model) if hasattr(model, "allocate_tensors") else None
