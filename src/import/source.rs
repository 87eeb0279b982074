//! Reads somebody else's ONNX file, with the weights that it keeps in other files.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path};

use anyhow::{Context, bail, ensure};

use super::Notes;
use crate::inference::onnx::proto::{Graph, ModelProto, Tensor, ValueInfo};
use crate::model::outputs::{ATTENTION, INPUT, LESION};

/// Protocol buffers cannot be larger.
const MAX_BYTES: u64 = 2 << 30;
/// The oldest in which the nodes that are added mean what they do today.
const MIN_OPSET: i64 = 9;
/// The first that lets a graph have weights which are not among its inputs.
const MIN_IR_VERSION: i64 = 4;

pub struct Source {
    /// Whole, without inputs or outputs, and without a tensor that has one of the contract's names.
    pub model: ModelProto,
    pub input: ValueInfo,
    pub outputs: Vec<Output>,
}

pub struct Output {
    /// As the file has it.
    pub name: String,
    /// Within `model`.
    pub tensor: String,
}

impl Source {
    pub fn open(path: &Path, notes: &mut Notes) -> anyhow::Result<Self> {
        let length = path.metadata()?.len();
        ensure!(length <= MAX_BYTES, "it is larger than the limit of 2 GiB");
        let model = ModelProto::from_bytes(&std::fs::read(path)?).ok().filter(|model| model.graph.is_some());
        let mut model = model.context("it is not an ONNX model; export it with `torch.onnx.export` or the like")?;
        ensure!(model.opset() >= MIN_OPSET, "its opset is older than {MIN_OPSET}; export it again");
        model.ir_version = model.ir_version.max(MIN_IR_VERSION);
        let graph = model.graph.as_mut().expect("it was checked");
        let gathered = gather_weights(graph, path.parent().unwrap_or(Path::new("")), MAX_BYTES - length)?;
        if gathered > 0 {
            notes.found(format!("{gathered} tensors in other files, which are now part of the model"));
        }

        // An output that follows the contract already is the likeliest answer.
        graph.output.sort_by_key(|output| output.name != LESION);
        let names: Vec<String> = graph.output.iter().map(|output| output.name.clone()).collect();
        ensure!(!names.is_empty(), "it has no output");
        let prefix = format!("imported-{}/", graph.node.len());
        free_contract_names(graph, &prefix);
        let tensors = std::mem::take(&mut graph.output).into_iter().map(|output| output.name);
        let outputs = names.into_iter().zip(tensors).map(|(name, tensor)| Output { name, tensor }).collect();
        let mut inputs = std::mem::take(&mut graph.input);
        inputs.retain(|input| !graph.initializer.iter().any(|weights| weights.name == input.name));
        let input = match <[_; 1]>::try_from(inputs) {
            Ok([input]) => input,
            Err(inputs) => bail!("it has {} inputs, and can be given only a picture", inputs.len()),
        };
        Ok(Self { model, input, outputs })
    }

    /// A note that the exporter left, as Ultralytics does.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.model.metadata_props.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }
}

/// Gives how many tensors there were. They may take up `room` bytes in all.
fn gather_weights(graph: &mut Graph, folder: &Path, mut room: u64) -> anyhow::Result<usize> {
    let mut external = graph.tensors_mut();
    external.retain(|tensor| tensor.is_external());
    for tensor in &mut external {
        tensor.raw_data = read_weights(tensor, folder, room)?;
        room -= tensor.raw_data.len() as u64;
        tensor.external_data.clear();
        tensor.data_location = 0;
    }
    Ok(external.len())
}

fn read_weights(tensor: &Tensor, folder: &Path, room: u64) -> anyhow::Result<Vec<u8>> {
    let entry = |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let location = Path::new(entry("location").context("it names no file for its external weights")?);
    // A model from a stranger must not make us copy any other file into it.
    let stays_within = location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(stays_within, "it names weights outside its own folder: {}", location.display());
    let path = folder.join(location);
    let read = || {
        ensure!(path.is_file(), "there is no such file; put it beside the model");
        let file = File::open(&path)?;
        let offset = entry("offset").map_or(Ok(0), |offset| offset.parse::<u64>())?;
        let rest = file.metadata()?.len().saturating_sub(offset);
        let length = entry("length").map_or(Ok(rest), |length| length.parse::<u64>())?;
        ensure!(length <= rest, "it is cut short");
        ensure!(length <= room, "with them the model is larger than the limit of 2 GiB");
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read its weights from {}", path.display()))
}

/// `prefix` must differ from that of an earlier import of the same model.
fn free_contract_names(graph: &mut Graph, prefix: &str) {
    let rename = |name: &mut String| {
        if [INPUT, LESION, ATTENTION].contains(&name.as_str()) {
            name.insert_str(0, prefix);
        }
    };
    graph.input.iter_mut().chain(&mut graph.output).for_each(|port| rename(&mut port.name));
    graph.initializer.iter_mut().for_each(|tensor| rename(&mut tensor.name));
    for node in &mut graph.node {
        node.input.iter_mut().chain(&mut node.output).chain([&mut node.name]).for_each(rename);
        node.attribute
            .iter_mut()
            .filter_map(|attribute| attribute.g.as_mut())
            .for_each(|inner| free_contract_names(inner, prefix));
    }
}
