//! ONNX files: the messages of the format, and the passes that change a graph's precision.

mod convolutions;
mod precision;
pub mod proto;

pub use precision::{OnnxError, dequantise, to_half};
