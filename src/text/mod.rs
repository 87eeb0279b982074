//! Reads the text files that people edit: configurations, cards, recipes and manifests.

mod advice;
mod document;
mod key_error;
mod locate;
mod schema;
pub mod table;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use advice::did_you_mean;
pub use document::{Document, Mistake};
pub use key_error::KeyError;
pub use schema::keys;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path} is larger than the limit of {limit} bytes")]
    TooLarge { path: PathBuf, limit: u64 },
    #[error(transparent)]
    Mistake(#[from] Mistake),
}

/// Reads UTF-8, or UTF-16 that starts with a byte order mark.
pub fn read(path: &Path, limit: u64) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    let failed = |cause| TextError::Read { path: path.into(), cause };
    let file = File::open(path).map_err(failed)?;
    // A pipe states no length, so what is read is counted too.
    let is_too_long = file.metadata().map_err(failed)?.len() > limit;
    if is_too_long || file.take(limit + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > limit {
        return Err(TextError::TooLarge { path: path.into(), limit });
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ if bytes.contains(&0) => Err(failed(io::Error::other("it is not a text file"))),
        _ => Err(failed(io::Error::other("it is not UTF-8 text; save it as UTF-8"))),
    }
}

/// Keys must be spelt exactly, so that the same file read as a plain table has the same ones.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, TextError> {
    Ok(Document::open(path)?.parse_respelling(0)?)
}

/// Reads a keyword whatever its letter case, for `#[serde(deserialize_with)]`.
pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}
