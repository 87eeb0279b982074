//! `endocart bench`

mod stages;

use std::time::Instant;

use anyhow::{bail, ensure};
use clap::ValueEnum;
use serde::Serialize;

use self::stages::{Signal, Times};
use super::ConfigArg;
use crate::inference::cache::Cache;
use crate::inference::model::Model;
use crate::inference::select::{Backend, LoadStage, Settings};
use crate::inference::tensorrt::TensorRt;
use crate::latency::pictures::{self, Pair};
use crate::latency::stamp::{MachineStamp, ModelStamp};
use crate::model::card::{Mode, Precision};
use crate::os::program;
use crate::overlay::Style;
use crate::pipeline::analyser::Analyser;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Only this model [default: both]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// Only this precision [default: all that the model offers]
    #[arg(long, value_enum, ignore_case = true)]
    precision: Option<Precision>,
    /// Also time PAL and 4K, and every pixel format [default: 1080p UYVY alone]
    #[arg(long)]
    all_signals: bool,
    /// Frames to time for each row
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frames: u32,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Table {
    machine: MachineStamp,
    models: Vec<ModelStamp>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    model: String,
    backend: Backend,
    precision: Precision,
    signal: String,
    /// With the self-test, and with building a plan that is not cached.
    load_s: f64,
    median_ms: Times,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load()?;
        let style = config.markers.style(&config.labels)?;
        let backends = backends(&config.inference);
        let mut table = Table { machine: MachineStamp::this(), models: Vec::new(), rows: Vec::new() };
        let mut failures = 0;
        for mode in Mode::ALL.into_iter().filter(|&mode| self.mode.is_none_or(|only| only == mode)) {
            let Some(by_backend) = config.models.open(mode)? else { continue };
            let mut models: Vec<_> = backends.iter().map(|&backend| by_backend.for_backend(backend)).collect();
            models.dedup_by(|a, b| a.card == b.card);
            table.models.extend(models.into_iter().map(ModelStamp::from));
            let pairs = pictures::phantoms(mode);
            for &backend in &backends {
                let model = by_backend.for_backend(backend);
                for precision in self.precisions(model) {
                    let settings = Settings { backend, precision, ..config.inference.clone() };
                    match self.time_engine(model, &settings, &style, &pairs[..1]) {
                        Ok(rows) => table.rows.extend(rows),
                        Err(error) => {
                            log::error!("`{}` on {backend} in {precision} was not timed: {error:#}", model.card.name);
                            failures += 1;
                        }
                    }
                }
            }
        }
        ensure!(!table.rows.is_empty() || failures > 0, "no configured model offers what was asked for");
        program::print(if self.json { serde_json::to_string_pretty(&table)? } else { table.to_string() })?;
        ensure!(failures == 0, "{failures} of the engines could not be timed");
        Ok(())
    }

    fn precisions(&self, model: &Model) -> Vec<Precision> {
        let is_wanted = |&precision: &Precision| self.precision.is_none_or(|only| only == precision);
        Precision::value_variants().iter().copied().filter(is_wanted).filter(|&it| model.offers(it)).collect()
    }

    /// One row for each signal.
    fn time_engine(
        &self,
        model: &Model,
        settings: &Settings,
        style: &Style,
        pairs: &[Pair],
    ) -> anyhow::Result<Vec<Row>> {
        let &Settings { backend, precision, .. } = settings;
        let name = &model.card.name;
        let began = Instant::now();
        let mut analyser = Analyser::load(model, settings, &mut |stage| {
            if stage == LoadStage::Building {
                log::info!("building `{name}` in {precision}, which takes minutes");
            }
        })?;
        let load_s = began.elapsed().as_millis() as f64 / 1e3;
        // A fallback's times would pass for those of the engine that was asked for.
        if let Some(reason) = &analyser.choice.fallback {
            bail!("{reason}");
        }
        let row = |signal: Signal| {
            let median_ms = stages::time(&mut analyser, style, &signal.stage(pairs), self.frames)?;
            Ok(Row { model: name.clone(), backend, precision, signal: signal.to_string(), load_s, median_ms })
        };
        Signal::list(self.all_signals).into_iter().map(row).collect()
    }
}

/// Those that the settings allow and this machine has.
fn backends(settings: &Settings) -> Vec<Backend> {
    if settings.backend != Backend::Auto {
        return vec![settings.backend];
    }
    let gpu = TensorRt::open(Cache::new(&settings.cache));
    let gpu = gpu.inspect_err(|error| log::info!("TensorRT is not timed: {error:#}"));
    gpu.ok().map(|_| Backend::TensorRt).into_iter().chain([Backend::Cpu]).collect()
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let MachineStamp { hardware, system, endocart, .. } = &self.machine;
        writeln!(f, "endocart {endocart} on {hardware}; {system}\nMedian milliseconds a frame.\n")?;
        let width = self.rows.iter().map(|row| row.model.chars().count()).fold(5, usize::max);
        write!(f, "{:width$}  {:<14} {:<15}", "model", "runs on", "signal")?;
        Times::default().named().iter().try_for_each(|(name, _)| write!(f, "{name:>9}"))?;
        write!(f, "{:>9}", "load (s)")?;
        self.rows.iter().try_for_each(|row| {
            write!(
                f,
                "\n{:width$}  {:<14} {:<15}",
                row.model,
                format!("{} {}", row.backend, row.precision),
                row.signal
            )?;
            row.median_ms.named().iter().try_for_each(|(_, time)| write!(f, "{time:>9.2}"))?;
            write!(f, "{:>9.1}", row.load_s)
        })
    }
}
