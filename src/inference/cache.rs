//! The engine cache: TensorRT's plans, which work only with the version and GPU that built them.
//!
//! An entry is one file: a line of JSON, then the bytes. TensorRT does not promise to survive a
//! damaged plan, so the bytes are checked against their hash before it sees them. The file's name
//! leaves the platform out, so a plan for a new JetPack replaces the old one.

use std::fmt;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model::sha256;
use crate::model::card::{Card, Precision};
use crate::os::atomic_file;

const PLAN_EXTENSION: &str = "plan";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Key {
    /// `onnx` is the SHA-256 of the very bytes that TensorRT was given. `model` is only a label.
    Plan { model: String, precision: Precision, onnx: String },
    /// The builder's timing cache, which all models share.
    Timings,
}

/// What an entry was built with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub tensorrt: String,
    pub gpu: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub key: Key,
    pub platform: Platform,
    sha256: String,
}

#[derive(Debug)]
pub struct Entry {
    pub header: Header,
    pub bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {path}: {cause}; set [inference] cache to a folder that this user can write")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path} is truncated or damaged, and must be built again")]
    Damaged { path: PathBuf },
    #[error("{path} was built for {built}, and must be built again for {found}")]
    Stale { path: PathBuf, built: String, found: String },
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

/// The service's cache for whoever may write to it, so that it finds what root builds, and otherwise the user's.
pub fn default_folder() -> PathBuf {
    let services = Path::new("/var/cache/endocart");
    let is_writable = rustix::fs::access(services, rustix::fs::Access::WRITE_OK).is_ok();
    let variable = |name| std::env::split_paths(&std::env::var_os(name)?).next().filter(|path| path.is_absolute());
    let users = variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    match (variable("CACHE_DIRECTORY"), users) {
        (Some(given_by_systemd), _) => given_by_systemd,
        (None, Some(users)) if !is_writable => users.join("endocart"),
        (None, _) => services.into(),
    }
}

impl Cache {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    pub fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(match key {
            Key::Plan { precision, onnx, .. } => format!("{onnx}.{precision}.{PLAN_EXTENSION}"),
            Key::Timings => "timings".into(),
        })
    }

    /// `None` where nothing was ever kept for the key.
    pub fn read(&self, key: &Key, platform: &Platform) -> Result<Option<Vec<u8>>, CacheError> {
        let path = self.path(key);
        if !path.exists() {
            return Ok(None);
        }
        let Entry { header, bytes } = self.entry(&path)?;
        if header.platform != *platform {
            return Err(CacheError::Stale { path, built: header.platform.to_string(), found: platform.to_string() });
        }
        Ok(Some(bytes))
    }

    /// A reader, or a cart that loses power, finds the old entry or the whole new one.
    pub fn write(&self, key: &Key, platform: &Platform, bytes: &[u8]) -> Result<(), CacheError> {
        let path = self.path(key);
        let header = Header { key: key.clone(), platform: platform.clone(), sha256: sha256(bytes) };
        let write = || {
            let header = serde_json::to_vec(&header)?;
            // The daemon's user must be able to read what an administrator built.
            atomic_file::write(&path, &[&header, b"\n", bytes], 0o644)
        };
        write().map_err(|cause| CacheError::Write { path: path.clone(), cause })
    }

    /// The files of all plans, whatever their state.
    pub fn plans(&self) -> Result<Vec<PathBuf>, CacheError> {
        let listed = fs::read_dir(&self.folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut paths: Vec<PathBuf> = match listed {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(|cause| CacheError::Read { path: self.folder.clone(), cause })?,
        };
        paths.retain(|path| path.extension().is_some_and(|extension| extension == PLAN_EXTENSION));
        paths.sort();
        Ok(paths)
    }

    /// Reads a file of the cache, if it is whole and is what its name says.
    pub fn entry(&self, path: &Path) -> Result<Entry, CacheError> {
        let mut file = fs::read(path).map_err(|cause| CacheError::Read { path: path.into(), cause })?;
        let entry = file.iter().position(|&byte| byte == b'\n').and_then(|end| {
            let bytes = file.split_off(end + 1);
            Some(Entry { header: serde_json::from_slice(&file).ok()?, bytes })
        });
        let is_intact =
            |entry: &Entry| self.path(&entry.header.key) == path && entry.header.sha256 == sha256(&entry.bytes);
        entry.filter(is_intact).ok_or_else(|| CacheError::Damaged { path: path.into() })
    }
}

impl Key {
    pub fn plan(card: &Card, precision: Precision, onnx: &[u8]) -> Self {
        Self::Plan { model: card.name.clone(), precision, onnx: sha256(onnx) }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plan { model, precision, .. } => write!(f, "the {precision} plan of `{model}`"),
            Self::Timings => f.write_str("the timing cache"),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "TensorRT {} on {}", self.tensorrt, self.gpu)
    }
}
