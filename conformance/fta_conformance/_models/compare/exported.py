"""ONNX and LiteRT models as functions of NumPy arrays."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Function = Callable[..., list[Any]]


def _in_batches(function: Function, size: int) -> Function:
    """For a model that was exported with one batch size. The last batch is filled with repeated rows."""

    def run(*arrays: Any) -> list[Any]:
        rows = len(arrays[0])
        batches = np.arange(-(-rows // size) * size).reshape(-1, size) % rows
        results = [function(*(array[batch] for array in arrays)) for batch in batches]
        return [np.concatenate(parts)[:rows] for parts in zip(*results, strict=True)]

    return run


def _check_count(arrays: Sequence[Any], wanted: Sequence[Any]) -> None:
    if len(arrays) != len(wanted):
        raise ValueError(f"The exported model takes {len(wanted)} inputs, but got {len(arrays)}. Pass a tuple of them.")


def _onnx(session: Any) -> Function:
    wanted = session.get_inputs()

    def run(*arrays: Any) -> list[Any]:
        _check_count(arrays, wanted)
        names = [each.type.removeprefix("tensor(").removesuffix(")") for each in wanted]
        typed = [x.astype("float32" if name == "float" else name) for x, name in zip(arrays, names, strict=True)]
        return list(session.run(None, {each.name: x for each, x in zip(wanted, typed, strict=True)}))

    batch = next(iter(wanted[0].shape), None)
    return _in_batches(run, batch) if isinstance(batch, int) else run


def _litert(interpreter: Any) -> Function:
    wanted = interpreter.get_input_details()
    if any(each["quantization"][0] for each in (*wanted, *interpreter.get_output_details())):
        raise ValueError("The LiteRT model has quantized inputs or outputs. Export it with floating-point ones.")

    def run(*arrays: Any) -> list[Any]:
        _check_count(arrays, wanted)
        for each, x in zip(wanted, arrays, strict=True):
            interpreter.resize_tensor_input(each["index"], x.shape, strict=True)
        interpreter.allocate_tensors()
        for each, x in zip(wanted, arrays, strict=True):
            interpreter.set_tensor(each["index"], x.astype(each["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    batch = int(wanted[0]["shape_signature"][0])
    return _in_batches(run, batch) if batch > 0 else run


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


def is_a(value: Any, module: str, name: str) -> bool:
    """`isinstance`, which loads no framework."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_function(model: Any) -> Function | None:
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
