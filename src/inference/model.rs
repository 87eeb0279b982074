//! A card together with the files that it names, on disk or inside the binary.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::onnx::proto::ModelProto;
use super::onnx::{self, OnnxError};
use crate::model::card::{Card, ModelFile, Precision};
use crate::text::{Document, Mistake, TextError};

/// Files inside the binary, by name.
pub type Embedded = &'static [(&'static str, &'static [u8])];

#[derive(Clone, Debug)]
enum Home {
    Folder(PathBuf),
    Embedded(Embedded),
}

#[derive(Clone, Debug)]
pub struct Model {
    pub card: Card,
    home: Home,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Card(#[from] Mistake),
    #[error("{path} is a model's weights; name its card, the .toml file that describes it (see docs/models.md)")]
    NotACard { path: PathBuf },
    #[error("cannot read {path}, which the model's card names: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("{file} does not match the SHA-256 in its card; copy the model and its card again")]
    Hash { file: String },
    #[error("the model `{name}` has no {precision} file; choose another [inference] precision")]
    Precision { name: String, precision: Precision },
    #[error("{file} is not an ONNX model; export it again")]
    NotOnnx { file: String },
    #[error("{file} keeps its weights in other files, which no hash covers; `endocart model import` gathers them")]
    ExternalWeights { file: String },
    #[error(transparent)]
    Derive(#[from] OnnxError),
}

impl Model {
    /// Reads and checks a card. The model's files are read when they are needed.
    pub fn open(card_path: &Path) -> Result<Self, ModelError> {
        if card_path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx")) {
            return Err(ModelError::NotACard { path: card_path.into() });
        }
        let document = Document::open(card_path)?;
        let card: Card = document.parse()?;
        card.check().map_err(|problem| document.locate(problem))?;
        Ok(Self::in_folder(card, card_path.parent().unwrap_or(Path::new(""))))
    }

    pub fn in_folder(card: Card, folder: &Path) -> Self {
        Self { card, home: Home::Folder(folder.into()) }
    }

    pub fn embedded(card: Card, files: Embedded) -> Self {
        Self { card, home: Home::Embedded(files) }
    }

    /// A file that the card names.
    pub fn read(&self, name: &str) -> Result<Cow<'static, [u8]>, ModelError> {
        match &self.home {
            Home::Folder(folder) => {
                let path = folder.join(name);
                std::fs::read(&path).map(Cow::Owned).map_err(|cause| ModelError::File { path, cause })
            }
            Home::Embedded(files) => match files.iter().find(|(file, _)| *file == name) {
                Some(&(_, bytes)) => Ok(Cow::Borrowed(bytes)),
                None => Err(ModelError::File { path: name.into(), cause: io::ErrorKind::NotFound.into() }),
            },
        }
    }

    /// Whether the card names a file of this precision, or one that it can be derived from.
    pub fn offers(&self, precision: Precision) -> bool {
        self.source(precision).is_some()
    }

    /// The model as ONNX in a precision. The file that it comes from is checked against its hash.
    pub fn onnx(&self, precision: Precision) -> Result<Cow<'static, [u8]>, ModelError> {
        let missing = || ModelError::Precision { name: self.card.name.clone(), precision };
        let (stored, file) = self.source(precision).ok_or_else(missing)?;
        let bytes = self.read(&file.path)?;
        if !sha256(&bytes).eq_ignore_ascii_case(file.sha256.trim()) {
            return Err(ModelError::Hash { file: file.path.clone() });
        }
        let mut model = ModelProto::from_bytes(&bytes).ok();
        let mut graph = model.as_mut().and_then(|model| model.graph.as_mut());
        // A back end would look for them in the working directory, and no hash covers them.
        if graph.as_mut().is_some_and(|graph| graph.tensors_mut().iter().any(|tensor| tensor.is_external())) {
            return Err(ModelError::ExternalWeights { file: file.path.clone() });
        }
        if stored == precision {
            return Ok(bytes);
        }
        let not_onnx = || ModelError::NotOnnx { file: file.path.clone() };
        let mut model = model.ok_or_else(not_onnx)?;
        let graph = model.graph.as_mut().ok_or_else(not_onnx)?;
        if stored == Precision::Int8 {
            onnx::dequantise(graph)?;
        }
        if precision == Precision::Fp16 {
            onnx::to_half(graph);
        }
        Ok(model.to_bytes().into())
    }

    /// The truest of the card's files for a precision. INT8 needs calibration, so it is never derived.
    fn source(&self, precision: Precision) -> Option<(Precision, &ModelFile)> {
        use Precision::{Fp16, Fp32, Int8};
        let sources: &[Precision] = match precision {
            Int8 => &[Int8],
            Fp16 => &[Fp16, Fp32, Int8],
            Fp32 => &[Fp32, Int8],
        };
        sources.iter().find_map(|stored| Some((*stored, self.card.files.get(stored)?)))
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
