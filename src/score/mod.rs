//! Measures the markers against annotated video, as studies of computer-aided detection do. `docs/study.md` defines
//! each figure.

mod figures;
mod intervals;
mod tally;
mod text;
mod truth;

pub use figures::{Score, SettingScore};
pub use tally::Tally;
pub use truth::{Annotation, Truth};
