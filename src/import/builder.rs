//! Adds nodes to a foreign graph, in the forms that its opset has.

use crate::inference::onnx::proto::{Attribute, FLOAT, Graph, INT64, ModelProto, Node, Tensor, ValueInfo};
use crate::model::outputs::ATTENTION;

/// From this opset on, `TopK` takes its count as an input.
const COUNT_AS_INPUT: i64 = 10;
/// From this opset on, `ReduceMax` takes its axes as an input.
const AXES_AS_INPUT: i64 = 18;

/// Each method gives the name of the tensor that it adds.
#[derive(Clone)]
pub struct Builder {
    model: ModelProto,
    graph: Graph,
    /// The foreign graph's own nodes, until [`Self::feed`] puts them in their place.
    foreign: Vec<Node>,
    /// It differs from that of an earlier import of the same model, which had fewer nodes.
    prefix: String,
    names_given: usize,
}

impl Builder {
    pub fn new(mut model: ModelProto) -> Self {
        let mut graph = model.graph.take().unwrap_or_default();
        let foreign = std::mem::take(&mut graph.node);
        let prefix = format!("endocart-{}", foreign.len());
        Self { model, graph, foreign, prefix, names_given: 0 }
    }

    pub fn into_file(self) -> Vec<u8> {
        ModelProto { graph: Some(self.graph), ..self.model }.to_bytes()
    }

    pub fn input(&mut self, name: &str, shape: &[usize]) {
        self.graph.input.push(ValueInfo::float(name, &dims(shape)));
    }

    /// Gives `tensor` to the foreign graph as its input of this name and type. Later nodes can use its outputs.
    pub fn feed(&mut self, tensor: &str, name: &str, kind: i32) {
        self.graph.node.push(Node::new("Cast", &[tensor], name, vec![Attribute::int("to", kind.into())]));
        self.graph.node.append(&mut self.foreign);
    }

    /// An output whose shape is stated, so that every back end takes it as fixed.
    pub fn output(&mut self, tensor: &str, name: &str, shape: &[usize]) {
        let sizes = self.integers(shape);
        self.graph.node.push(Node::new("Reshape", &[tensor, &sizes], name, Vec::new()));
        self.graph.output.push(ValueInfo::float(name, &dims(shape)));
    }

    /// An output of whatever shape `tensor` turns out to have.
    pub fn open_output(&mut self, tensor: &str) {
        let name = self.float32(tensor);
        self.graph.output.push(ValueInfo { name, kind: None });
    }

    fn new_name(&mut self, kind: &str) -> String {
        self.names_given += 1;
        format!("{}/{}/{kind}", self.prefix, self.names_given)
    }

    pub fn node_with(&mut self, op: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let name = self.new_name(op);
        self.graph.node.push(Node::new(op, inputs, &name, attributes));
        name
    }

    pub fn node(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node_with(op, inputs, Vec::new())
    }

    /// As [`Self::node`], with a number as the second input.
    pub fn with_number(&mut self, op: &str, tensor: &str, number: f32) -> String {
        let number = self.floats(&[1], &[number]);
        self.node(op, &[tensor, &number])
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        let name = self.new_name("floats");
        self.graph.initializer.push(Tensor::new(&name, FLOAT, &dims(shape), values));
        name
    }

    fn integers(&mut self, values: &[usize]) -> String {
        let name = self.new_name("integers");
        self.graph.initializer.push(Tensor::new(&name, INT64, &[values.len() as i64], &dims(values)));
        name
    }

    pub fn float32(&mut self, tensor: &str) -> String {
        self.node_with("Cast", &[tensor], vec![Attribute::int("to", FLOAT.into())])
    }

    pub fn reshape(&mut self, tensor: &str, shape: &[usize]) -> String {
        let sizes = self.integers(shape);
        self.node("Reshape", &[tensor, &sizes])
    }

    /// Swaps a matrix's rows and columns.
    pub fn transpose(&mut self, matrix: &str) -> String {
        self.node_with("Transpose", &[matrix], vec![Attribute::ints("perm", &[1, 0])])
    }

    pub fn rows(&mut self, matrix: &str, rows: &[usize]) -> String {
        let rows = self.integers(rows);
        self.node_with("Gather", &[matrix, &rows], vec![Attribute::int("axis", 0)])
    }

    /// `columns` is a tensor of indices.
    pub fn columns(&mut self, matrix: &str, columns: &str) -> String {
        self.node_with("Gather", &[matrix, columns], vec![Attribute::int("axis", 1)])
    }

    /// The axis stays, with a size of 1.
    pub fn max_along(&mut self, tensor: &str, axis: usize) -> String {
        if self.model.opset() < AXES_AS_INPUT {
            return self.node_with("ReduceMax", &[tensor], vec![Attribute::ints("axes", &[axis as i64])]);
        }
        let axes = self.integers(&[axis]);
        self.node("ReduceMax", &[tensor, &axes])
    }

    /// The largest values of a matrix of one row, in falling order, and their columns.
    pub fn top(&mut self, row: &str, count: usize) -> (String, String) {
        let values = if self.model.opset() < COUNT_AS_INPUT {
            self.node_with("TopK", &[row], vec![Attribute::int("k", count as i64)])
        } else {
            let count = self.integers(&[count]);
            self.node("TopK", &[row, &count])
        };
        let columns = self.new_name("columns");
        self.graph.node.last_mut().expect("it was just added").output.push(columns.clone());
        (values, self.reshape(&columns, &[count]))
    }

    /// Class logits from weights that are not negative. Their softmax gives each class its share.
    pub fn attention(&mut self, weights: &str, shape: &[usize]) {
        /// Keeps the logarithm finite, in FP16 too.
        const LEAST_WEIGHT: f32 = 1e-4;
        let positive = self.with_number("Add", weights, LEAST_WEIGHT);
        let logits = self.node("Log", &[&positive]);
        self.output(&logits, ATTENTION, shape);
    }
}

fn dims(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}
