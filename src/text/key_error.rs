//! A value that parsed, but is wrong.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::os::withhold::Text;

/// It names its key, by which [`Document::locate`](super::Document::locate) finds the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct KeyError {
    /// Dotted, such as `latency.max_video_ms`.
    pub key: String,
    /// What goes between the key and the problem.
    separator: &'static str,
    problem: Text,
}

impl KeyError {
    /// `problem` continues a sentence that begins with the key, such as "must be from 1 to 9".
    pub fn new(key: impl Into<String>, problem: impl Display) -> Self {
        Self { key: key.into(), separator: " ", problem: Text::Public(problem.to_string()) }
    }

    /// `cause` is a sentence of its own.
    pub fn because(key: impl Into<String>, cause: impl Display) -> Self {
        Self { separator: ": ", ..Self::new(key, cause) }
    }

    /// For a problem that quotes a value which may name a patient.
    pub fn private(self) -> Self {
        let (Text::Public(problem) | Text::Private(problem)) = self.problem;
        Self { problem: Text::Private(problem), ..self }
    }

    pub fn check_range<T: PartialOrd + Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<(), Self> {
        if range.contains(&value) {
            return Ok(());
        }
        Err(Self::new(key, format!("must be from {} to {}, not {value}", range.start(), range.end())))
    }
}

impl Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.key.split_once('.') {
            Some((table, name)) => write!(f, "[{table}] {name}")?,
            None => f.write_str(&self.key)?,
        }
        write!(f, "{}{}", self.separator, self.problem)
    }
}
