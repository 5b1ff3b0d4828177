#!/usr/bin/env python3
"""Seeds a fuzz target from the project's fixtures, and runs it for ten minutes.

Usage: fuzz/run.py TARGET [LIBFUZZER_FLAG]...
It needs `cargo install cargo-fuzz`. The corpus and the findings are in fuzz/target/TARGET/.
"""

import hashlib
import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIVIDER = b"\n=part=\n"
MAX_MEMORY = 3 << 30

Seeds = Iterator[bytes]


def files(*patterns: str) -> Seeds:
    return (path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def mlir_text() -> Seeds:
    for text in files("*/tests/*/*.mlir", "configs/*/*.mlir"):
        yield from text.split(b"// -----")
    for cases in files("runtime/tests/reference/*.jsonl"):
        yield from (json.loads(line)["program"].encode() for line in cases.splitlines()[1::8])


def graph_def() -> Seeds:
    yield from files("formats/tests/tensorflow/*.pb*")
    for model in ("module", "partitioned", "xla"):
        parts = ("saved_model.pb*", "variables/*.index", "variables/*.data-*")
        yield DIVIDER.join(files(*(f"formats/tests/tensorflow/{model}/{part}" for part in parts)))


def varint(data: Iterator[int]) -> int:
    byte = next(data)
    return byte if byte < 128 else byte - 128 + 128 * varint(data)


def keys(block: bytes) -> Seeds:
    data, key = iter(block), b""
    while True:
        shared, own, value = varint(data), varint(data), varint(data)
        if value == 0:
            return
        key = key[:shared] + bytes(next(data) for _ in range(own + value))[:own]
        yield key


def checkpoint() -> Seeds:
    for path in ROOT.glob("formats/tests/tensorflow/*/variables/variables.index"):
        index = path.read_bytes()
        block = index[: varint(iter(index[-48:])) - 4]
        shards = [shard.read_bytes() for shard in sorted(path.parent.glob("*.data-*"))]
        for key in keys(block):
            for part, table in (b"", index), (b"", block), (b"140 2 69,3:1,1", block):
                yield DIVIDER.join([key, part, table, *shards])


def plan() -> Seeds:
    for whole in files("tests/cli/files/format-1/*.plan"):
        yield whole[:-4]
        (count,) = struct.unpack_from("<Q", whole, 24)
        sections, end = [], 32 + 8 * count
        for length in struct.unpack_from(f"<{count}Q", whole, 32):
            start = end + -end % 64
            end = start + length
            sections.append(whole[start:end])
        yield DIVIDER.join([b"{}", *sections[1:]])
    values = ", ".join(map(str, range(40))).encode()
    for constant in b"#devplace.weights<4>", b"dense<[%b]>" % values:
        program = b'%%0 = "a.b"() {value = %b : tensor<40xi32>} : () -> i32' % constant
        yield DIVIDER.join([b"{}", program, b"words.txt\0", b"one\ntwo\n", bytes(range(160))])


def tensors() -> Seeds:
    yield from files("tests/cli/files/*.npz", "tests/cli/files/*.safetensors", "configs/*/*.json")
    yield b"[[1, -2.5e3], [true, 18446744073709551615]]"
    for order in False, True:
        header = str({"descr": ">i2", "fortran_order": order, "shape": (2, 3)}).encode()
        yield b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(range(12))


SEEDS: dict[str, Callable[[], Seeds]] = {
    "checkpoint": checkpoint,
    "graph_def": graph_def,
    "mlir_bytecode": lambda: files("formats/tests/*/*.mlirbc", "formats/tests/*/*.exported"),
    "mlir_text": mlir_text,
    "plan": plan,
    "tensors": tensors,
    "tflite": lambda: files("formats/tests/tflite/*.tflite"),
}


def main(target: str = "", *flags: str) -> int:
    if target not in SEEDS:
        sys.exit(f"{__doc__}The targets are {', '.join(SEEDS)}.")
    os.chdir(ROOT / "fuzz")
    corpus = Path("target", target, "corpus")
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in SEEDS[target]():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    # The readers are safe Rust, so a sanitiser would find nothing. Overflows are checked.
    build = ["cargo", "fuzz", "build", "--sanitizer=none", "--codegen-units=16", target]
    subprocess.run(build, check=True)
    # With no sanitiser, libFuzzer cannot see an allocation that is never touched.
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    [program] = Path("target").glob(f"*/release/{target}")
    limits = ["-max_total_time=600", "-timeout=10", "-rss_limit_mb=2048"]
    run = [str(program), str(corpus), f"-artifact_prefix={corpus.parent}/", *limits, *flags]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(run, env={**os.environ, "TMPDIR": folder}).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
