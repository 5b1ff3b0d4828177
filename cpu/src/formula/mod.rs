//! The interpreter of formulas. Each instruction is a vector loop over a tile that stays in cache.

mod compile;
mod convert;
mod loops;
mod math;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{Fault, FaultKind, NodeId};
use devplace_tensor::DType;

use crate::call::Call;
use crate::storage::{Scratch, Storage};
use crate::strided::{Strided, pieces, scaled, with_size};
pub use convert::widened;
use loops::Loop;

/// Elements that one instruction handles at a time.
pub const TILE: usize = 512;
/// Bytes for one register. It is no power of two, so that registers spread over the cache's sets.
const REGISTER: usize = 9 * TILE;

pub struct Interpreter {
    instructions: Vec<Instruction>,
    /// A whole tile of each.
    literals: Vec<Storage>,
    registers: usize,
    result: Value,
}

/// Where a tile of elements is found.
#[derive(Clone, Copy, PartialEq)]
struct Value {
    source: Source,
    dtype: DType,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Core,
    /// Contiguous from this element on, so it is read in place.
    Buffer(BufferId, usize),
    Literal(usize),
    Register(usize),
}

struct Instruction {
    action: Action,
    operands: Vec<Value>,
    register: usize,
    dtype: DType,
}

enum Action {
    Gather(BufferId, Strided),
    /// Gives `i64`.
    Addresses(Strided),
    Apply(Loop),
    /// Applies a loop whose second operand must not be zero.
    Divide(Loop, NodeId),
}

impl Interpreter {
    pub fn result_size(&self) -> usize {
        self.result.dtype.size()
    }

    /// Whether it gives the core's lanes as they are.
    pub fn is_identity(&self) -> bool {
        self.result.source == Source::Core
    }

    /// What it reads, if it does nothing but gather that.
    pub fn plain_gather(&self) -> Option<(BufferId, &Strided)> {
        match &self.instructions[..] {
            [Instruction { action: Action::Gather(id, layout), .. }] => Some((*id, layout)),
            _ => None,
        }
    }

    /// A rough guess at its time.
    pub fn nanos(&self, elements: usize) -> usize {
        elements * (1 + self.instructions.len()) / 8
    }

    pub fn start<'a>(&'a self, call: &'a Call) -> Evaluation<'a> {
        Evaluation { formula: self, call, registers: Scratch::new(self.registers * REGISTER) }
    }
}

/// An interpreter at work on one thread.
pub struct Evaluation<'a> {
    formula: &'a Interpreter,
    call: &'a Call<'a>,
    registers: Scratch,
}

impl Evaluation<'_> {
    /// The results for one tile at most, of a formula without a core.
    pub fn tile(&mut self, range: Range<usize>) -> &[u8] {
        let tile = Tile { formula: self.formula, call: self.call, range, core: &[] };
        tile.execute_all(&self.formula.instructions, &mut self.registers);
        tile.read(self.formula.result, &Registers::all(&self.registers))
    }

    /// Writes the results for `range` to the start of `output`. `core` has the lanes for `range`.
    pub fn write(&mut self, range: Range<usize>, core: &[u8], output: &mut [u8]) {
        let (formula, core_size) = (self.formula, core.len() / range.len());
        for part in pieces(0..range.len(), TILE) {
            let core = &core[scaled(&part, core_size)];
            let output = &mut output[scaled(&part, formula.result_size())];
            let range = range.start + part.start..range.start + part.end;
            let tile = Tile { formula, call: self.call, range, core };
            match formula.instructions.split_last() {
                Some((last, others)) => {
                    tile.execute_all(others, &mut self.registers);
                    tile.execute(last, &Registers::all(&self.registers), output);
                }
                None => output.copy_from_slice(tile.read(formula.result, &Registers::all(&[]))),
            }
        }
    }
}

/// The registers that an instruction may read: those before and after the one that it writes.
struct Registers<'a>(&'a [u8], &'a [u8]);

impl<'a> Registers<'a> {
    fn all(bytes: &'a [u8]) -> Self {
        Self(bytes, &[])
    }

    fn get(&self, register: usize) -> &'a [u8] {
        match (register * REGISTER).checked_sub(self.0.len() + REGISTER) {
            Some(start) => &self.1[start..],
            None => &self.0[register * REGISTER..],
        }
    }
}

struct Tile<'a> {
    formula: &'a Interpreter,
    call: &'a Call<'a>,
    range: Range<usize>,
    core: &'a [u8],
}

impl<'a> Tile<'a> {
    #[inline(always)]
    fn read(&self, Value { source, dtype }: Value, registers: &Registers<'a>) -> &'a [u8] {
        let bytes = match source {
            Source::Core => self.core,
            Source::Buffer(id, start) => {
                &self.call.read(id)[(start + self.range.start) * dtype.size()..]
            }
            Source::Literal(index) => &self.formula.literals[index],
            Source::Register(register) => registers.get(register),
        };
        &bytes[..self.range.len() * dtype.size()]
    }

    fn execute_all(&self, instructions: &[Instruction], registers: &mut [u8]) {
        for instruction in instructions {
            let (before, rest) = registers.split_at_mut(instruction.register * REGISTER);
            let (own, after) = rest.split_at_mut(REGISTER);
            let output = &mut own[..self.range.len() * instruction.dtype.size()];
            self.execute(instruction, &Registers(before, after), output);
        }
    }

    #[inline(always)]
    fn execute(&self, instruction: &Instruction, registers: &Registers, output: &mut [u8]) {
        let (range, size) = (self.range.clone(), instruction.dtype.size());
        let mut operands: [&[u8]; 3] = [&[]; 3];
        for (bytes, &value) in operands.iter_mut().zip(&instruction.operands) {
            *bytes = self.read(value, registers);
        }
        match &instruction.action {
            Action::Gather(id, layout) => {
                layout.gather(self.call.isa, range, size, self.call.read(*id), output)
            }
            Action::Addresses(layout) => {
                let output: &mut [i64] = cast_slice_mut(output);
                layout.runs(range, |run, first, stride| {
                    for (step, address) in output[run].iter_mut().enumerate() {
                        *address = first as i64 + step as i64 * stride as i64;
                    }
                });
            }
            Action::Apply(apply) => apply(self.call.isa, output, &operands),
            &Action::Divide(divide, node) => {
                if with_size!(size, |T| cast_slice::<_, T>(operands[1]).contains(&0)) {
                    self.call.faults.raise(Fault { node, kind: FaultKind::DivisionByZero }, 0);
                }
                divide(self.call.isa, output, &operands);
            }
        }
    }
}
