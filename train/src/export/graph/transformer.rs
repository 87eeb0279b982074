//! The ONNX nodes of a transformer's operations.

use endocart::inference::onnx::proto::{Attribute, FLOAT};

use super::{Writer, values};
use crate::network::graph::Shape;
use crate::network::weights::LAYER_NORM_EPSILON;

impl Writer<'_> {
    pub(super) fn tokens(&mut self, name: &str, [channels, ..]: Shape, map: &str, out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let [positions, first] = ["positions", "cls_token"].map(|part| self.stored(name, part));
        let placed = self.node("Add", &[map, &positions], &part("placed"), []);
        let flat = self.reshape(&placed, &[1, channels, -1], &part("flat"));
        let others = self.transpose(&flat, &[0, 2, 1], &part("others"));
        self.node("Concat", &[&first, &others], out, [Attribute::int("axis", 1)])
    }

    pub(super) fn grid(&mut self, [channels, height, width]: Shape, tokens: &str, out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let (one, end) = (self.integers(part("one"), &[1]), self.integers(part("end"), &[1 + height * width]));
        let others = self.node("Slice", &[tokens, &one, &end, &one], &part("others"), []);
        let flat = self.transpose(&others, &[0, 2, 1], &part("flat"));
        self.reshape(&flat, &[1, channels, height, width], out)
    }

    pub(super) fn layer_norm(&mut self, name: &str, tokens: &str, out: &str) -> String {
        let [scale, shift] = ["weight", "bias"].map(|part| self.stored(name, part));
        let how = [Attribute::int("axis", -1), Attribute::float("epsilon", LAYER_NORM_EPSILON as f32)];
        self.node("LayerNormalization", &[tokens, &scale, &shift], out, how)
    }

    /// A trained tensor, under its own name.
    fn stored(&mut self, owner: &str, name: &str) -> String {
        let tensor = self.weights.get(owner, name).detach();
        self.constant(format!("{owner}.{name}"), FLOAT, &tensor.size(), &values(&tensor))
    }

    /// `op` of `input` and a number.
    fn with_number(&mut self, op: &str, input: &str, number: f32, out: &str) -> String {
        let number = self.constant(format!("{out}/number"), FLOAT, &[], &[number]);
        self.node(op, &[input, &number], out, [])
    }

    /// The queries are scaled first, which keeps the scores within FP16's range.
    pub(super) fn attention(&mut self, [channels, count, _]: Shape, heads: i64, inputs: &[&str], out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let query = self.with_number("Mul", inputs[0], ((channels / heads) as f32).sqrt().recip(), &part("scaled"));
        let roles =
            [("query", &*query, [0, 2, 1, 3]), ("key", inputs[1], [0, 2, 3, 1]), ("value", inputs[2], [0, 2, 1, 3])];
        let [query, key, value] = roles.map(|(role, tokens, order)| {
            let split = self.reshape(tokens, &[1, count, heads, -1], &part(&format!("{role}/heads")));
            self.transpose(&split, &order, &part(role))
        });
        let scores = self.node("MatMul", &[&query, &key], &part("scores"), []);
        let shares = self.node("Softmax", &[&scores], &part("shares"), [Attribute::int("axis", -1)]);
        let mixed = self.node("MatMul", &[&shares, &value], &part("mixed"), []);
        let tokens = self.transpose(&mixed, &[0, 2, 1, 3], &part("tokens"));
        self.reshape(&tokens, &[1, -1, channels], out)
    }

    /// Opset 19 has no GELU.
    pub(super) fn gelu(&mut self, input: &str, out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let scaled = self.with_number("Div", input, std::f32::consts::SQRT_2, &part("scaled"));
        let erf = self.node("Erf", &[&scaled], &part("erf"), []);
        let gate = self.with_number("Add", &erf, 1.0, &part("gate"));
        let gated = self.node("Mul", &[input, &gate], &part("gated"), []);
        self.with_number("Mul", &gated, 0.5, out)
    }
}
