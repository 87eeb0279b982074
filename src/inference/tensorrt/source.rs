//! The ONNX file that TensorRT builds a plan from, and that plan's name in the cache.

use std::borrow::Cow;

use crate::inference::cache::Key;
use crate::inference::model::{Model, ModelError};
use crate::inference::onnx::proto::ModelProto;
use crate::inference::onnx::to_half;
use crate::model::card::Precision;

/// From this opset on, the scales of Q/DQ nodes may be FP16.
const FIRST_OPSET_WITH_HALF_SCALES: i64 = 19;

pub struct PlanSource {
    pub onnx: Cow<'static, [u8]>,
    pub key: Key,
}

impl PlanSource {
    pub fn of(model: &Model, precision: Precision) -> Result<Self, ModelError> {
        let mut onnx = model.onnx(precision)?;
        if precision == Precision::Int8
            && let Some(mixed) = with_the_rest_in_half(&onnx)
        {
            onnx = mixed.into();
        }
        Ok(Self { key: Key::plan(&model.card, precision, &onnx), onnx })
    }
}

/// A strongly typed network computes each layer in the type that the file gives it. Left in FP32, the layers that are
/// not quantised can make INT8 slower than plain FP16. `None` for a file that has to stay as it is.
fn with_the_rest_in_half(int8: &[u8]) -> Option<Vec<u8>> {
    let mut model = ModelProto::from_bytes(int8).ok()?;
    let standard = model.opset_import.iter().find(|set| ["", "ai.onnx"].contains(&set.domain.as_str()))?;
    if standard.version < FIRST_OPSET_WITH_HALF_SCALES {
        return None;
    }
    to_half(model.graph.as_mut()?);
    Some(model.to_bytes())
}
