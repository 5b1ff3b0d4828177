//! Sliding windows: pooling, and convolution as a product whose rows are the windows.
//!
//! The number of taps is in the text, since it never depends on a call and is divided by often.

use devplace_fusion::{Axis, BufferId, Core, Kernel, Layout, Matrices};
use devplace_prim::{Dim, WindowAxis};

use super::matmul::{Product, THIN};
use super::{Method, core_dtype, fold, map};
use crate::Result;
use crate::launch::Grid;
use crate::shader::{Context, Shader};
use crate::variant::Variant;

const DEPTHWISE: &str = include_str!("../wgsl/depthwise.wgsl");

/// The most that one invocation of a depthwise convolution goes through.
const MAX_DEPTHWISE_TAPS: usize = 1024;

pub(super) fn pool(context: &mut Context, kernel: &Kernel) -> Result<Method> {
    let Some(Core::Pool { input, shape, window, .. }) = &kernel.core else {
        unreachable!("the core is a pooling")
    };
    let mut shader = fold(context, kernel)?;
    windows(&mut shader, shape, window, &1.into());
    shader.returning("locate(element: u32) -> Window", "window_of(element)");
    let value = shader.load(*input, "tap.address");
    shader.function("term(window: Window, k: u32) -> Value", &tapped("k", &value, "neutral()"));
    let trailing = window.iter().rev().take_while(|axis| axis.taps == 1);
    let run = Dim::product(trailing.map(|axis| &axis.outputs));
    Method::new(shader, Grid::Fold { length: taps(window).into(), run })
}

/// Each group is a batch of the product.
pub(super) fn convolve(context: &mut Context, kernel: &Kernel) -> Result<Method> {
    let Some(Core::Conv { input, filter, batch, space, window, groups, depth, features, .. }) =
        &kernel.core
    else {
        unreachable!("the core is a convolution")
    };
    let shape = [std::slice::from_ref(batch), space].concat();
    let window = [&[WindowAxis::unit(batch)], &window[..]].concat();
    let images = Images { input: *input, shape, window, depth: *depth, groups: *groups };
    let (columns, taps) = (features / groups, taps(&images.window));
    if (*depth, columns, groups % 4) == (1, 1, 0) && taps <= MAX_DEPTHWISE_TAPS {
        return images.depthwise(context, kernel, *filter);
    }
    let by_group = (*groups > 1).then(|| Axis { size: (*groups).into(), stride: columns.into() });
    let filters = Matrices {
        buffer: *filter,
        batch: Layout { offset: 0.into(), axes: by_group.into_iter().collect() },
        row_stride: (*features).into(),
        column_stride: 1.into(),
    };
    let product = Product {
        kernel,
        batches: (*groups).into(),
        rows: Dim::product(images.window.iter().map(|axis| &axis.outputs)),
        columns: columns.into(),
        length: Dim::from(taps) * *depth,
        batch_step: columns.into(),
        row_step: (*features).into(),
        lhs: &|shader| images.as_rows(shader),
        rhs: &filters,
        run: (*features).into(),
    };
    if columns <= THIN { product.method(context, Variant::Fold) } else { product.tiled(context) }
}

/// The input of a convolution. Its shape and its window begin with the batch.
struct Images {
    input: BufferId,
    shape: Vec<Dim>,
    window: Vec<WindowAxis>,
    depth: usize,
    groups: usize,
}

impl Images {
    fn windows(&self, shader: &mut Shader) {
        windows(shader, &self.shape, &self.window, &(Dim::from(self.depth) * self.groups));
    }

    /// Defines the left operand of a product.
    fn as_rows(&self, shader: &mut Shader) {
        self.windows(shader);
        shader.named("depth", self.depth);
        shader.define("alias Row = Window;");
        let locate = [
            "var window = window_of(row);",
            "window.address += group * p.depth;",
            "return window;",
        ];
        shader.function("locate_row(group: u32, row: u32) -> Row", &locate.map(String::from));
        let (tap, channel) = match (taps(&self.window), self.depth) {
            (1, _) => ("0u", "k"),
            (_, 1) => ("k", "0u"),
            _ => ("k / p.depth", "k % p.depth"),
        };
        let address = format!("tap.address + {channel}");
        let value = shader.load(self.input, &address);
        shader.function("lhs(window: Row, k: u32) -> Value", &tapped(tap, &value, "Value()"));
        let signature = "lhs_quad(window: Row, k: u32) -> vec4<Value>";
        if self.depth.is_multiple_of(4) {
            let quad = shader.quad(self.input, &address, &1.into(), true);
            shader.function(signature, &tapped(tap, &quad, "vec4(Value())"));
        } else {
            let each = [0, 1, 2, 3].map(|term| format!("lhs(window, k + {term}u)"));
            shader.returning(signature, &format!("vec4({})", each.join(", ")));
        }
    }

    fn depthwise(
        &self,
        context: &mut Context,
        kernel: &Kernel,
        filter: BufferId,
    ) -> Result<Method> {
        let mut shader = map(context);
        shader.include(DEPTHWISE);
        shader.along_lines(&4.into());
        shader.emit(core_dtype(kernel), kernel)?;
        shader.constant("TAPS", taps(&self.window));
        shader.named("channels", self.groups);
        self.windows(&mut shader);
        let inputs = shader.quad(self.input, "tap.address + channel", &1.into(), true);
        let signature = "inputs(window: Window, channel: u32, k: u32) -> Quad";
        shader.function(signature, &tapped("k", &inputs, "Quad()"));
        let weights = shader.quad(filter, "address", &1.into(), true);
        shader.returning("weights(address: u32) -> Quad", &weights);
        Method::new(shader, Grid::Quads)
    }
}

pub(super) fn taps(window: &[WindowAxis]) -> usize {
    window.iter().map(|axis| axis.taps).product()
}

/// A body that gives `value` at a tap of `window`, or `padding`.
fn tapped(number: &str, value: &str, padding: &str) -> [String; 3] {
    [
        format!("let tap = tap_of(window, {number});"),
        format!("if tap.inside {{ return {value}; }}"),
        format!("return {padding};"),
    ]
}

/// Defines `window_of(number)` and `tap_of(window, number)`, for row-major positions in `shape`
/// that lie `pitch` apart. A position before the start wraps, so one comparison finds all padding.
fn windows(shader: &mut Shader, shape: &[Dim], window: &[WindowAxis], pitch: &Dim) {
    let mut fields = String::new();
    let mut locate = vec!["var window = Window();".to_string(), "var rest = number;".into()];
    let mut tap = vec!["var tap = Tap(window.address, true);".to_string()];
    let (mut pitch, mut later_taps) = (pitch.clone(), 1);
    for (index, (axis, size)) in window.iter().zip(shape).enumerate().rev() {
        let outputs = shader.parameter("outputs", axis.outputs.clone());
        let mut start = format!("(rest % {outputs})");
        if *axis != WindowAxis::unit(size) {
            let reach = &axis.outputs * axis.stride + axis.taps * axis.dilation;
            shader.counts_to(reach + axis.pad_low.at_least(&axis.pad_low * -1));
            let stride = shader.parameter("stride", axis.stride);
            let padding = shader.parameter("padding", axis.pad_low.clone());
            locate.push(format!("window.start{index} = {start} * {stride} - {padding};"));
            start = format!("window.start{index}");
            fields += &format!(", start{index}: u32");

            let dilation = shader.parameter("dilation", axis.dilation);
            let size = shader.parameter("size", size.clone());
            let step = format!("step{index}");
            tap.push(format!("let {step} = number / {later_taps}u % {}u * {dilation};", axis.taps));
            tap.push(format!("tap.inside &= {start} + {step} < {size};"));
            tap.push(format!("tap.address += {};", shader.times(&step, &pitch)));
        }
        locate.push(format!("window.address += {};", shader.times(&start, &pitch)));
        locate.push(format!("rest /= {outputs};"));
        (pitch, later_taps) = (pitch * size, later_taps * axis.taps);
    }
    locate.push("return window;".into());
    tap.push("return tap;".into());
    shader.define(format!("struct Window {{ address: u32{fields} }}"));
    shader.define("struct Tap { address: u32, inside: bool }");
    shader.function("window_of(number: u32) -> Window", &locate);
    shader.function("tap_of(window: Window, number: u32) -> Tap", &tap);
}
