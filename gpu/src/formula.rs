//! Writes a kernel's formula as WGSL statements, one for each step, and stores its result.

use devplace_fusion::{Formula, Kernel, Step, StepKind};
use devplace_prim::{Binary, ByZero, ScalarOp};
use devplace_tensor::DType;

use crate::Result;
use crate::faults::Site;
use crate::scalar::{apply, carrier, convert, is_wide, narrowed, needs_math};
use crate::shader::{Shader, Source};

pub(crate) const MATH: &str = include_str!("wgsl/math.wgsl");
const EMIT: &str = include_str!("wgsl/emit.wgsl");

impl Shader<'_> {
    /// Defines `name(address, value)`, which writes to the output.
    pub fn writer(&mut self, name: &str, dtype: DType) {
        let both = |low, high| {
            vec![
                format!("output[2u * address] = {low};"),
                format!("output[2u * address + 1u] = {high};"),
            ]
        };
        let body = match is_wide(dtype) {
            true if self.is_opaque(dtype) => both("value.x", "value.y"),
            true => both("u32(value)", "u32(value >> 32u)"),
            false => vec!["output[address] = bitcast<u32>(value);".into()],
        };
        self.function(&format!("{name}(address: u32, value: {})", self.type_of(dtype)), &body);
    }

    /// Defines `put(address, value)`, which writes a result of the kernel's formula.
    pub fn result_writer(&mut self, kernel: &Kernel) {
        self.writes_halves = self.context.halves.contains(&kernel.output);
        match self.writes_halves {
            true => self.function(
                "put(address: u32, value: f32)",
                &["output[address] = f16(value);".into()],
            ),
            false => self.writer("put", kernel.formula.dtype()),
        }
    }

    /// Defines a function of `element`, and perhaps of `core`, that stores the kernel's formula.
    pub fn finish(&mut self, signature: &str, kernel: &Kernel) -> Result<()> {
        let (mut body, result) = self.steps(&kernel.formula)?;
        body.push(format!("put({}, {result});", self.element_address(&kernel.store)));
        self.result_writer(kernel);
        self.function(signature, &body);
        Ok(())
    }

    /// Defines `Value` and `emit`, for a core that folds terms of `dtype`.
    pub fn emit(&mut self, dtype: DType, kernel: &Kernel) -> Result<()> {
        self.ensure_computes(dtype)?;
        self.include(EMIT);
        self.define(format!("alias Value = {};", carrier(dtype)));
        self.finish("finish(element: u32, core: Value)", kernel)?;
        if self.writes_halves {
            let partials = self.input(Source::Partials, dtype);
            let store = format!("input{partials}[address] = bitcast<u32>(value);");
            self.function("put_partial(address: u32, value: Value)", &[store]);
        } else {
            self.writer("put_partial", dtype);
        }
        Ok(())
    }

    /// The statements that compute a formula for `element`, and the name of its result.
    pub fn steps(&mut self, formula: &Formula) -> Result<(Vec<String>, String)> {
        let mut body = Vec::new();
        for position in 0..formula.0.len() {
            body.extend(self.step(formula, position)?);
        }
        Ok((body, format!("v{}", formula.result())))
    }

    /// The statements that define `v{position}`.
    pub fn step(&mut self, formula: &Formula, position: usize) -> Result<Vec<String>> {
        let step = &formula.0[position];
        let check = self.division_check(step, formula);
        Ok(check
            .into_iter()
            .chain([format!("let v{position} = {};", self.value(step, formula)?)])
            .collect())
    }

    fn value(&mut self, step: &Step, formula: &Formula) -> Result<String> {
        let dtype = step.dtype;
        Ok(match &step.kind {
            StepKind::Core => narrowed(dtype, "core"),
            StepKind::Total { .. } => unreachable!("a kernel of rows writes its own totals"),
            StepKind::Literal(value) => self.literal(dtype, value),
            StepKind::Load(buffer, layout) => {
                let address = self.element_address(layout);
                self.load(*buffer, &address)
            }
            StepKind::Address(layout) => {
                let reaches = layout.axes.iter().map(|x| ((&x.size - 1) * &x.stride).at_least(0));
                self.counts_to(reaches.fold(layout.offset.clone(), |sum, reach| sum + reach));
                let address = self.element_address(layout);
                match is_wide(dtype) {
                    true => self.decoded(dtype, &format!("vec2({address}, 0u)")),
                    false => narrowed(dtype, &convert(DType::U32, dtype, &address)),
                }
            }
            StepKind::Apply { op, operands, .. } => {
                let from = formula.0[operands[operands.len() - 1]].dtype;
                if *op != ScalarOp::Select {
                    self.ensure_computes(from).and(self.ensure_computes(dtype))?;
                }
                if needs_math(*op, from) {
                    self.include(MATH);
                }
                let names: Vec<String> = operands.iter().map(|at| format!("v{at}")).collect();
                let value = apply(*op, from, &names);
                // Rounding a half would change the bits of a NaN.
                let is_exact = matches!(op, ScalarOp::Bitcast(DType::F16 | DType::BF16));
                if is_exact { value } else { narrowed(dtype, &value) }
            }
        })
    }

    fn division_check(&mut self, step: &Step, formula: &Formula) -> Option<String> {
        use Binary::{Div, Rem};
        let StepKind::Apply { op, ref operands, node } = step.kind else { return None };
        let strict = matches!(op, ScalarOp::Binary(Div(ByZero::Fault) | Rem(ByZero::Fault)));
        let divisor = *operands.last()?;
        let is_safe = matches!(&formula.0[divisor].kind, StepKind::Literal(x) if x.to_f64() != 0.0);
        (strict && step.dtype.is_integer() && !is_safe).then(|| {
            let raise = self.raise(Site::Division { node }, "0u", "vec2(0u)");
            format!("if v{divisor} == {}() {{ {raise} }}", carrier(step.dtype))
        })
    }
}
