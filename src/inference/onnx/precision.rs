//! From INT8 to float32, and from float32 to FP16.

use std::collections::{HashMap, HashSet};

use half::f16;

use super::convolutions::QuantisedConvolutions;
use super::proto::{Attribute, FLOAT, FLOAT16, Graph, INT8, Node, Tensor};

#[derive(Debug, thiserror::Error)]
#[error("cannot fold the quantisation at `{node}` away: {reason}; name a floating-point export in the card")]
pub struct OnnxError {
    node: String,
    reason: Unsupported,
}

/// The ways to quantise weights that cannot be undone here.
#[derive(Debug, thiserror::Error)]
enum Unsupported {
    #[error("its weights are not int8")]
    WeightType,
    #[error("its scales are not stored in the file")]
    ComputedScales,
    #[error("its zero point is not 0")]
    ZeroPoint,
    #[error("its scales are neither one for the tensor nor one for each channel on axis 0")]
    ScaleShape,
}

/// Folds Q/DQ away: weights become float32 under their DQ's name, and activations go unrounded.
pub fn dequantise(graph: &mut Graph) -> Result<(), OnnxError> {
    let stored: HashMap<&str, &Tensor> =
        graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    let mut aliases: HashMap<String, String> = HashMap::new();
    let mut nodes = Vec::new();
    let mut weights = Vec::new();
    for mut node in std::mem::take(&mut graph.node) {
        for input in &mut node.input {
            *input = aliases.get(input).unwrap_or(input).clone();
        }
        let ("QuantizeLinear" | "DequantizeLinear", [source, ..], [result]) =
            (&*node.op_type, &*node.input, &*node.output)
        else {
            nodes.push(node);
            continue;
        };
        if let Some(integers) = stored.get(source.as_str()).filter(|tensor| tensor.data_type != FLOAT) {
            let weight = scale_weight(&node, integers, &stored);
            weights.push(weight.map_err(|reason| OnnxError { node: result.clone(), reason })?);
        } else if graph.output.iter().any(|output| output.name == *result) {
            nodes.push(Node::new("Identity", &[source], result, Vec::new()));
        } else {
            aliases.insert(result.clone(), source.clone());
        }
    }
    let used: HashSet<&String> = nodes.iter().flat_map(|node| &node.input).collect();
    graph.initializer.extend(weights);
    graph.initializer.retain(|tensor| used.contains(&tensor.name));
    graph.input.retain(|input| used.contains(&input.name));
    graph.node = nodes;
    Ok(())
}

fn scale_weight(node: &Node, integers: &Tensor, stored: &HashMap<&str, &Tensor>) -> Result<Tensor, Unsupported> {
    let operand = |index: usize| stored.get(node.input.get(index)?.as_str())?.to_f32();
    let (INT8, Some(mut values)) = (integers.data_type, integers.to_f32()) else { return Err(Unsupported::WeightType) };
    let scales = operand(1).ok_or(Unsupported::ComputedScales)?;
    if node.input.len() > 2 && operand(2).is_none_or(|zeros| zeros.iter().any(|&zero| zero != 0.0)) {
        return Err(Unsupported::ZeroPoint);
    }
    let axis = node.attribute.iter().find(|attribute| attribute.name == "axis").map_or(1, |axis| axis.i.unwrap_or(0));
    let per_channel = axis == 0 && integers.dims.first() == Some(&(scales.len() as i64));
    if values.is_empty()
        || scales.is_empty()
        || !values.len().is_multiple_of(scales.len())
        || !(per_channel || scales.len() == 1)
    {
        return Err(Unsupported::ScaleShape);
    }
    let channel = values.len() / scales.len();
    for (channel, scale) in values.chunks_mut(channel).zip(scales) {
        channel.iter_mut().for_each(|value| *value *= scale);
    }
    Ok(Tensor::new(&node.output[0], FLOAT, &integers.dims, &values))
}

/// Makes all that a graph computes in float32 compute in FP16. What is quantised stays so. Its inputs and outputs
/// stay float32, as the model contract asks.
pub fn to_half(graph: &mut Graph) {
    // Resize takes its scales as float32 whatever the type of its data.
    let resizes = graph.node.iter().filter(|node| node.op_type == "Resize");
    let keep: HashSet<String> = resizes.flat_map(|node| node.input.iter().skip(1).cloned()).collect();
    keep_scales_above_zero(graph);
    let convolutions = QuantisedConvolutions::of(graph);
    let stays = |tensor: &Tensor| keep.contains(&tensor.name) || convolutions.keeps(&tensor.name);
    graph.initializer.iter_mut().filter(|tensor| !stays(tensor)).for_each(halve);
    for node in graph.node.iter_mut().filter(|node| !node.output.iter().any(|output| keep.contains(output))) {
        for attribute in &mut node.attribute {
            attribute.t.iter_mut().for_each(halve);
            if node.op_type == "Cast" && attribute.name == "to" && attribute.i == Some(FLOAT.into()) {
                attribute.i = Some(FLOAT16.into());
            }
        }
    }
    convolutions.cast_at_borders(graph);
    graph.input.retain(|input| !graph.initializer.iter().any(|tensor| tensor.name == input.name));
    let inner = |name: &str| format!("{name}/fp16");
    let ports: HashSet<&String> = graph.input.iter().chain(&graph.output).map(|port| &port.name).collect();
    for name in graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output)) {
        if ports.contains(name) {
            *name = inner(name);
        }
    }
    let cast = |from: &str, to: &str, kind: i32| Node {
        name: format!("{to}/cast"),
        ..Node::new("Cast", &[from], to, vec![Attribute::int("to", kind.into())])
    };
    graph.node.splice(..0, graph.input.iter().map(|port| cast(&port.name, &inner(&port.name), FLOAT16)));
    graph.node.extend(graph.output.iter().map(|port| cast(&inner(&port.name), &port.name, FLOAT)));
}

/// A scale of zero is invalid, and that of a channel whose weights have all but vanished would round to it.
fn keep_scales_above_zero(graph: &mut Graph) {
    let quantisers = graph.node.iter().filter(|node| matches!(&*node.op_type, "QuantizeLinear" | "DequantizeLinear"));
    let scales: HashSet<&String> = quantisers.filter_map(|node| node.input.get(1)).collect();
    for tensor in
        graph.initializer.iter_mut().filter(|tensor| tensor.data_type == FLOAT && scales.contains(&tensor.name))
    {
        let least = f16::MIN_POSITIVE_SUBNORMAL.to_f32();
        let values: Vec<f32> = tensor.to_f32().into_iter().flatten().map(|scale| scale.max(least)).collect();
        *tensor = Tensor::new(&tensor.name, FLOAT, &tensor.dims, &values);
    }
}

fn halve(tensor: &mut Tensor) {
    if tensor.data_type == FLOAT
        && let Some(values) = tensor.to_f32()
    {
        let largest = f16::MAX.to_f32();
        let halves: Vec<u16> =
            values.iter().map(|value| f16::from_f32(value.clamp(-largest, largest)).to_bits()).collect();
        *tensor = Tensor::new(&tensor.name, FLOAT16, &tensor.dims, &halves);
    }
}
