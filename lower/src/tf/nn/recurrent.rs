//! The fused cells of recurrent layers. Keras's layers are loops over ordinary ops instead.

use devplace_prim::{Binary, NodeId, Prim, Unary};

use crate::Value;
use crate::context::{Context, Result, Term, unsupported};
use crate::rules::{Rule, many};
use crate::tf::array::joins::parts;
use crate::tf::common::{entry, results, stacked, zeros};

pub(crate) const RULES: &[Rule] = &[
    many("tf.GRUBlockCell", gru_cell),
    many("tf.LSTMBlockCell", |cx| results(Lstm::original(cx)?.step(cx, cx.tensors()?)?)),
    many("tf.BlockLSTM", |cx| Lstm::original(cx)?.sequence(cx)),
    many("tf.BlockLSTMV2", |cx| Lstm::second_version(cx)?.sequence(cx)),
];

/// A sequence is unrolled.
const MAX_STEPS: usize = 4096;

fn sigmoid(x: Term) -> Term {
    x.unary(Unary::Logistic)
}

fn tanh(x: Term) -> Term {
    x.unary(Unary::Tanh)
}

/// A dense layer over the input and the state together, cut into `N` gates.
fn gates<const N: usize>(
    cx: &mut Context,
    [x, state, weights, bias]: [NodeId; 4],
) -> Result<[NodeId; N]> {
    let ([_, units], [_, _]) = (cx.dims(state)?, cx.dims(weights)?);
    let joined = cx.add(Prim::Concat { axis: 1 }, &[x, state])?;
    let product = cx.contract([joined, weights], [&[], &[]], [&[1], &[0]])?;
    let bias = cx.along(bias, 1, &cx.shape(product))?;
    let sums = cx.binary(Binary::Add, product, bias)?;
    let gates = parts(cx, sums, 1, &vec![units; N])?;
    Ok(std::array::from_fn(|gate| gates[gate]))
}

fn gru_cell(cx: &mut Context) -> Result<Vec<Value>> {
    let [x, state, gate_weights, weights, gate_bias, bias] = cx.tensors()?;
    let sums = gates(cx, [x, state, gate_weights, gate_bias])?;
    let [reset, update] = cx.formulas(sums, |sums| sums.map(sigmoid))?;
    let kept = cx.binary(Binary::Mul, state, reset)?;
    let [sum] = gates(cx, [x, kept, weights, bias])?;
    let [candidate, state] = cx.formulas([sum, update, state], |[sum, update, state]| {
        let candidate = tanh(sum);
        [candidate, update * (state - candidate) + candidate]
    })?;
    results([reset, update, candidate, state])
}

struct Lstm {
    forget_bias: f64,
    /// The bound on the cell's magnitude, if it is positive.
    clip: f64,
    /// Whether the forget gate's weights come before the candidate's.
    forgets_first: bool,
}

impl Lstm {
    fn original(cx: &Context) -> Result<Self> {
        let (forget_bias, clip) = (cx.or("forget_bias", 1.0)?, cx.or("cell_clip", 3.0)?);
        Ok(Self { forget_bias, clip, forgets_first: false })
    }

    fn second_version(cx: &Context) -> Result<Self> {
        Ok(Self { forget_bias: 0.0, clip: cx.or("cell_clip", 0.0)?, forgets_first: true })
    }

    /// Gives the input gate, the cell, the forget and output gates, the candidate, the squashed
    /// cell and the state.
    fn step(&self, cx: &mut Context, operands: [NodeId; 8]) -> Result<[NodeId; 7]> {
        let [x, cell, state, weights, mut peep_in, mut peep_forget, mut peep_out, bias] = operands;
        if !cx.or("use_peephole", false)? {
            [peep_in, peep_forget, peep_out] = [zeros(cx, cx.dtype(x), &[])?; 3];
        }
        let [input, mut candidate, mut forget, output] = gates(cx, [x, state, weights, bias])?;
        if self.forgets_first {
            (candidate, forget) = (forget, candidate);
        }
        let operands = [input, candidate, forget, output, cell, peep_in, peep_forget, peep_out];
        cx.formulas(operands, |[input, candidate, forget, output, cell, peeps @ ..]| {
            let (input, candidate) = (sigmoid(input + cell * peeps[0]), tanh(candidate));
            let forget = sigmoid(forget + self.forget_bias + cell * peeps[1]);
            let cell = input * candidate + forget * cell;
            let cell = if self.clip > 0.0 { cell.max(-self.clip).min(self.clip) } else { cell };
            let (output, squashed) = (sigmoid(output + cell * peeps[2]), tanh(cell));
            [input, cell, forget, output, candidate, squashed, output * squashed]
        })
    }

    /// Time is the first axis. The steps from `length` on give zeros.
    fn sequence(&self, cx: &mut Context) -> Result<Vec<Value>> {
        let [length, mut operands @ ..] = cx.tensors::<9>()?;
        let (inputs, [time, _, _]) = (operands[0], cx.dims(operands[0])?);
        let time @ 1..=MAX_STEPS = cx.fix_size(&time)? else {
            return unsupported(format!("unless it has from 1 to {MAX_STEPS} steps"));
        };
        let mut steps = Vec::new();
        for now in 0..time {
            operands[0] = entry(cx, inputs, 0, now)?;
            let step = self.step(cx, operands)?;
            [operands[1], operands[2]] = [step[1], step[6]];
            steps.push(step);
        }
        let over_time = |result: usize| {
            let all = stacked(cx, &steps.iter().map(|step| step[result]).collect::<Vec<_>>(), 0)?;
            let times = cx.iota(cx.dtype(length), 0, &cx.shape(all))?;
            cx.formula([all, times, length], |[x, time, length]| time.lt(length).select(x, 0.0))
        };
        (0..7).map(over_time).map(|result| result.map(Value::Tensor)).collect()
    }
}
