"""minfer.mjs in Node, from `tools/test wasm`. The kind "wasm-relaxed" takes relaxed SIMD."""

import base64
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from engine import Array, EngineError, Feeds, Setup

SERVER = Path(__file__).with_suffix(".mjs")


class Runtime:
    """A timed run includes copying the tensors in and out, and one round trip through a pipe."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        module = "minfer-relaxed.wasm" if setup.kind == "wasm-relaxed" else "minfer.wasm"
        self.node = subprocess.Popen(
            ["node", SERVER, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def call(self, method: str, argument: Any = None) -> Any:
        assert self.node.stdout
        print(json.dumps([method, argument]), file=self.node.stdin, flush=True)
        reply = json.loads(self.node.stdout.readline())
        if "error" in reply:
            raise EngineError(reply["error"])
        return reply.get("result")

    def open(self, example: Feeds) -> None:
        self.call("open", str(self.setup.model))

    def bind(self, feeds: Feeds) -> None:
        encoded = [
            (name, array.dtype.name, base64.b64encode(array.tobytes()).decode(), array.shape)
            for name, array in feeds.items()
        ]
        self.call("bind", encoded)

    def run(self) -> None:
        self.call("run")

    def outputs(self) -> list[Array]:
        return [
            np.frombuffer(base64.b64decode(data), dtype).reshape(dims)
            for dtype, data, dims in self.call("outputs")
        ]

    def describe(self) -> dict[str, str]:
        return {"version": self.call("version")}
