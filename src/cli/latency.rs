//! `endocart latency`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::config::Config;
use crate::latency::budgets::Budgets;
use crate::latency::pictures::{self, Pair};
use crate::latency::report::{self, Calibration, Report};
use crate::latency::session::{self, Plan};
use crate::latency::spread::milliseconds;
use crate::latency::stamp::Subject;
use crate::model::card::Mode;
use crate::os::program;
use crate::pixels::still;

const LONGEST_RUN: f64 = 24.0 * 3600.0;
/// By default a lesion stays for this long after the box has confirmed it.
const HOLD_MS: f64 = 500.0;
/// Assumed of a box whose confirmation time is not given.
const USUAL_CONFIRMATION_MS: f64 = 100.0;

#[derive(clap::Args)]
pub struct Args {
    /// The GStreamer sink that feeds the box. Caps before it choose the format [default format: 1080p60 UYVY]
    #[arg(long, value_name = "PIPELINE")]
    stimulus: String,
    /// The GStreamer source that sees the box's output
    #[arg(long, value_name = "PIPELINE")]
    sensor: String,
    /// How long to measure, after the warm-up
    #[arg(long, value_name = "N", default_value = "20", value_parser = seconds)]
    seconds: Duration,
    /// Print JSON in place of the summary
    #[arg(long)]
    json: bool,
    /// Also write the report as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The JSON of a run over a plain cable, whose delay is subtracted
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Limits in TOML; a miss gives exit status 1
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    /// What to call the box in the report
    #[arg(long)]
    name: Option<String>,
    /// The box's configuration, if it is an endocart: for its confirmation time, mode and model
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How long the box watches a new lesion before it marks it, to be shown apart
    #[arg(long, value_name = "MS")]
    confirm_ms: Option<u16>,
    /// Which phantom to show [default: the configuration's mode, or colon]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// A picture without a lesion, in place of the phantom
    #[arg(long, value_name = "IMAGE", requires = "lesion")]
    clear: Option<PathBuf>,
    /// A picture with a lesion
    #[arg(long, value_name = "IMAGE", requires_all = ["clear", "lesion_box"])]
    lesion: Option<PathBuf>,
    /// Where that lesion is, in pixels of its picture
    #[arg(long, value_name = "X,Y,W,H", value_delimiter = ',', requires = "lesion")]
    lesion_box: Vec<u16>,
    /// How long each lesion stays [default: 500, plus the confirmation]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u16).range(100..))]
    hold_ms: Option<u16>,
    /// How long to wait for the first frame to come back
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    wait: Duration,
    /// How long to wait, after that, for the first marker
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    warm_up: Duration,
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=LONGEST_RUN).contains(seconds));
    seconds.map(Duration::from_secs_f64).with_context(|| format!("give a number of seconds up to {LONGEST_RUN}"))
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(!self.seconds.is_zero() && !self.wait.is_zero(), "--seconds and --wait must be more than 0");
        let budgets = self.budgets.as_deref().map(Budgets::read).transpose()?.unwrap_or_default();
        let calibration = self.calibration.as_deref().map(Calibration::read).transpose()?;
        let config = self.config.as_deref().map(|path| Config::load(Some(path))).transpose()?;
        if let Some(page) = &self.html {
            self.check_page(page)?;
        }
        let subject = self.subject(config.as_ref())?;
        let confirmation_ms = subject.confirmation_ms.or(config.as_ref().map(configured_confirmation_ms));
        let pairs = self.pairs(self.mode.or(config.and_then(|config| config.mode.fixed())).unwrap_or(Mode::Colon))?;
        let hold_ms = self.hold_ms.map_or(HOLD_MS + confirmation_ms.unwrap_or(USUAL_CONFIRMATION_MS), f64::from);
        let plan = Plan {
            stimulus: self.stimulus,
            sensor: self.sensor,
            length: self.seconds,
            wait: self.wait,
            warm_up: self.warm_up,
            hold: Duration::from_secs_f64(hold_ms / 1e3),
        };
        let record = session::run(&plan, &pairs, calibration.as_ref())?;
        let (report, detail) = Report::new(&plan, &record, subject, calibration.as_ref(), &budgets)?;
        program::print(if self.json { serde_json::to_string_pretty(&report)? } else { report.to_string() })?;
        if let Some(path) = &self.html {
            let page = report::page(&report, &detail)?;
            std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let missed: Vec<_> = report.missed_budgets().map(|result| result.figure.as_str()).collect();
        ensure!(missed.is_empty(), "the budget was missed for {}", missed.join(", "));
        Ok(())
    }

    /// Beforehand, so that a long run is not lost to a mistyped name.
    fn check_page(&self, page: &Path) -> anyhow::Result<()> {
        let folder = page.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        ensure!(folder.is_dir() && !page.is_dir(), "--html {}: name a file in a folder that exists", page.display());
        let inputs = [&self.budgets, &self.calibration, &self.config, &self.clear, &self.lesion];
        inputs.into_iter().flatten().try_for_each(|input| super::analyze::refuse_to_overwrite(input, page))
    }

    fn subject(&self, config: Option<&Config>) -> anyhow::Result<Subject> {
        let models = config.map(|config| config.open_models(config.inference.backend)).transpose()?.unwrap_or_default();
        // With calibrated scores the wait depends on the lesion, so there is no one time to take off the delay.
        let wait_varies = models.iter().any(|model| model.card.calibration.is_some());
        let configured = config.map(configured_confirmation_ms).filter(|&wait| wait == 0.0 || !wait_varies);
        Ok(Subject {
            name: self.name.clone(),
            confirmation_ms: self.confirm_ms.map(f64::from).or(configured),
            models: models.iter().map(Into::into).collect(),
            configuration: config.map(toml::to_string).transpose()?,
        })
    }

    fn pairs(&self, mode: Mode) -> anyhow::Result<Vec<Pair>> {
        let (Some(clear), Some(lesion)) = (&self.clear, &self.lesion) else { return Ok(pictures::phantoms(mode)) };
        let clear = still::open(clear)?;
        let lesion = still::open(lesion)?;
        let sides = <[u16; 4]>::try_from(&self.lesion_box[..]).context("--lesion-box takes X,Y,W,H")?;
        let [x, y, width, height] = sides.map(u32::from);
        let fits = width > 0 && height > 0 && x + width <= lesion.width() && y + height <= lesion.height();
        ensure!(fits, "--lesion-box must lie within the picture's {}×{} pixels", lesion.width(), lesion.height());
        Ok(vec![Pair { clear, lesion, bounds: euclid::rect(x, y, width, height) }])
    }
}

fn configured_confirmation_ms(config: &Config) -> f64 {
    milliseconds(config.markers.confirm()).round()
}
