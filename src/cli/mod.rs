//! The command line, with one file for each command.

mod analyze;
mod bench;
mod blank_colour;
mod check;
mod ctl;
mod demo;
mod devices;
mod doctor;
mod engine;
mod events;
mod latency;
mod manual;
mod model;
mod offline;
mod procedures;
mod run;
mod score;
mod simulate;
mod status;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::config::Config;
use crate::inference::tensorrt::library::Version;

static LONG_VERSION: LazyLock<String> = LazyLock::new(|| {
    let tensorrt = Version::oldest_served()
        .map_or("without TensorRT".into(), |oldest| format!("for TensorRT {oldest} and later {}.x", oldest.major()));
    format!("{} ({tensorrt})", env!("CARGO_PKG_VERSION"))
});

/// Marks and classifies lesions on live colonoscopy and EUS video. Research software, not a medical device.
#[derive(clap::Parser)]
#[command(name = "endocart", version, long_version = LONG_VERSION.as_str())]
pub enum Command {
    /// Show live video with markers, until stopped
    Run(run::Args),
    /// Find lesions in images, folders and videos, and print them as JSON lines
    Analyze(analyze::Args),
    /// Measure sensitivity and false alarms on annotated video
    Score(score::Args),
    /// Ask the running daemon how it is doing
    Status(status::Args),
    /// Work the running daemon's switches, mark its procedure, or reload its configuration
    Ctl(ctl::Args),
    /// Print the running daemon's lesions, procedures and changes of state as JSON lines, until interrupted
    Events(events::Args),
    /// Print a table of stored procedures, as CSV
    Procedures(procedures::Args),
    /// Validate a configuration and print the settings in effect
    Check(check::Args),
    /// List capture devices, monitors and pedals, as TOML to paste
    Devices,
    /// Examine this cart, and give a remedy for each fault
    Doctor(doctor::Args),
    /// Build and list TensorRT engines
    Engine(engine::Args),
    /// Import somebody else's model
    #[command(subcommand)]
    Model(model::Command),
    /// Run the daemon on a built-in phantom or a recording, and print its delays
    Demo(demo::Args),
    /// Measure the delays of any video box from the pixels that go in and come out
    Latency(Box<latency::Args>),
    /// Time each stage of the work on a frame, for each model, precision and back end
    Bench(bench::Args),
    /// Write phantom stills with their masks and a manifest
    Simulate(simulate::Args),
    #[command(hide = true)]
    AnalysisProcess { request: String },
    #[command(hide = true)]
    RecorderProcess { request: String },
    #[command(hide = true)]
    FirstRunStep {
        step: crate::doctor::first_run::Step,
        #[command(flatten)]
        config: ConfigArg,
    },
    #[command(hide = true)]
    Manual { folder: PathBuf },
    #[command(hide = true)]
    BlankColour(ConfigArg),
}

#[derive(clap::Args)]
pub struct ConfigArg {
    /// The TOML configuration [default: /etc/endocart/cart.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    fn load(&self) -> anyhow::Result<Config> {
        Ok(Config::load(self.named())?)
    }

    fn named(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    fn socket(&self) -> anyhow::Result<PathBuf> {
        Ok(Config::socket(self.named())?)
    }
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Run(args) => args.run(),
            Self::Analyze(args) => args.run(),
            Self::Score(args) => args.run(),
            Self::Status(args) => args.run(),
            Self::Ctl(args) => args.run(),
            Self::Events(args) => args.run(),
            Self::Procedures(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Devices => devices::run(),
            Self::Doctor(args) => args.run(),
            Self::Engine(args) => args.run(),
            Self::Model(command) => command.run(),
            Self::Demo(args) => args.run(),
            Self::Latency(args) => args.run(),
            Self::Bench(args) => args.run(),
            Self::Simulate(args) => args.run(),
            Self::AnalysisProcess { request } => crate::daemon::analysis::child::run(&request),
            Self::RecorderProcess { request } => crate::daemon::recorder::child::run(&request),
            Self::FirstRunStep { step, config } => step.run(config.named()),
            Self::Manual { folder } => manual::write(&folder),
            Self::BlankColour(config) => blank_colour::print(&config),
        }
    }
}
