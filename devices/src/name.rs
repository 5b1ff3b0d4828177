//! TensorFlow's device names, whole or partial, in any letter case and in the legacy spellings.

use std::fmt;
use std::str::FromStr;

/// A field that is not set matches any device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceName {
    /// In lower case.
    pub job: Option<String>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    /// In upper case.
    pub kind: Option<String>,
    pub index: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` is not a device name: `{piece}` is not understood")]
pub struct MalformedName {
    name: String,
    piece: String,
}

impl MalformedName {
    pub const HELP: &str =
        "write it as `GPU:0`, or as `/job:localhost/replica:0/task:0/device:GPU:0`";
}

impl DeviceName {
    /// Whether one device could have both names.
    pub fn matches(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        agree(&self.job, &other.job)
            && agree(&self.replica, &other.replica)
            && agree(&self.task, &other.task)
            && agree(&self.kind, &other.kind)
            && agree(&self.index, &other.index)
    }

    /// This name, with the fields that it lacks taken from `outer`.
    pub fn within(&self, outer: &Self) -> Self {
        // An index counts devices of one kind, so it is not handed to another.
        let same_kind = self.kind.is_none() || self.kind == outer.kind;
        Self {
            job: self.job.clone().or_else(|| outer.job.clone()),
            replica: self.replica.or(outer.replica),
            task: self.task.or(outer.task),
            kind: self.kind.clone().or_else(|| outer.kind.clone()),
            index: self.index.or(outer.index.filter(|_| same_kind)),
        }
    }

    /// This name and ever looser forms of it, the last of which matches every device.
    pub fn loosenings(&self) -> [Self; 6] {
        let anywhere = Self { kind: self.kind.clone(), index: self.index, ..Self::default() };
        [
            self.clone(),
            Self { index: None, ..self.clone() },
            anywhere.clone(),
            Self { index: None, ..anywhere },
            Self { kind: None, index: None, ..self.clone() },
            Self::default(),
        ]
    }

    /// The first device of `kind` in this process.
    pub(crate) fn local(kind: Option<String>) -> Self {
        Self {
            job: Some("localhost".into()),
            replica: Some(0),
            task: Some(0),
            kind,
            index: Some(0),
        }
    }

    /// `GPU:0` for a device in this process, and else the name in full.
    pub fn short(&self) -> String {
        match (&self.kind, self.index) {
            (Some(kind), index) if Self { index: None, ..Self::local(None) }.matches(self) => {
                index.map_or(kind.clone(), |index| format!("{kind}:{index}"))
            }
            _ => self.to_string(),
        }
    }

    fn set(&mut self, piece: &str) -> Option<()> {
        let number = |text: &str| match text {
            "*" => Some(None),
            _ if text.starts_with('+') => None,
            _ => text.parse().ok().map(Some),
        };
        let word = |text: &str| {
            let valid = text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            (valid || text == "*").then(|| valid.then(|| text.to_owned()))
        };
        let lower = piece.to_ascii_lowercase();
        let (kind, index) = match lower.split(':').collect::<Vec<_>>()[..] {
            ["job", job] => return word(job).map(|job| self.job = job),
            ["replica", replica] => return number(replica).map(|replica| self.replica = replica),
            ["task", task] => return number(task).map(|task| self.task = task),
            ["device", kind] | [kind @ ("cpu" | "gpu" | "tpu")] => (kind, "*"),
            ["device", kind, index] | [kind @ ("cpu" | "gpu" | "tpu"), index] => (kind, index),
            _ => return None,
        };
        (self.kind, self.index) = (word(&kind.to_ascii_uppercase())?, number(index)?);
        Some(())
    }
}

impl FromStr for DeviceName {
    type Err = MalformedName;

    fn from_str(text: &str) -> Result<Self, MalformedName> {
        let mut name = Self::default();
        for piece in text.trim().split('/').filter(|piece| !piece.is_empty()) {
            name.set(piece)
                .ok_or_else(|| MalformedName { name: text.into(), piece: piece.into() })?;
        }
        Ok(name)
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(f, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(f, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(f, "/task:{task}"))?;
        if self.kind.is_some() || self.index.is_some() {
            write!(f, "/device:{}", self.kind.as_deref().unwrap_or("*"))?;
        }
        self.index.iter().try_for_each(|index| write!(f, ":{index}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> DeviceName {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_device_are_equal() {
        for text in ["gpu:1", "/GPU:1", "/device:gpu:1", "device:GPU:1", " /job:*/Gpu:01 "] {
            assert_eq!(name(text), name("/device:GPU:1"), "{text}");
        }
        let full = "/job:ps/replica:0/task:2/device:TPU_SYSTEM:0";
        assert_eq!(name(full).to_string(), full);
        assert_eq!((name(full).short(), name("/gpu:3").short()), (full.into(), "GPU:3".into()));
    }

    #[test]
    fn partial_names_match_and_nest() {
        assert!(name("/job:ps").matches(&name("/job:ps/task:0/cpu:0")));
        assert!(!name("gpu:1").matches(&name("gpu:10")));
        assert_eq!(name("/cpu").within(&name("/job:a/gpu:1")), name("/job:a/device:CPU"));
    }

    #[test]
    fn malformed_names_are_refused() {
        for text in ["cuda:0", "gpu0", "/gpu:-1", "/gpu:zero", "/job:", "/device:GPU:0:1", "/task"]
        {
            assert!(text.parse::<DeviceName>().is_err(), "{text}");
        }
    }
}
