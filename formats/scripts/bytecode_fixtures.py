"""Writes the bytecode in tests/bytecode with JAX, from the text beside it and a small function.

Usage: python formats/scripts/bytecode_fixtures.py
"""

import io
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

FIXTURES = Path(__file__).parent.parent / "tests" / "bytecode"

# For `classic`, one release for each version of MLIR's format that StableHLO has used.
TARGETS = {
    "classic": ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.17.0"],
    "recent": ["1.17.0"],
}


def layer(x: jax.Array) -> jax.Array:
    with jax.named_scope("hidden"):
        return jnp.tanh(x)


def main() -> None:
    for name, targets in TARGETS.items():
        text = (FIXTURES / f"{name}.mlir").read_text()
        for target in targets:
            artifact = stablehlo.serialize_portable_artifact_str(text, target)
            (FIXTURES / f"{name}-{target}.mlirbc").write_bytes(artifact)

    # Locations hold the names of files, which should not have this machine's folders.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 3"), jnp.float32)
    exported = jax.export.export(jax.jit(layer))(batch)
    (FIXTURES / "layer.exported").write_bytes(exported.serialize())

    with mlir.make_ir_context():
        plain = io.BytesIO()
        ir.Module.parse("func.func private @f()").operation.write_bytecode(plain)
        (FIXTURES / "not-portable.mlirbc").write_bytes(plain.getvalue())


if __name__ == "__main__":
    main()
