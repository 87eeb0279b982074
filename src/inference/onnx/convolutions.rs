//! The quantised convolutions of a graph, which keep their float32 types when the rest becomes FP16.
//!
//! They compute in INT8 whatever their type. TensorRT wants their scales in float32, and warns of each that is not.

use std::collections::{HashMap, HashSet};

use super::proto::{Attribute, FLOAT, FLOAT16, Graph, Node};

const QUANTISE: &str = "QuantizeLinear";
const DEQUANTISE: &str = "DequantizeLinear";
/// TensorRT fuses these into the convolution before them, which a cast in between would hinder.
const FUSED: [&str; 2] = ["Add", "Relu"];

/// With their Q/DQ nodes, and the nodes that are fused into them.
pub struct QuantisedConvolutions {
    /// For each node of the graph.
    is_member: Vec<bool>,
    /// What members compute or store in float32.
    floats: HashSet<String>,
}

impl QuantisedConvolutions {
    pub fn of(graph: &Graph) -> Self {
        let dequantisers = graph.node.iter().filter(|node| node.op_type == DEQUANTISE);
        let scale_of: HashMap<&String, &String> =
            dequantisers.filter_map(|node| node.output.first().zip(node.input.get(1))).collect();
        let (mut results, mut scales) = (HashSet::new(), HashSet::new());
        for node in &graph.node {
            let is_convolution = node.op_type == "Conv" && node.input.iter().any(|name| scale_of.contains_key(name));
            let is_fused = FUSED.contains(&&*node.op_type) && node.input.iter().any(|name| results.contains(name));
            if is_convolution || is_fused {
                results.extend(&node.output);
                scales.extend(node.input.iter().filter_map(|name| scale_of.get(name).copied()));
            }
        }
        let belongs = |node: &Node| match &*node.op_type {
            QUANTISE | DEQUANTISE => node.input.get(1).is_some_and(|scale| scales.contains(scale)),
            _ => node.output.iter().any(|name| results.contains(name)),
        };
        let members = || graph.node.iter().filter(|node| belongs(node));
        let inputs: HashSet<&String> = members().flat_map(|node| &node.input).collect();
        let stored = graph.initializer.iter().filter(|tensor| tensor.data_type == FLOAT).map(|tensor| &tensor.name);
        let computed = members().filter(|node| node.op_type != QUANTISE).flat_map(|node| &node.output);
        Self {
            is_member: graph.node.iter().map(belongs).collect(),
            floats: stored.filter(|name| inputs.contains(name)).chain(computed).cloned().collect(),
        }
    }

    pub fn keeps(&self, tensor: &str) -> bool {
        self.floats.contains(tensor)
    }

    /// Casts each value that passes between a member and the rest of the graph. Its nodes must still be the same.
    pub fn cast_at_borders(&self, graph: &mut Graph) {
        let mut casts = HashSet::new();
        for (mut node, &is_member) in std::mem::take(&mut graph.node).into_iter().zip(&self.is_member) {
            // The others are integers.
            let float_inputs = match &*node.op_type {
                QUANTISE => 0..2,
                DEQUANTISE => 1..2,
                _ => 0..node.input.len(),
            };
            for (index, input) in node.input.iter_mut().enumerate() {
                if !float_inputs.contains(&index) || input.is_empty() || self.keeps(input) == is_member {
                    continue;
                }
                let (kind, suffix) = if is_member { (FLOAT, "as-fp32") } else { (FLOAT16, "as-fp16") };
                let cast = format!("{input}/{suffix}");
                if casts.insert(cast.clone()) {
                    graph.node.push(Node::new("Cast", &[input], &cast, vec![Attribute::int("to", kind.into())]));
                }
                *input = cast;
            }
            graph.node.push(node);
        }
    }
}
