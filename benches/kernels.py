"""Times matmul and convolution on both back ends, beside NumPy and TensorFlow on the same threads.

    cargo build --release && python benches/kernels.py --threads 2

devplace is timed through its command line, from host inputs to host outputs. Rounds alternate
between it and the peer, and each figure is the median over the rounds of a round's median call.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

Array = NDArray[np.float32]
DEVPLACE = os.environ.get("DEVPLACE", "target/release/devplace")
ROUNDS, CALLS, GPU_CALLS = 7, 40, 4
random = np.random.default_rng(0)


@dataclass
class Kernel:
    name: str
    op: str
    attributes: str
    x: Array
    weights: Array
    constant_weights: bool
    peer_name: str
    peer: Callable[[], Any]


def floats(*shape: int) -> Array:
    return random.uniform(-1, 1, shape).astype(np.float32)


def matmul(m: int, n: int, k: int, constant: bool) -> Kernel:
    a, b = floats(m, k), floats(k, n)
    name = f"matmul {m}x{n}x{k}, {'constant weights' if constant else 'two inputs'}"
    return Kernel(name, "MatMul", "", a, b, constant, "NumPy", lambda: a @ b)


def convolution(tf: Any, size: int, channels: int, taps: int, features: int, step: int) -> Kernel:
    x, weights = floats(1, size, size, channels), floats(taps, taps, channels, features)
    name = f"conv {size}x{size}x{channels} to {features}, {taps}x{taps}, stride {step}"
    attributes = f'padding = "SAME", strides = [1, {step}, {step}, 1]'
    compiled = tf.function(lambda x: tf.nn.conv2d(x, weights, step, "SAME"))
    image = tf.constant(x)
    return Kernel(name, "Conv2D", attributes, x, weights, True, "TF", lambda: compiled(image))


def write_job(kernel: Kernel, folder: Path) -> None:
    x, w = (f"tensor<{'x'.join(map(str, a.shape))}xf32>" for a in (kernel.x, kernel.weights))
    dense = f'dense<"0x{kernel.weights.tobytes().hex()}"> : {w}'
    constant = f'%w = "tf.Const"() {{value = {dense}}} : () -> {w}'
    argument, constant = ("", constant) if kernel.constant_weights else (f", %w: {w}", "")
    (folder / "model.mlir").write_text(f"""
        func.func @main(%x: {x}{argument}) -> tensor<*xf32> {{
          {constant}
          %y = "tf.{kernel.op}"(%x, %w) {{{kernel.attributes}}} : ({x}, {w}) -> tensor<*xf32>
          return %y : tensor<*xf32>
        }}""")
    np.save(folder / "x.npy", kernel.x)
    np.save(folder / "w.npy", kernel.weights)
    inputs = '0 = "x.npy"' + ("" if kernel.constant_weights else ', 1 = "w.npy"')
    job = f'model = "model.mlir"\ninputs = {{ {inputs} }}\noutputs = {{ 0 = "y.npy" }}\n'
    (folder / "job.toml").write_text(job)


def run_devplace(folder: Path, device: str, threads: int, calls: int, expected: Array) -> Any:
    flags = f"--devices {device} --strict --threads {threads} --repeat {calls + 1}".split()
    command = [DEVPLACE, "run", f"{folder}/job.toml", "--report", f"{folder}/report.json", *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_allclose(np.load(folder / "y.npy"), expected, rtol=1e-4, atol=1e-3)
    return json.loads((folder / "report.json").read_text())


def warm_milliseconds(report: Any) -> float:
    return float(statistics.median(report["run"]["milliseconds"][1:]))


def peer_milliseconds(kernel: Kernel) -> float:
    times = []
    for _ in range(CALLS + 1):
        start = time.perf_counter()
        kernel.peer()
        times.append((time.perf_counter() - start) * 1e3)
    time.sleep(0.3)  # OpenBLAS's threads spin for a while after their last call.
    return statistics.median(times[1:])


def measure(kernel: Kernel, folder: Path, threads: int) -> str:
    """Prints the kernel's row, and gives the name of the adapter."""
    write_job(kernel, folder)
    expected = np.asarray(kernel.peer())
    ours, theirs = [], []
    for _ in range(ROUNDS):
        theirs.append(peer_milliseconds(kernel))
        ours.append(warm_milliseconds(run_devplace(folder, "CPU:0", threads, CALLS, expected)))
    on_gpu = run_devplace(folder, "GPU:0", threads, GPU_CALLS, expected)
    megaflop = 2e-6 * expected.size * kernel.weights.size / kernel.weights.shape[-1]
    cpu, peer = megaflop / statistics.median(ours), megaflop / statistics.median(theirs)
    gpu = megaflop / warm_milliseconds(on_gpu)
    cells = f"{cpu:.0f} | {peer:.0f} ({kernel.peer_name}) | {cpu / peer:.2f} | {gpu:.1f}"
    print(f"| {kernel.name} | {cells} |", flush=True)
    adapter = on_gpu["devices"][0]["adapter"]
    return f"{adapter['name']}{', a software adapter' if adapter['software'] else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    threads = parser.parse_args().threads
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    threadpoolctl.threadpool_limits(threads)
    products = [(512, 512, 512), (3136, 64, 576), (128, 1536, 384)]
    kernels = [matmul(*sizes, constant) for sizes in products for constant in (True, False)]
    layers = [(224, 3, 7, 64, 2), (56, 64, 3, 64, 1), (14, 256, 3, 256, 1), (28, 512, 1, 128, 1)]
    kernels += [convolution(tf, *layer) for layer in layers]
    print(f"| f32 GFLOP/s, threads: {threads} | CPU | Peer | Ratio | wgpu |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        adapters = {measure(kernel, Path(folder), threads) for kernel in kernels}
    print(f"\nwgpu ran on {', '.join(adapters)}.")


if __name__ == "__main__":
    main()
