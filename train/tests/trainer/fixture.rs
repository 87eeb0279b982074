//! Small tensors, networks and data sets.

use std::path::{Path, PathBuf};
use std::process::Command;

use endocart::model::card::{InputSize, Mode};
use endocart::phantom;
use endocart_train::data::batch::{Batch, Task};
use endocart_train::data::manifest::{Label, Row, Split};
use endocart_train::export::graph::values;
use endocart_train::network::graph::{Network, Shape, Value};
use endocart_train::network::weights::{Weights, assign};
use endocart_train::recipe::Recipe;
use tch::{Device, Kind, Tensor};

pub const CPU: (Kind, Device) = (Kind::Float, Device::Cpu);
/// The change to a recipe that gives it the smallest transformer.
pub const TRANSFORMER: (&str, &str) = ("depth = 18", "backbone = \"dinov2\", depth = 2");

/// libtorch has one generator, which tests that run side by side would otherwise draw from in any order.
pub fn seeded<T>(seed: i64, draw: impl FnOnce() -> T) -> T {
    static GENERATOR: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = GENERATOR.lock().unwrap();
    tch::manual_seed(seed);
    draw()
}

pub fn tensor<const N: usize>(shape: [i64; N], values: &[f32]) -> Tensor {
    Tensor::from_slice(values).view(shape.as_slice())
}

#[track_caller]
pub fn assert_near(found: &Tensor, expected: &[f32]) {
    let found = values(&found.detach());
    let near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(near), "{found:?} is not {expected:?}");
}

pub fn largest_difference(a: &Tensor, b: &Tensor) -> f64 {
    (a - b).abs().max().double_value(&[])
}

/// An empty network whose input has any shape.
pub fn network_on(shape: Shape) -> (Network, Value) {
    let (mut network, input) = Network::new(InputSize { width: 1, height: 1 });
    network.steps[0].shape = shape;
    (network, input)
}

/// Sets the weight of a 1×1 convolution, a row for each output channel.
pub fn set_weight(weights: &Weights, layer: &str, rows: &[f32]) {
    let weight = weights.get(layer, "weight");
    assign(weight, &Tensor::from_slice(rows).view_as(weight));
}

/// Random images, each with a lesion and a wall in its left half. `classes` is `[images, classes]`.
pub fn batch(classes: Tensor) -> Batch {
    let count = classes.size()[0];
    let half = || Tensor::arange(64, CPU).lt(32).to_kind(Kind::Float).expand([count, 1, 64, 64], false).contiguous();
    let known = || Tensor::ones([count], CPU);
    let images = seeded(1, || Tensor::rand([count, 3, 64, 64], CPU));
    Batch {
        task: Task::Joint,
        images,
        lesion: half(),
        wall: half(),
        lesion_known: known(),
        wall_known: known(),
        inside: known(),
        guest: half() * 0.0,
        guest_classes: classes.zeros_like(),
        classes,
    }
}

/// A row whose image is never opened.
pub fn row(group: usize, split: Split) -> Row {
    Row { label: Label::Normal, ..Row::new(PathBuf::new(), group.to_string(), split) }
}

/// The smallest recipe that still has every part. Each of `changes` replaces a piece of its text.
pub fn recipe_text(mode: Mode, changes: &[(&str, &str)]) -> String {
    let classes = match mode {
        Mode::Colon => r#"["normal", "non-neoplastic", "neoplastic"]"#,
        Mode::Eus => r#"["MM", "SM", "PM"]"#,
    };
    let text = format!(
        r#"start = "random"
        network = {{ mode = "{mode}", depth = 18, input = {{ width = 64, height = 64 }}, classes = {classes}, decoder = 8 }}
        schedule = {{ epochs = 2, batch = 4, rate = 1e-3, decay = "one-cycle", weight_decay = 0.05 }}
        augment = {{ warp = 0.5, uneven = 0.5 }}
        card = {{ name = "tiny", terms = "None", simulated = true }}
        data = {{ validation = 0.25, sets = [{{ manifest = "set/manifest.csv", credit = "A phantom" }}] }}"#
    );
    changes.iter().fold(text, |text, (from, to)| {
        assert!(text.contains(from), "the recipe has no `{from}`");
        text.replace(from, to)
    })
}

pub fn recipe(mode: Mode, changes: &[(&str, &str)]) -> Recipe {
    toml::from_str(&recipe_text(mode, changes)).unwrap()
}

/// A folder with sixteen phantom stills, in which the real binary runs.
pub struct Project {
    folder: tempfile::TempDir,
    mode: Mode,
}

impl Project {
    pub fn new(mode: Mode) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), mode };
        let still = if mode == Mode::Colon { phantom::colon::still } else { phantom::eus::still };
        phantom::write_set((0..16).map(|seed| (seed, still(seed))), &project.path("set")).unwrap();
        project.write_recipe("tiny.toml", &[]);
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write_recipe(&self, name: &str, changes: &[(&str, &str)]) {
        std::fs::write(self.path(name), recipe_text(self.mode, changes)).unwrap();
    }

    fn output(&self, arguments: &str, succeeds: bool) -> [String; 2] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_endocart-train"));
        let on_cpu = (!arguments.contains("manifest ")).then_some("--cpu");
        command.args(arguments.split(' ')).args(on_cpu).env("OMP_NUM_THREADS", "1").current_dir(self.folder.path());
        let output = command.output().unwrap();
        let [printed, logged] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(i32::from(!succeeds)), "`{arguments}` logged: {logged}");
        [printed, logged]
    }

    /// Runs a command that must succeed, and returns what it printed and what it logged.
    pub fn run(&self, arguments: &str) -> [String; 2] {
        self.output(arguments, true)
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, reason: &str) {
        let [_, logged] = self.output(arguments, false);
        assert!(logged.contains(reason), "{logged}");
    }
}
