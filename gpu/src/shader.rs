//! Writes a shader: its parameters, its bindings and its functions.
//!
//! Sizes, strides and literals become fields of the uniform `p`, so layers that differ only in
//! those share a text, and with it a pipeline. No text of a user's reaches a shader.

use std::collections::{BTreeSet, HashMap, HashSet};

use devplace_fusion::BufferId;
use devplace_prim::Dim;
use devplace_tensor::{DType, Scalar, Tensor};

use crate::addresses::Lines;
use crate::device::device_error;
use crate::faults::Site;
use crate::launch::Launch;
use crate::loads::Stored;
use crate::scalar::{carrier, is_wide};
use crate::transfer::widen;
use crate::tuning::{Choice, Typical};
use crate::unroll::unrolled;
use crate::{Gpu, Result};

const COMMON: &str = include_str!("wgsl/common.wgsl");
const ENTRY: &str = include_str!("wgsl/entry.wgsl");
const FAULT: &str = include_str!("wgsl/fault.wgsl");

/// The storage buffers of a shader besides those that it reads: the output and the faults.
pub(crate) const OWN_BUFFERS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Buffer(BufferId),
    /// The results of a fold's splits, or of the round before.
    Partials,
}

/// What a dispatch must give a shader. The bindings are the parameters, the output, the inputs,
/// and the faults if it has any.
#[derive(Default)]
pub(crate) struct Interface {
    /// Follow the fields of [`Launch`]. Each is taken modulo 2^32.
    pub parameters: Vec<Dim>,
    pub inputs: Vec<Source>,
    pub faults: bool,
    /// Counts that no buffer's size bounds, and that must not overflow.
    pub counts: Vec<Dim>,
}

/// What the shaders of a program share.
pub(crate) struct Context {
    pub gpu: Gpu,
    pub dtypes: Vec<DType>,
    /// The buffers that the device holds as `f16`.
    pub halves: HashSet<BufferId>,
    pub choice: Choice,
    pub typical: Typical,
    pub sites: Vec<Site>,
}

pub(crate) struct Shader<'a> {
    pub context: &'a mut Context,
    pub interface: Interface,
    /// By input.
    pub stored: Vec<Stored>,
    pub writes_halves: bool,
    pub lines: Option<Lines>,
    pub definitions: Vec<String>,
    /// The template that has the entry point.
    pub entry: &'static str,
    /// Of WGSL.
    pub extensions: BTreeSet<&'static str>,
    fields: Vec<String>,
    constants: HashMap<&'static str, usize>,
    templates: Vec<&'static str>,
}

impl<'a> Shader<'a> {
    pub fn new(context: &'a mut Context, template: &'static str) -> Self {
        Self {
            context,
            interface: Interface::default(),
            stored: vec![],
            writes_halves: false,
            lines: None,
            fields: Launch::FIELDS.map(String::from).into(),
            constants: HashMap::new(),
            templates: vec![COMMON, template],
            definitions: vec![],
            entry: ENTRY,
            extensions: BTreeSet::new(),
        }
    }

    pub fn compile(mut self) -> Result<(wgpu::ComputePipeline, Interface)> {
        self.close_lines();
        if self.writes_halves || self.stored.contains(&Stored::Halves) {
            self.extensions.insert("f16");
        }
        self.include(self.entry);
        let written = if self.writes_halves { "f16" } else { "u32" };
        self.bind(1, "read_write", &format!("output: array<{written}>"));
        for (position, stored) in std::mem::take(&mut self.stored).into_iter().enumerate() {
            let (held, access) = stored.access(position);
            let mode = if stored == Stored::WrittenWords { "read_write" } else { "read" };
            self.bind(position + 2, mode, &format!("input{position}: array<{held}>"));
            self.define(access);
        }
        if self.interface.faults {
            self.bind(self.interface.inputs.len() + 2, "read_write", "faults: array<Fault>");
        }
        let fields: String = self.fields.iter().map(|name| format!("    {name}: u32,\n")).collect();
        self.define(format!("struct Parameters {{\n{fields}}}"));
        self.define("@group(0) @binding(0) var<uniform> p: Parameters;");
        let templates = unrolled(&self.templates.join("\n"), &|name| self.constants[name]);
        let enabled: String = self.extensions.iter().map(|x| format!("enable {x};\n")).collect();
        let text = enabled + &templates + "\n" + &self.definitions.join("\n");
        Ok((self.context.gpu.pipeline(&text)?, self.interface))
    }

    pub fn include(&mut self, template: &'static str) {
        if !self.templates.contains(&template) {
            self.templates.push(template);
        }
    }

    pub fn define(&mut self, definition: impl Into<String>) {
        self.definitions.push(definition.into());
    }

    pub fn constant(&mut self, name: &'static str, value: usize) {
        self.constants.insert(name, value);
        self.define(format!("const {name} = {value}u;"));
    }

    pub fn function(&mut self, signature: &str, body: &[String]) {
        self.define(format!("fn {signature} {{\n    {}\n}}", body.join("\n    ")));
    }

    pub fn returning(&mut self, signature: &str, value: &str) {
        self.function(signature, &[format!("return {value};")]);
    }

    fn bind(&mut self, binding: usize, access: &str, variable: &str) {
        self.define(format!("@group(0) @binding({binding}) var<storage, {access}> {variable};"));
    }

    /// A parameter that a template knows by name.
    pub fn named(&mut self, name: &str, value: impl Into<Dim>) {
        self.fields.push(name.into());
        self.interface.parameters.push(value.into());
    }

    /// The expression for a new parameter.
    pub fn parameter(&mut self, stem: &str, value: impl Into<Dim>) -> String {
        let name = format!("{stem}{}", self.fields.len());
        self.named(&name, value);
        format!("p.{name}")
    }

    pub fn counts_to(&mut self, count: Dim) {
        self.interface.counts.push(count);
    }

    /// Whether values of this type can only be moved, as their two words.
    pub fn is_opaque(&self, dtype: DType) -> bool {
        is_wide(dtype) && !self.context.gpu.0.adapter.has_i64()
    }

    pub fn type_of(&self, dtype: DType) -> &'static str {
        if self.is_opaque(dtype) { "vec2<u32>" } else { carrier(dtype) }
    }

    pub fn ensure_computes(&self, dtype: DType) -> Result<()> {
        match self.is_opaque(dtype) {
            true => Err(device_error(format!("it cannot compute with {dtype} elements"))),
            false => Ok(()),
        }
    }

    pub fn literal(&mut self, dtype: DType, value: &Scalar) -> String {
        let tensor = Tensor::scalar(dtype, value.clone());
        let words: Vec<_> = widen(&tensor, 0..1)
            .iter()
            .map(|&word| self.parameter("literal", word as usize))
            .collect();
        let vector = if is_wide(dtype) { "vec2" } else { "" };
        self.decoded(dtype, &format!("{vector}({})", words.join(", ")))
    }

    /// The statement that records a fault at `site`.
    pub fn raise(&mut self, site: Site, position: &str, detail: &str) -> String {
        self.include(FAULT);
        self.interface.faults = true;
        let record = self.parameter("record", self.context.sites.len());
        self.context.sites.push(site);
        format!("raise({record}, {position}, {detail});")
    }
}
