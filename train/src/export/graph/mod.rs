//! What each operation means in ONNX nodes.

mod transformer;

use endocart::inference::onnx::proto::{
    self, Attribute, FLOAT, Graph, INT8, INT64, ModelProto, Node, OperatorSet, ValueInfo,
};
use endocart::model::outputs::INPUT;
use tch::{Kind, Tensor};

use super::calibration::Ranges;
use crate::network::Network;
use crate::network::graph::{Conv, DEVIATION, LEAST_PEAK, MEAN, Op, Step, Value};
use crate::network::weights::Weights;

/// The newest that TensorRT 10.3 reads in full, and the IR version that goes with it.
const OPSET: i64 = 19;
const IR_VERSION: i64 = 9;

/// The network with its batch norms folded: in float32, or with `ranges` in INT8.
pub fn write(network: &Network, weights: &Weights, ranges: Option<&Ranges>) -> Graph {
    let mut writer = Writer { network, weights, ranges, graph: Graph { name: "endocart".into(), ..Graph::default() } };
    let dims = |value| [&[1], &network.shape(value)[..]].concat();
    writer.graph.input.push(ValueInfo::float(INPUT, &dims(Value(0))));
    for (index, step) in network.steps.iter().enumerate() {
        writer.step(step, &writer.name(Value(index)));
    }
    for (&name, &value) in &network.outputs {
        let (op, rank) = if matches!(name, "classes" | "inside") { ("Flatten", 2) } else { ("Identity", 4) };
        writer.node(op, &[&writer.name(value)], name, []);
        writer.graph.output.push(ValueInfo::float(name, &dims(value)[..rank]));
    }
    writer.graph
}

pub fn to_file(graph: Graph) -> Vec<u8> {
    let opset_import = vec![OperatorSet { domain: String::new(), version: OPSET }];
    ModelProto {
        ir_version: IR_VERSION,
        producer_name: "endocart-train".into(),
        graph: Some(graph),
        opset_import,
        ..Default::default()
    }
    .to_bytes()
}

/// A tensor's values in row-major order.
pub fn values(tensor: &Tensor) -> Vec<f32> {
    Vec::try_from(tensor.to_kind(Kind::Float).contiguous().view(-1)).expect("a flat float32 tensor")
}

struct Writer<'a> {
    network: &'a Network,
    weights: &'a Weights,
    ranges: Option<&'a Ranges>,
    graph: Graph,
}

impl Writer<'_> {
    fn name(&self, value: Value) -> String {
        match &self.network.steps[value.0].op {
            Op::Image => INPUT.into(),
            Op::Conv(conv) => conv.name.clone(),
            _ => format!("step{}", value.0),
        }
    }

    fn node(&mut self, op: &str, inputs: &[&str], output: &str, attributes: impl Into<Vec<Attribute>>) -> String {
        self.graph.node.push(Node::new(op, inputs, output, attributes.into()));
        output.into()
    }

    fn constant<T: bytemuck::NoUninit>(&mut self, name: String, kind: i32, dims: &[i64], values: &[T]) -> String {
        self.graph.initializer.push(proto::Tensor::new(&name, kind, dims, values));
        name
    }

    fn integers(&mut self, name: String, values: &[i64]) -> String {
        self.constant(name, INT64, &[values.len() as i64], values)
    }

    fn by_channel(&mut self, name: String, values: &[f32]) -> String {
        self.constant(name, FLOAT, &[1, values.len() as i64, 1, 1], values)
    }

    /// The name of `value` after Q/DQ, which all its readers share.
    fn quantised(&mut self, value: Value) -> String {
        let name = self.name(value);
        let Some(ranges) = self.ranges else { return name };
        let result = format!("{name}/dq");
        if self.graph.node.iter().all(|node| node.name != result) {
            let mut source = name.clone();
            if let Some((balance, stored)) = ranges[&value].balance.as_ref().zip(self.network.balance_name(value)) {
                let balance = self.constant(stored, FLOAT, &balance.size(), &values(balance));
                source = self.node("Mul", &[&name, &balance], &format!("{name}/balanced"), []);
            }
            let scale = self.constant(format!("{name}/scale"), FLOAT, &[], &[ranges[&value].limit / 127.0]);
            let zero = self.constant(format!("{name}/zero"), INT8, &[], &[0_i8]);
            let rounded = self.node("QuantizeLinear", &[&source, &scale, &zero], &format!("{name}/q"), []);
            self.node("DequantizeLinear", &[&rounded, &scale, &zero], &result, []);
        }
        result
    }

    fn step(&mut self, step: &Step, out: &str) {
        let quantised = step.quantised_input();
        let names = (0..)
            .zip(&step.inputs)
            .map(|(index, &input)| if quantised == Some(index) { self.quantised(input) } else { self.name(input) });
        let names: Vec<String> = names.collect();
        let inputs: Vec<&str> = names.iter().map(String::as_str).collect();
        let part = |part: &str| format!("{out}/{part}");
        match step.op {
            Op::Image => return,
            Op::Normalise => {
                let (mean, deviation) =
                    (self.by_channel(part("mean"), &MEAN), self.by_channel(part("deviation"), &DEVIATION));
                let centred = self.node("Sub", &[inputs[0], &mean], &part("centred"), []);
                self.node("Div", &[&centred, &deviation], out, [])
            }
            Op::Conv(ref conv) => self.conv(conv, step.inputs[0], inputs[0]),
            Op::Relu => self.node("Relu", &inputs, out, []),
            Op::Sigmoid => self.node("Sigmoid", &inputs, out, []),
            Op::Softmax => self.node("Softmax", &inputs, out, [Attribute::int("axis", 1)]),
            Op::Add | Op::Residual => self.node("Add", &inputs, out, []),
            Op::MaxPool { kernel, stride, padding } => {
                self.node("MaxPool", &inputs, out, window(kernel, stride, padding))
            }
            Op::Resize => {
                let sizes = self.integers(part("sizes"), &[&[1], &step.shape[..]].concat());
                let how = [
                    Attribute::text("mode", "linear"),
                    Attribute::text("coordinate_transformation_mode", "half_pixel"),
                ];
                self.node("Resize", &[inputs[0], "", "", &sizes], out, how)
            }
            Op::Spread => self.node(
                "DepthToSpace",
                &inputs,
                out,
                [Attribute::int("blocksize", 2), Attribute::text("mode", "CRD")],
            ),
            Op::Concat => self.node("Concat", &inputs, out, [Attribute::int("axis", 1)]),
            Op::Mean => self.node("GlobalAveragePool", &inputs, out, []),
            Op::Enhance => {
                let mut gain = self.constant(part("one"), FLOAT, &[1; 4], &[1.0_f32]);
                for (index, map) in inputs[1..].iter().enumerate() {
                    gain = self.node("Add", &[map, &gain], &part(&format!("gain{index}")), []);
                }
                self.node("Mul", &[inputs[0], &gain], out, [])
            }
            Op::Project | Op::Unproject => self.mean_product(step, &inputs, out),
            Op::Transpose => self.transpose(inputs[0], &[0, 2, 1, 3], out),
            Op::Tokens(ref name) => self.tokens(name, step.shape, inputs[0], out),
            Op::Grid => self.grid(step.shape, inputs[0], out),
            Op::LayerNorm(ref name) => self.layer_norm(name, inputs[0], out),
            Op::Attention { heads } => self.attention(step.shape, heads, &inputs, out),
            Op::Gelu => self.gelu(inputs[0], out),
            Op::GradCam(ref layer) => self.grad_cam(layer, inputs[0], out),
            Op::WinningMap { except } => {
                let channels = self.integers(part("axes"), &[1]);
                let allowed: Vec<f32> =
                    (0..self.network.shape(step.inputs[1])[0]).map(|class| f32::from(class != except as i64)).collect();
                let allowed = self.by_channel(part("allowed"), &allowed);
                let best = self.node("ReduceMax", &[inputs[1], &channels], &part("best"), []);
                let wins = self.node("Equal", &[inputs[1], &best], &part("wins"), []);
                let one_hot = self.node("Cast", &[&wins], &part("one-hot"), [Attribute::int("to", FLOAT.into())]);
                let gate = self.node("Mul", &[&one_hot, &allowed], &part("gate"), []);
                let gated = self.node("Mul", &[inputs[0], &gate], &part("gated"), []);
                self.node("ReduceMax", &[&gated, &channels], out, [])
            }
        };
    }

    fn grad_cam(&mut self, layer: &str, maps: &str, out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let bias = self.by_channel(part("bias"), &values(&self.weights.get(layer, "bias").detach()));
        let unbiased = self.node("Sub", &[maps, &bias], &part("unbiased"), []);
        let positive = self.node("Relu", &[&unbiased], &part("positive"), []);
        let positions = self.integers(part("axes"), &[2, 3]);
        let peak = self.node("ReduceMax", &[&positive, &positions], &part("peak"), []);
        let least = self.constant(part("least"), FLOAT, &[1; 4], &[LEAST_PEAK]);
        let divisor = self.node("Add", &[&peak, &least], &part("divisor"), []);
        self.node("Div", &[&positive, &divisor], out, [])
    }

    fn reshape(&mut self, input: &str, dims: &[i64], out: &str) -> String {
        let dims = self.integers(format!("{out}/dims"), dims);
        self.node("Reshape", &[input, &dims], out, [])
    }

    fn transpose(&mut self, input: &str, order: &[i64], out: &str) -> String {
        self.node("Transpose", &[input], out, [Attribute::ints("perm", order)])
    }

    /// A matrix product over the number of its terms. Dividing first keeps every partial sum within FP16's range.
    fn mean_product(&mut self, step: &Step, inputs: &[&str], out: &str) -> String {
        let part = |part: &str| format!("{out}/{part}");
        let [left, right] = [0, 1].map(|index| {
            let [channels, height, width] = self.network.shape(step.inputs[index]);
            [1, channels, height * width]
        });
        let share = self.constant(part("share"), FLOAT, &[1; 3], &[1.0 / left[2] as f32]);
        let left = self.reshape(inputs[0], &left, &part("left"));
        let left = self.node("Mul", &[&left, &share], &part("shares"), []);
        let mut right = self.reshape(inputs[1], &right, &part("right"));
        if matches!(step.op, Op::Project) {
            right = self.transpose(&right, &[0, 2, 1], &part("columns"));
        }
        let product = self.node("MatMul", &[&left, &right], &part("product"), []);
        self.reshape(&product, &[&[1], &step.shape[..]].concat(), out)
    }

    /// Whatever the precision, the weight that the convolution reads is named `<layer>.weight`, which is how
    /// training finds it again.
    fn conv(&mut self, conv: &Conv, source: Value, input: &str) -> String {
        let (weight, bias) = self.weights.folded(conv);
        let mut weight = if conv.on_tokens { weight.flatten(1, 3) } else { weight };
        if let Some(balance) = self.ranges.and_then(|ranges| ranges.get(&source)?.balance.as_ref()) {
            weight = &weight / balance;
        }
        let (dims, name) = (weight.size(), format!("{}.weight", conv.name));
        if self.ranges.is_some() && !conv.last {
            let weight = weight.flatten(1, -1);
            let scales = weight.abs().amax(1, true).clamp_min(1e-8) / 127.0;
            let integers: Vec<i8> = values(&(&weight / &scales).round()).iter().map(|&value| value as i8).collect();
            let integers = self.constant(format!("{name}/int8"), INT8, &dims, &integers);
            let scales = self.constant(format!("{name}/scale"), FLOAT, &dims[..1], &values(&scales));
            let zeros = self.constant(format!("{name}/zero"), INT8, &dims[..1], &vec![0_i8; dims[0] as usize]);
            self.node("DequantizeLinear", &[&integers, &scales, &zeros], &name, [Attribute::int("axis", 0)]);
        } else {
            self.constant(name.clone(), FLOAT, &dims, &values(&weight));
        }
        let bias = self.constant(format!("{}.bias", conv.name), FLOAT, &dims[..1], &values(&bias));
        if conv.on_tokens {
            let columns = self.transpose(&name, &[1, 0], &format!("{name}/columns"));
            let product = self.node("MatMul", &[input, &columns], &format!("{}/product", conv.name), []);
            return self.node("Add", &[&product, &bias], &conv.name, []);
        }
        self.node("Conv", &[input, &name, &bias], &conv.name, window(conv.kernel, conv.stride, conv.padding()))
    }
}

fn window(kernel: i64, stride: i64, padding: i64) -> [Attribute; 3] {
    [
        Attribute::ints("kernel_shape", &[kernel; 2]),
        Attribute::ints("strides", &[stride; 2]),
        Attribute::ints("pads", &[padding; 4]),
    ]
}
