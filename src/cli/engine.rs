//! `endocart engine`: builds TensorRT's plans ahead of time, and lists those in the cache.

use std::io::{self, Write};

use anyhow::{Context, ensure};

use super::ConfigArg;
use crate::inference::cache::{Cache, Entry, Key};
use crate::inference::model::Model;
use crate::inference::select::{self, Backend, Loader, Settings};
use crate::inference::selftest;
use crate::inference::tensorrt::{PlanSource, TensorRt};
use crate::model::card::Precision;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build, self-test and cache a plan for each configured model, so that the daemon starts at once
    Build {
        /// Build this precision alone [default: the configured one, and the one that it falls back to]
        #[arg(long)]
        precision: Option<Precision>,
        /// Replace plans that are already cached
        #[arg(long)]
        force: bool,
    },
    /// List the cached plans
    List,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        match self.action {
            Action::Build { precision, force } => {
                build(&config.open_models(Backend::TensorRt)?, &config.inference, precision, force)
            }
            Action::List => list(&config.inference),
        }
    }
}

fn build(models: &[Model], settings: &Settings, only: Option<Precision>, force: bool) -> anyhow::Result<()> {
    ensure!(!models.is_empty(), "the configuration turns every model off, so there is nothing to build");
    let tensorrt = TensorRt::open(Cache::new(&settings.cache))
        .context("plans are built with TensorRT on the cart's own GPU; the CPU back end needs none")?;
    if force {
        // Old timings would lead to the same plan again. There may be none.
        let _ = std::fs::remove_file(Cache::new(&settings.cache).path(&Key::Timings));
    }
    let mut failed = 0;
    for model in models {
        let usual = || select::precisions(model, Backend::TensorRt, settings.precision);
        for precision in only.map_or_else(usual, |precision| vec![precision]) {
            // A failure stops nothing: the next plan is the one that the daemon will then need.
            match prepare(&tensorrt, model, precision, force) {
                Ok(key) => writeln!(io::stdout(), "{key} is cached and passes its self-test")?,
                Err(error) => {
                    log::error!("`{}` in {precision}: {error:#}", model.card.name);
                    failed += 1;
                }
            }
        }
    }
    ensure!(failed == 0, "{failed} of the plans cannot be used");
    Ok(())
}

fn prepare(tensorrt: &TensorRt, model: &Model, precision: Precision, force: bool) -> anyhow::Result<Key> {
    let PlanSource { onnx, key } = PlanSource::of(model, precision)?;
    // Not left to `load`, which makes do with a plan that could not be kept.
    if force || tensorrt.plans.cached(&key).is_none() {
        tensorrt.plans.build(&key, &onnx)?.kept?;
    }
    selftest::check(model, &mut *tensorrt.load(model, precision, &mut |_| ())?)?;
    Ok(key)
}

fn list(settings: &Settings) -> anyhow::Result<()> {
    let cache = Cache::new(&settings.cache);
    let paths = cache.plans()?;
    if paths.is_empty() {
        return Ok(writeln!(io::stdout(), "{} holds no plans", settings.cache.display())?);
    }
    let opened = TensorRt::open(cache.clone()).inspect_err(|error| log::warn!("cannot tell what is stale: {error:#}"));
    for path in paths {
        let (state, detail) = match cache.entry(&path) {
            Ok(Entry { header, bytes }) => {
                let state = match &opened {
                    Ok(tensorrt) if tensorrt.plans.platform == header.platform => "ready",
                    Ok(_) => "stale",
                    Err(_) => "unchecked",
                };
                let megabytes = bytes.len() as f64 / 1e6;
                (state, format!("{}, {megabytes:.1} MB, for {}: {}", header.key, header.platform, path.display()))
            }
            Err(error) => ("damaged", error.to_string()),
        };
        writeln!(io::stdout(), "{state:<9}  {detail}")?;
    }
    Ok(())
}
