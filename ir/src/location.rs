//! Where an op came from in the user's own program.

use std::sync::Arc;

/// Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Location {
    #[default]
    Unknown,
    File {
        path: Arc<str>,
        line: u32,
        column: u32,
    },
    Name {
        name: Arc<str>,
        child: Arc<Location>,
    },
    CallSite {
        callee: Arc<Location>,
        caller: Arc<Location>,
    },
    Fused(Arc<[Location]>),
}

impl Location {
    /// The node name that the exporter recorded, without TensorFlow's `@function` suffix.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Unknown | Self::File { .. } => None,
            // TensorFlow fuses "MatMul:", the op's type, with the node's name.
            Self::Name { name, .. } if name.ends_with(':') => None,
            Self::Name { name, .. } => name.split('@').next().filter(|name| !name.is_empty()),
            Self::CallSite { callee, .. } => callee.name(),
            Self::Fused(parts) => parts.iter().find_map(Self::name),
        }
    }
}
