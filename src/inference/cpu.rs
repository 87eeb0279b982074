//! The CPU back end, on OpenVINO, whose libraries are loaded at run time.

use std::ffi::CStr;

use anyhow::{Context, anyhow};
use openvino::{Core, DeviceType, ElementType, InferRequest, Model, Node, RwPropertyKey, Tensor};

use super::engine::Engine;
use crate::model::card::Card;
use crate::model::outputs::{INPUT, Outputs, Port};

pub struct CpuEngine {
    request: InferRequest,
    input: Tensor,
    outputs: Outputs,
}

impl CpuEngine {
    pub fn load(card: &Card, onnx: &[u8], threads: usize) -> anyhow::Result<Self> {
        let (mut core, model) = read(onnx, threads)?;
        let inputs = ports(model.get_inputs_len()?, |index| model.get_input_by_index(index))?;
        let outputs = ports(model.get_outputs_len()?, |index| model.get_output_by_index(index))?;
        let outputs = Outputs::for_ports(card, &inputs, &outputs)?;
        let request = core.compile_model(&model, DeviceType::CPU).map_err(explain)?.create_infer_request()?;
        Ok(Self { input: request.get_tensor(INPUT)?, request, outputs })
    }
}

impl Engine for CpuEngine {
    fn input(&mut self) -> &mut [f32] {
        self.input.get_data_mut().expect("the input was checked to be float32")
    }

    fn run(&mut self) -> anyhow::Result<&Outputs> {
        self.request.infer().map_err(explain)?;
        for (name, map) in self.outputs.named_mut() {
            map.values.copy_from_slice(self.request.get_tensor(name)?.get_data()?);
        }
        Ok(&self.outputs)
    }
}

/// Runs a model that has one input and need not follow the contract. For each output it gives the shape, and the values
/// for one input after another.
pub fn run_as_it_is<'a>(
    onnx: &[u8],
    threads: usize,
    inputs: impl Iterator<Item = &'a [f32]>,
) -> anyhow::Result<Vec<(Vec<usize>, Vec<f32>)>> {
    let (mut core, model) = read(onnx, threads)?;
    let mut request = core.compile_model(&model, DeviceType::CPU).map_err(explain)?.create_infer_request()?;
    let mut outputs = vec![(Vec::new(), Vec::new()); model.get_outputs_len()?];
    for input in inputs {
        request.get_input_tensor()?.get_data_mut()?.copy_from_slice(input);
        request.infer().map_err(explain)?;
        for (index, (shape, values)) in outputs.iter_mut().enumerate() {
            let tensor = request.get_output_tensor_by_index(index)?;
            *shape = tensor.get_shape()?.get_dimensions().iter().map(|&size| size as usize).collect();
            if !shape.contains(&0) {
                values.extend(tensor.get_data::<f32>()?);
            }
        }
    }
    Ok(outputs)
}

fn read(onnx: &[u8], threads: usize) -> anyhow::Result<(Core, Model)> {
    super::cpu_runtime::load()?;
    let mut core = Core::new()?;
    let threads = threads.to_string();
    let settings = [
        (RwPropertyKey::InferenceNumThreads, threads.as_str()),
        // Left alone, OpenVINO computes in bfloat16 where it can, and results would vary by processor.
        (RwPropertyKey::HintInferencePrecision, "f32"),
        // A pinned thread cannot step aside when the video thread wants its core.
        (RwPropertyKey::HintEnableCpuPinning, "NO"),
    ];
    core.set_properties(&DeviceType::CPU, settings).map_err(explain)?;
    let model = core.read_model_from_buffer(onnx, None).map_err(explain).context("cannot read the ONNX file")?;
    Ok((core, model))
}

fn ports(count: usize, node: impl Fn(usize) -> Result<Node, openvino::InferenceError>) -> anyhow::Result<Vec<Port>> {
    let port = |index| {
        let node = node(index)?;
        let name = node.get_name()?;
        let shape = node.get_shape().map_err(|_| anyhow!("the model's `{name}` must have a fixed shape"))?;
        Ok(Port { name, shape: shape.get_dimensions().to_vec(), is_f32: node.get_element_type()? == ElementType::F32 })
    };
    (0..count).map(port).collect()
}

/// Adds OpenVINO's own message to its bare status code.
fn explain(error: openvino::InferenceError) -> anyhow::Error {
    // SAFETY: the library is loaded. It returns null or a C string that is ours to free.
    let message = unsafe {
        let message = openvino_sys::ov_get_last_err_msg();
        if message.is_null() {
            return error.into();
        }
        let copy = CStr::from_ptr(message).to_string_lossy().into_owned();
        openvino_sys::ov_free(message);
        copy
    };
    anyhow!("OpenVINO: {}", message.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default())
}
