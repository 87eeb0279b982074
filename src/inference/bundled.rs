//! The models in `engines/`, which the binary carries with it.

use super::by_backend::ModelsByBackend;
use super::model::{Embedded, Model};
use crate::model::card::Mode;

macro_rules! bundle {
    ($stem:literal) => {
        (include_str!(concat!("../../engines/", $stem, ".toml")), bundle!($stem, ".int8.onnx", ".reference.png", ".reference-lesion.png"))
    };
    ($stem:literal, $($ending:literal),+) => {
        &[$((concat!($stem, $ending), include_bytes!(concat!("../../engines/", $stem, $ending)))),+]
    };
}

static COLON_SMALL: (&str, Embedded) = bundle!("colon");
static COLON_LARGE: (&str, Embedded) = bundle!("colon-large");
static EUS: (&str, Embedded) = bundle!("eus");

/// The model that is fast enough for a CPU. For EUS it is the only one.
pub fn model(mode: Mode) -> Model {
    open(match mode {
        Mode::Colon => COLON_SMALL,
        Mode::Eus => EUS,
    })
}

/// The colon model that needs a GPU to keep up with live video.
pub fn large_colon_model() -> Model {
    open(COLON_LARGE)
}

/// What `"bundled"` means: the largest model that each back end can run live.
pub fn by_backend(mode: Mode) -> ModelsByBackend {
    match mode {
        Mode::Colon => ModelsByBackend { tensorrt: large_colon_model(), cpu: model(mode) },
        Mode::Eus => ModelsByBackend::from(&model(mode)),
    }
}

fn open((card, files): (&str, Embedded)) -> Model {
    Model::embedded(toml::from_str(card).expect("the bundled cards are valid"), files)
}
