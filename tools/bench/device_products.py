"""Races minfer's matrix products on an OpenCL device against CLBlast, called directly.

Both are timed by the device's clock, on operands that are there already, and in turns.
"""

import argparse
import ctypes
import json
import math
import statistics
import subprocess
import time
from collections import defaultdict
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

ALL_DEVICES, DEVICE_NAME, PROFILING, COMMAND_END = 0xFFFFFFFF, 0x102B, 2, 0x1283
COPY_HOST_POINTER, ROW_MAJOR, PLAIN, TRANSPOSED = 32, 101, 111, 112
TURN_SECONDS = 0.03


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"OpenCL or CLBlast failed with error {status}")


class CLBlast:
    """CLBlast on a queue of its own, on the device of this name."""

    def __init__(self, name: str) -> None:
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        device = self.find_device(name)
        self.context = self.make("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.make("clCreateCommandQueue", self.context, device, c_ulonglong(PROFILING))

    def make(self, function: str, *arguments: Any) -> c_void_p:
        status = c_int()
        getattr(self.cl, function).restype = c_void_p
        made = c_void_p(getattr(self.cl, function)(*arguments, byref(status)))
        check(status.value)
        return made

    def find_device(self, name: str) -> c_void_p:
        platforms, devices, count = (c_void_p * 16)(), (c_void_p * 64)(), c_uint()
        text = ctypes.create_string_buffer(256)
        check(self.cl.clGetPlatformIDs(len(platforms), platforms, byref(count)))
        for platform in map(c_void_p, platforms[: count.value]):
            kinds = c_ulonglong(ALL_DEVICES)
            if self.cl.clGetDeviceIDs(platform, kinds, len(devices), devices, byref(count)) != 0:
                continue
            for device in map(c_void_p, devices[: count.value]):
                self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(text)), text, None)
                if text.value.decode() == name:
                    return device
        raise RuntimeError(f"there is no device {name}")

    def buffer(self, count: int) -> c_void_p:
        values = np.random.default_rng(0).uniform(-1, 1, count).astype(np.float32)
        flags, size = c_ulonglong(COPY_HOST_POINTER), c_size_t(values.nbytes)
        return self.make("clCreateBuffer", self.context, flags, size, c_void_p(values.ctypes.data))

    def end_of(self, event: c_void_p) -> float:
        moment = c_ulonglong()
        check(self.cl.clGetEventProfilingInfo(event, COMMAND_END, c_size_t(8), byref(moment), None))
        self.cl.clReleaseEvent(event)
        return moment.value

    def seconds(self, shape: list[int], transposed: bool) -> float:
        """The fastest of a turn's runs, after one that compiles."""
        batch, m, k, n = shape
        form = TRANSPOSED if transposed else PLAIN
        sizes = [m * k, k * n, m * n]
        pitches = [m, k, n] if transposed else [k, n, n]
        buffers = [self.buffer(batch * size) for size in sizes]
        a, b, c = (
            [buffer, c_size_t(0), c_size_t(pitch), *([c_size_t(size)] if batch > 1 else [])]
            for buffer, pitch, size in zip(buffers, pitches, sizes, strict=True)
        )
        arguments = [ROW_MAJOR, form, form, *map(c_size_t, (m, n, k)), c_float(1), *a, *b]
        arguments += [c_float(0), *c, *([c_size_t(batch)] if batch > 1 else []), byref(self.queue)]
        multiply = self.blas.CLBlastSgemmStridedBatched if batch > 1 else self.blas.CLBlastSgemm
        times: list[float] = []
        deadline = math.inf
        while len(times) < 3 or time.perf_counter() < deadline:
            before, after = c_void_p(), c_void_p()
            check(self.cl.clEnqueueMarkerWithWaitList(self.queue, 0, None, byref(before)))
            check(multiply(*arguments, byref(after)))
            check(self.cl.clFinish(self.queue))
            times.append(1e-9 * (self.end_of(after) - self.end_of(before)))
            deadline = min(deadline, time.perf_counter() + TURN_SECONDS)
        for buffer in buffers:
            self.cl.clReleaseMemObject(buffer)
        return min(times)


def call(minfer: Path, *arguments: str) -> Any:
    line = [str(minfer), *arguments, "--json"]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="[BATCHx]MxKxN (default: the standard ones)")
    parser.add_argument("--minfer", type=Path, required=True, help="the command")
    parser.add_argument("--device", default="opencl:0")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    devices = call(args.minfer, "devices")["devices"]
    peer = CLBlast(next(each["name"] for each in devices if each["id"] == args.device))
    bench = ["bench", "--op", "matmul", "--type", "f32", "--device", args.device, *args.shapes]
    rounds: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for _ in range(args.rounds):
        for row in call(args.minfer, *bench)["results"]:
            theirs = peer.seconds(row["shape"], row["transpose"] == "ab")
            case = row["family"], "x".join(map(str, row["shape"])), row["transpose"]
            rounds[case].append((row["gflops"], theirs / (1e-3 * row["ms"])))

    print("| Family | Shape | Transposed | GFLOP/s | Over CLBlast |\n|" + " --- |" * 5)
    ratios = []
    for case, results in rounds.items():
        rate, ratio = (statistics.median(column) for column in zip(*results, strict=True))
        ratios.append(ratio)
        print(f"| {' | '.join(case)} | {rate:.1f} | {ratio:.2f}x |")
    print(f"Mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x.")


if __name__ == "__main__":
    main()
