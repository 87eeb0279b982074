//! From a file to a [`Config`].

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Config, Control, SYSTEM_CONFIG};
use crate::text::{self, Document, KeyError, TextError};

impl Config {
    /// The file that is named, or else the system's if there is one.
    pub fn file(named: Option<&Path>) -> Option<&Path> {
        named.or_else(|| Some(Path::new(SYSTEM_CONFIG)).filter(|path| path.exists()))
    }

    /// Reads [`Self::file`], or else gives the defaults. Paths in a file are relative to it.
    pub fn load(named: Option<&Path>) -> Result<Self, TextError> {
        let Some(path) = Self::file(named) else { return Ok(Self::default()) };
        let document = Document::open(path)?;
        let mut config: Self = document.parse()?;
        config.check().map_err(|error| document.locate(error))?;
        config.paths_mut().for_each(|file| *file = beside(path, file));
        config.markers.style(&config.labels).map_err(|error| document.locate(error))?;
        Ok(config)
    }

    /// For an error that shows only after loading: adds the file and the line.
    pub fn locate(named: Option<&Path>, error: KeyError) -> anyhow::Error {
        match Self::file(named).map(Document::open) {
            Some(Ok(document)) => document.locate(error).into(),
            _ => error.into(),
        }
    }

    /// The control socket, even from a file with mistakes: that is when the daemon is asked most.
    pub fn socket(named: Option<&Path>) -> Result<PathBuf, TextError> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct OnlyControl {
            control: Control,
        }
        match (Self::load(named), Self::file(named)) {
            (Ok(config), _) => Ok(config.control.socket),
            (Err(TextError::Mistake(_)), Some(path)) => {
                Ok(beside(path, &text::read_toml::<OnlyControl>(path).unwrap_or_default().control.socket))
            }
            (Err(error), _) => Err(error),
        }
    }
}

fn beside(file: &Path, path: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).join(path)
}
