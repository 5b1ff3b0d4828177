//! The interpreter of formulas. Each instruction is a vector loop over a tile that stays in cache.

mod compile;
mod convert;
mod gelu;
mod loops;
pub mod math;
pub mod rows;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use devplace_fusion::BufferId;
use devplace_prim::{Fault, FaultKind, NodeId, Reduction};
use devplace_tensor::DType;

use crate::call::Call;
use crate::storage::{Scratch, Storage};
use crate::strided::{Strided, pieces, scaled, with_size};
pub use convert::{narrowing, widened};
use gelu::Gelu;
use loops::Loop;

/// Elements that one instruction handles at a time.
pub const TILE: usize = 512;

pub struct Interpreter {
    instructions: Vec<Instruction>,
    /// A whole tile of each.
    literals: Vec<Storage>,
    repeats: Vec<Repeat>,
    registers: usize,
    result: Value,
    /// The elements in a row, and in a tile, which holds whole rows.
    row: usize,
    tile: usize,
}

/// Where a tile of elements is found.
#[derive(Clone, Copy, PartialEq)]
struct Value {
    source: Source,
    dtype: DType,
    per_row: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Core,
    /// Contiguous from this element on, so it is read in place.
    Buffer(BufferId, usize),
    Literal(usize),
    Repeat(usize),
    Register(usize),
}

/// A load that repeats, such as a bias. It is gathered once, for a tile that starts anywhere.
struct Repeat {
    buffer: BufferId,
    layout: Strided,
    period: usize,
    /// Its place among the bytes of all the repeats.
    bytes: Range<usize>,
}

struct Instruction {
    action: Action,
    operands: Vec<Value>,
    register: usize,
    dtype: DType,
    /// Whether it gives one value for each row, not for each element.
    per_row: bool,
}

enum Action {
    Gather(BufferId, Strided),
    /// Gives `i64`.
    Addresses(Strided),
    Apply(Loop),
    /// Applies a loop whose second operand must not be zero.
    Divide(Loop, NodeId),
    Gelu(Gelu),
    /// From elements to rows, and back.
    Total(Reduction),
    Spread,
}

impl Interpreter {
    pub fn result_size(&self) -> usize {
        self.result.dtype.size()
    }

    /// A formula over rows must be given ranges that start at a multiple of this.
    pub fn tile(&self) -> usize {
        self.tile
    }

    /// It is no power of two, so that registers spread over the cache's sets.
    fn register_bytes(&self) -> usize {
        (self.tile * size_of::<u64>()).next_multiple_of(1024) + 512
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
        elements * (2 + self.instructions.len()) / 6
    }

    pub fn start<'a>(&'a self, call: &'a Call) -> Evaluation<'a> {
        let mut repeats = Scratch::new(self.repeats.last().map_or(0, |last| last.bytes.end));
        for Repeat { buffer, layout, bytes, .. } in &self.repeats {
            let (size, to) = (call.dtype(*buffer).size(), &mut repeats[bytes.clone()]);
            layout.gather(call.isa, 0..bytes.len() / size, size, call.read(*buffer), to);
        }
        let registers = Scratch::new(self.registers * self.register_bytes());
        Evaluation { formula: self, call, repeats, registers }
    }
}

/// An interpreter at work on one thread.
pub struct Evaluation<'a> {
    formula: &'a Interpreter,
    call: &'a Call<'a>,
    repeats: Scratch,
    registers: Scratch,
}

impl Evaluation<'_> {
    /// The results for one tile at most, of a formula without a core.
    pub fn tile(&mut self, range: Range<usize>) -> &[u8] {
        let tile = Tile::new(self.formula, self.call, &self.repeats, range, &[]);
        tile.execute_all(&self.formula.instructions, &mut self.registers);
        tile.read(self.formula.result, &Registers::all(&self.registers))
    }

    /// Writes the results for `range` to the start of `output`. `core` has the lanes for `range`.
    pub fn write(&mut self, range: Range<usize>, core: &[u8], output: &mut [u8]) {
        let (formula, core_size) = (self.formula, core.len() / range.len());
        for part in pieces(0..range.len(), formula.tile) {
            let core = &core[scaled(&part, core_size)];
            let output = &mut output[scaled(&part, formula.result_size())];
            let range = range.start + part.start..range.start + part.end;
            let tile = Tile::new(formula, self.call, &self.repeats, range, core);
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

    fn get(&self, register: usize, size: usize) -> &'a [u8] {
        match (register * size).checked_sub(self.0.len() + size) {
            Some(start) => &self.1[start..],
            None => &self.0[register * size..],
        }
    }
}

struct Tile<'a> {
    formula: &'a Interpreter,
    call: &'a Call<'a>,
    elements: Range<usize>,
    rows: Range<usize>,
    repeats: &'a [u8],
    core: &'a [u8],
}

impl<'a> Tile<'a> {
    fn new(
        formula: &'a Interpreter,
        call: &'a Call,
        repeats: &'a [u8],
        elements: Range<usize>,
        core: &'a [u8],
    ) -> Self {
        let rows = match formula.row {
            1 => elements.clone(),
            row => elements.start / row..elements.end / row,
        };
        Self { formula, call, elements, rows, repeats, core }
    }

    fn range(&self, per_row: bool) -> Range<usize> {
        if per_row { self.rows.clone() } else { self.elements.clone() }
    }

    #[inline(always)]
    fn read(&self, Value { source, dtype, per_row }: Value, registers: &Registers<'a>) -> &'a [u8] {
        let range = self.range(per_row);
        let bytes = match source {
            Source::Core => self.core,
            Source::Buffer(id, start) => {
                &self.call.read(id)[(start + range.start) * dtype.size()..]
            }
            Source::Literal(index) => &self.formula.literals[index],
            Source::Repeat(index) => {
                let Repeat { period, bytes, .. } = &self.formula.repeats[index];
                &self.repeats[bytes.start + range.start % period * dtype.size()..bytes.end]
            }
            Source::Register(register) => registers.get(register, self.formula.register_bytes()),
        };
        &bytes[..range.len() * dtype.size()]
    }

    fn execute_all(&self, instructions: &[Instruction], registers: &mut [u8]) {
        let size = self.formula.register_bytes();
        for instruction in instructions {
            let (before, rest) = registers.split_at_mut(instruction.register * size);
            let (own, after) = rest.split_at_mut(size);
            let output =
                &mut own[..self.range(instruction.per_row).len() * instruction.dtype.size()];
            self.execute(instruction, &Registers(before, after), output);
        }
    }

    #[inline(always)]
    fn execute(&self, instruction: &Instruction, registers: &Registers, output: &mut [u8]) {
        let (range, size) = (self.range(instruction.per_row), instruction.dtype.size());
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
            Action::Gelu(gelu) => {
                gelu.apply(self.call.isa, cast_slice(operands[0]), cast_slice_mut(output))
            }
            &Action::Total(reduction) => rows::total(
                self.call.isa,
                reduction,
                cast_slice(operands[0]),
                cast_slice_mut(output),
            ),
            Action::Spread => rows::spread(self.call.isa, size, operands[0], output),
            &Action::Divide(divide, node) => {
                if with_size!(size, |T| cast_slice::<_, T>(operands[1]).contains(&0)) {
                    self.call.faults.raise(Fault { node, kind: FaultKind::DivisionByZero }, 0);
                }
                divide(self.call.isa, output, &operands);
            }
        }
    }
}
