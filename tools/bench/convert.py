"""Converts an ONNX file for the peers that cannot read one. Conversion is never timed."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import onnx

from engine import EngineError, Feeds

TIMEOUT_SECONDS = 600


def run_converter(command: list[str], result: Path) -> Path:
    try:
        subprocess.run(command, cwd=result.parent, capture_output=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise EngineError("its converter does not finish") from error
    if not result.exists():
        raise EngineError("its converter fails")
    return result


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise EngineError(f"the package {name} is not installed")
    return Path(spec.origin).parent


def to_ncnn(model: Path, example: Feeds, folder: Path) -> Path:
    # pnnx writes several files beside its input.
    (folder / "model.onnx").symlink_to(model.resolve())
    shapes = ",".join(
        f"[{','.join(map(str, array.shape))}]{array.dtype.kind}{8 * array.itemsize}"
        for array in example.values()
    )
    command = [str(package_folder("pnnx") / "pnnx"), "model.onnx", f"inputshape={shapes}", "fp16=0"]
    return run_converter(command, folder / "model.ncnn.param")


def to_mnn(model: Path, folder: Path) -> Path:
    package_folder("MNN")
    result = folder / "model.mnn"
    outputs = onnx.load(model, load_external_data=False).graph.output
    result.with_suffix(".outputs").write_text(json.dumps([output.name for output in outputs]))
    # The converter itself: the `mnnconvert` command around it reports usage over the network.
    script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    arguments = ["-f", "ONNX", "--modelFile", str(model.resolve()), "--MNNModel", str(result)]
    return run_converter([sys.executable, "-c", script, *arguments], result)


def convert(kind: str, model: Path, example: Feeds, folder: Path) -> Path:
    """The file that an engine of this kind opens. It is made in `folder` if it has to be."""
    if kind == "ncnn":
        return to_ncnn(model, example, folder)
    if kind == "mnn":
        return to_mnn(model, folder)
    return model
