//! The operations that networks are made of.

use std::collections::BTreeMap;

use endocart::model::card::InputSize;

/// ImageNet's channel statistics, which the pretrained backbones expect.
pub const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// Added to the peak that Grad-CAM is divided by, so that an empty map stays empty. FP16 can hold it.
pub const LEAST_PEAK: f32 = 1e-3;

/// The result of a step, by the step's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value(pub usize);

/// Channels, height and width at the exported size. In tch a network also runs at other sizes.
pub type Shape = [i64; 3];

#[derive(Clone, Debug)]
pub struct Conv {
    pub name: String,
    pub channels: i64,
    pub kernel: i64,
    pub stride: i64,
    /// The name of the batch norm that follows. Without one there is a bias.
    pub norm: Option<String>,
    /// A last layer, which is never quantised and trains in float32.
    pub last: bool,
    /// Its batch norm starts at zero, so that the branch which it ends adds nothing at first.
    pub starts_silent: bool,
    /// Where its bias starts, if it has one.
    pub first_bias: f64,
    /// A transformer's linear layer, which is a 1×1 convolution on tokens.
    pub on_tokens: bool,
    /// Each channel of the result is multiplied by a learned factor.
    pub gain: bool,
}

#[derive(Clone, Debug)]
pub enum Op {
    Image,
    Normalise,
    Conv(Conv),
    Relu,
    Sigmoid,
    /// Over channels.
    Softmax,
    Add,
    /// An addition whose second input is a skip connection, which INT8 quantises.
    Residual,
    MaxPool {
        kernel: i64,
        stride: i64,
        padding: i64,
    },
    /// Bilinear, to the height and width of the second input.
    Resize,
    /// Each four channels become one, of twice the height and width.
    Spread,
    /// Along channels.
    Concat,
    /// Over positions.
    Mean,
    /// Features times one plus the sum of the other inputs, which are maps of one channel.
    Enhance,
    /// Of weights `[Q, H, W]` and features `[K, H, W]`, the weighted mean over positions: `[Q, K, 1]`.
    Project,
    /// Swaps channels and height.
    Transpose,
    /// Of nodes `[K, Q, 1]` and weights `[Q, H, W]`, the weighted mean over nodes: `[K, H, W]`.
    Unproject,
    /// A learned class token, then a token for each position of a map, with a learned bias for that position. Tokens
    /// have the shape `[channels, tokens, 1]` here, and `[N, tokens, channels]` in tch and ONNX.
    Tokens(String),
    /// All tokens but the first become a map again, like the second input.
    Grid,
    /// Over the channels of each token.
    LayerNorm(String),
    /// Of queries, keys and values.
    Attention {
        heads: i64,
    },
    Gelu,
    /// Of the class activation maps of the named layer, Grad-CAM as it is usually shown: without the layer's bias,
    /// cut off at zero, and each divided by its own peak.
    GradCam(String),
    /// Of maps and their classes' scores, the map of the best class; zero if that is `except`.
    WinningMap {
        except: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub inputs: Vec<Value>,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub steps: Vec<Step>,
    /// The exported outputs, by their names in the model contract.
    pub outputs: BTreeMap<&'static str, Value>,
    /// What the losses read, under the name of the output that each leads to.
    pub logits: BTreeMap<&'static str, Value>,
}

impl Conv {
    /// A convolution with a batch norm, padded to keep the size.
    pub fn normed(name: &str, channels: i64, kernel: i64) -> Self {
        Self { kernel, norm: Some(format!("{name}.norm")), ..Self::biased(name, channels) }
    }

    /// A 1×1 convolution with a bias.
    pub fn biased(name: &str, channels: i64) -> Self {
        Self {
            name: name.into(),
            channels,
            kernel: 1,
            stride: 1,
            norm: None,
            last: false,
            starts_silent: false,
            first_bias: 0.0,
            on_tokens: false,
            gain: false,
        }
    }

    /// A 1×1 convolution with a bias, to end a branch.
    pub fn last(name: &str, channels: i64) -> Self {
        Self { last: true, ..Self::biased(name, channels) }
    }

    /// What it takes for the stride alone to set the size of the result.
    pub fn padding(&self) -> i64 {
        (self.kernel - self.stride + 1) / 2
    }
}

impl Network {
    /// An empty network, and its input image.
    pub fn new(size: InputSize) -> (Self, Value) {
        let image = Step { op: Op::Image, inputs: Vec::new(), shape: [3, size.height.into(), size.width.into()] };
        (Self { steps: vec![image], outputs: BTreeMap::new(), logits: BTreeMap::new() }, Value(0))
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.steps[value.0].shape
    }

    /// Appends a step.
    pub fn apply(&mut self, op: Op, inputs: &[Value]) -> Value {
        let [channels, height, width] = self.shape(inputs[0]);
        let slide = |side: i64, kernel: i64, stride: i64, padding: i64| (side + 2 * padding - kernel) / stride + 1;
        let shape = match op {
            Op::Conv(ref conv @ Conv { channels, kernel, stride, .. }) => {
                [channels, slide(height, kernel, stride, conv.padding()), slide(width, kernel, stride, conv.padding())]
            }
            Op::MaxPool { kernel, stride, padding } => {
                [channels, slide(height, kernel, stride, padding), slide(width, kernel, stride, padding)]
            }
            Op::Concat => [inputs.iter().map(|&input| self.shape(input)[0]).sum(), height, width],
            Op::Tokens(_) => [channels, 1 + height * width, 1],
            Op::Resize | Op::Unproject | Op::Grid => [channels, self.shape(inputs[1])[1], self.shape(inputs[1])[2]],
            Op::Spread => [channels / 4, 2 * height, 2 * width],
            Op::Mean => [channels, 1, 1],
            Op::Project => [channels, self.shape(inputs[1])[0], 1],
            Op::Transpose => [height, channels, width],
            Op::WinningMap { .. } => [1, height, width],
            _ => [channels, height, width],
        };
        self.steps.push(Step { op, inputs: inputs.into(), shape });
        Value(self.steps.len() - 1)
    }

    pub fn conv(&mut self, input: Value, conv: Conv) -> Value {
        self.apply(Op::Conv(conv), &[input])
    }

    pub fn conv_relu(&mut self, input: Value, conv: Conv) -> Value {
        let output = self.conv(input, conv);
        self.apply(Op::Relu, &[output])
    }

    /// Brings `input` to the height and width of `like`.
    pub fn resize(&mut self, input: Value, like: Value) -> Value {
        if self.shape(input)[1..] == self.shape(like)[1..] { input } else { self.apply(Op::Resize, &[input, like]) }
    }

    /// Each convolution, with the shape of its weights.
    pub fn convs(&self) -> impl Iterator<Item = (&Conv, [i64; 4])> {
        self.steps.iter().filter_map(|step| match &step.op {
            Op::Conv(conv) => Some((conv, [conv.channels, self.shape(step.inputs[0])[0], conv.kernel, conv.kernel])),
            _ => None,
        })
    }
}
