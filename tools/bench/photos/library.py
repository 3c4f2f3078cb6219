"""Calls the image library, for the scripts in this folder. Models and recipes are never freed."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

FORMATS = ["rgb", "bgr", "rgba", "bgra", "grey"]


def echo_model(shape: list[int | str]) -> bytes:
    """A model that takes an image of this shape, and gives it back."""
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Identity", "x", "y")], "", values[:1], values[1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


class ImageLibrary:
    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path.absolute()))
        self.c.minfer_recipe_new.restype = c_void_p
        self.c.minfer_image_last_error.restype = ctypes.c_char_p
        self.c.minfer_recipe_summary.restype = ctypes.c_char_p
        self.c.minfer_frame_data.restype = ctypes.POINTER(ctypes.c_float)
        self.c.minfer_frame_dims.restype = ctypes.POINTER(ctypes.c_int64)

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.c.minfer_image_last_error().decode())

    def recipe(self, model: bytes, folder: Path | None, settings: dict[str, str]) -> c_void_p:
        """The model counts as lying in the folder, beside any configuration files there."""
        opened, recipe = c_void_p(), c_void_p(self.c.minfer_recipe_new())
        self.check(self.c.minfer_open_memory(model, c_size_t(len(model)), None, byref(opened)))
        for key, value in {"task": "raw", **settings}.items():
            self.check(self.c.minfer_recipe_set(recipe, key.encode(), value.encode()))
        path = bytes(folder / "model.onnx") if folder else None
        self.check(self.c.minfer_recipe_complete(recipe, opened, path))
        return recipe

    def summary(self, recipe: c_void_p) -> str:
        return str(self.c.minfer_recipe_summary(recipe).decode())

    def prepare(self, recipe: c_void_p, pixels: Any, form: str) -> c_void_p:
        """NV12 is one array, with the chroma's rows after the luma's."""
        frame, start, stride = c_void_p(), c_void_p(pixels.ctypes.data), c_size_t(pixels.strides[0])
        rows = len(pixels) * 2 // 3 if form == "nv12" else len(pixels)
        size = c_size_t(pixels.shape[1]), c_size_t(rows)
        if form == "nv12":
            planes = start, stride, c_void_p(pixels[rows:].ctypes.data), stride
            self.check(self.c.minfer_frame_from_nv12(recipe, *planes, *size, byref(frame)))
        else:
            buffer = FORMATS.index(form), start, *size, stride
            self.check(self.c.minfer_frame_from_buffer(recipe, *buffer, byref(frame)))
        return frame

    def prepare_and_free(self, recipe: c_void_p, pixels: Any, form: str) -> None:
        self.c.minfer_frame_free(self.prepare(recipe, pixels, form))

    def tensor(self, recipe: c_void_p, pixels: Any, form: str = "rgb") -> Any:
        frame = self.prepare(recipe, pixels, form)
        shape = self.c.minfer_frame_dims(frame)[: self.c.minfer_frame_rank(frame)]
        values = np.ctypeslib.as_array(self.c.minfer_frame_data(frame), shape).copy()
        self.c.minfer_frame_free(frame)
        return values
