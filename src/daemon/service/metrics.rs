//! Prometheus metrics, as a file for node_exporter: the daemon opens no port.

use std::path::{Path, PathBuf};
use std::time::Duration;

use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use serde::Serialize;

use crate::config;
use crate::daemon::observer::Observer;
use crate::daemon::status::{Analysis, Signal, Status};
use crate::daemon::threads::{Component, Stop};
use crate::daemon::video_path::delays::Delays;
use crate::os::machine::{Machine, Zone};
use crate::os::{atomic_file, fault_injection, systemd};

/// In the unit's `RuntimeDirectory`, which is in memory and so wears out no SD card.
pub const FILE_NAME: &str = "endocart.prom";
const BOUNDS_MS: [u64; 12] = [1, 2, 4, 8, 17, 34, 50, 75, 100, 150, 250, 500];

struct Sample {
    is_up: bool,
    status: Status,
    video_delays: Delays,
    marker_delays: Delays,
    daemon_restarts: u64,
    zones: Vec<Zone>,
}

pub struct Publisher {
    file: PathBuf,
    interval: Duration,
    daemon_restarts: u64,
    observer: Observer,
}

impl Publisher {
    /// `None` if there is no file to write.
    pub fn new(settings: &config::Metrics, observer: Observer) -> Option<Self> {
        let folder = systemd::runtime_folder();
        let daemon_restarts = folder.as_deref().map_or(0, count_start);
        let file = settings.file.clone().or(folder.map(|folder| folder.join(FILE_NAME)))?;
        Some(Self { file, interval: Duration::from_secs(settings.interval_s), daemon_restarts, observer })
    }

    /// The last write, as the daemon stops, says that it is down.
    pub fn run(&self, stop: &Stop) -> anyhow::Result<()> {
        let mut has_warned = false;
        let mut is_up = true;
        loop {
            fault_injection::checkpoint("metrics");
            match write(&self.file, &self.sample(is_up)) {
                Ok(()) => has_warned = false,
                Err(_) if has_warned => {}
                Err(error) => {
                    log::warn!("cannot write the metrics to {}: {error:#}", self.file.display());
                    has_warned = true;
                }
            }
            if !is_up {
                return Ok(());
            }
            is_up = stop.sleep(self.interval);
        }
    }

    fn sample(&self, is_up: bool) -> Sample {
        let video_delays = self.observer.video.video_delays.snapshot();
        let marker_delays = self.observer.video.marker_delays.snapshot();
        let mut status = self.observer.status();
        if !is_up {
            status = Status { signal: Signal::None, analysis: Analysis::Off, model: None, ..status };
        }
        let zones = Machine::this().temperatures();
        Sample { is_up, status, video_delays, marker_delays, daemon_restarts: self.daemon_restarts, zones }
    }
}

/// How often the daemon has started before, since the service was last stopped.
fn count_start(folder: &Path) -> u64 {
    let file = folder.join("starts");
    let earlier = std::fs::read_to_string(&file).ok().and_then(|text| text.parse().ok()).unwrap_or(0u64);
    let _ = atomic_file::write(&file, &[(earlier + 1).to_string().as_bytes()], 0o640);
    earlier
}

fn write(file: &Path, sample: &Sample) -> anyhow::Result<()> {
    let families: Vec<_> = families(sample).into_iter().filter(|family| !family.get_metric().is_empty()).collect();
    Ok(atomic_file::write(file, &[TextEncoder::new().encode_to_string(&families)?.as_bytes()], 0o644)?)
}

fn families(sample: &Sample) -> Vec<MetricFamily> {
    let Sample { is_up, status, video_delays, marker_delays, daemon_restarts, zones } = sample;
    use Analysis::*;
    use MetricType::{COUNTER, GAUGE, HISTOGRAM};
    let frames = status.frames;
    let results = status.results;
    let count = |name, help, count| family(name, help, COUNTER, [counter(&[], count)]);
    let model = status.model.iter().map(|model| {
        let backend = keyword(&model.choice.backend);
        let precision = keyword(&model.choice.precision);
        let fallback = model.choice.fallback.is_some().to_string();
        gauge(&[("model", &model.name), ("backend", &backend), ("precision", &precision), ("fallback", &fallback)], 1.0)
    });
    let temperatures =
        zones.iter().map(|zone| gauge(&[("zone", &zone.number.to_string()), ("type", &zone.name)], zone.celsius));
    let restarts =
        [counter(&[("process", "daemon")], *daemon_restarts), counter(&[("process", "analysis")], results.restarts)];
    let signal = states(status.signal, [Signal::Live, Signal::None, Signal::Unsupported]);
    let analysis = states(status.analysis, [Starting, Active, Paused, Degraded, Off]);
    let stalled = gauge(&[], f64::from(status.display_stalled));
    let is_failed = |component| f64::from(status.faults.contains(&component));
    let faults = Component::ALL.map(|component| gauge(&[("component", &keyword(&component))], is_failed(component)));
    vec![
        family("up", "0 once the daemon has stopped.", GAUGE, [gauge(&[], f64::from(*is_up))]),
        family(
            "pass_through",
            "1 while only the picture is shown.",
            GAUGE,
            [gauge(&[], f64::from(status.pass_through))],
        ),
        family("fault", "1 for a thread that has failed lately.", GAUGE, faults),
        family("build_info", "The release.", GAUGE, [gauge(&[("version", env!("CARGO_PKG_VERSION"))], 1.0)]),
        family("model_info", "The model in use.", GAUGE, model),
        family("uptime_seconds", "Since the daemon started.", GAUGE, [gauge(&[], status.uptime_s as f64)]),
        family("signal", "1 for the state of the video signal.", GAUGE, signal),
        family("analysis", "1 for the state of analysis.", GAUGE, analysis),
        family("display_stalled", "1 while the display takes no frames.", GAUGE, [stalled]),
        count("frames_captured_total", "Frames from the source.", frames.captured),
        count("frames_shown_total", "Frames that the display took.", frames.shown),
        count("frames_marked_total", "Frames shown with markers.", frames.marked),
        count("frames_dropped_total", "Frames given up for a newer one.", frames.dropped),
        count("frames_late_total", "Frames that overran max_video_ms.", frames.late),
        count("results_total", "Results from the model.", results.results),
        count("results_late_total", "Results that overran max_result_age_ms.", results.late),
        family("restarts_total", "Processes that were started again.", COUNTER, restarts),
        family("video_delay_seconds", "From capture to display.", HISTOGRAM, [histogram(video_delays)]),
        family("marker_delay_seconds", "From capture to that frame's markers.", HISTOGRAM, [histogram(marker_delays)]),
        family("temperature_celsius", "The kernel's thermal zones.", GAUGE, temperatures),
    ]
}

fn family(name: &str, help: &str, kind: MetricType, metrics: impl IntoIterator<Item = Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("endocart_{name}"));
    family.set_help(help.into());
    family.set_field_type(kind);
    family.set_metric(metrics.into_iter().collect());
    family
}

fn labelled(labels: &[(&str, &str)]) -> Metric {
    let pair = |&(name, value): &(&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    Metric::from_label(labels.iter().map(pair).collect())
}

fn gauge(labels: &[(&str, &str)], value: f64) -> Metric {
    let mut metric = labelled(labels);
    let mut gauge = Gauge::default();
    gauge.set_value(value);
    metric.set_gauge(gauge);
    metric
}

fn counter(labels: &[(&str, &str)], count: u64) -> Metric {
    let mut metric = labelled(labels);
    let mut counter = Counter::default();
    counter.set_value(count as f64);
    metric.set_counter(counter);
    metric
}

fn states<T: PartialEq + Serialize, const N: usize>(current: T, all: [T; N]) -> [Metric; N] {
    all.map(|state| gauge(&[("state", &keyword(&state))], f64::from(state == current)))
}

/// As the configuration and `status --json` spell it.
fn keyword(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn histogram(delays: &Delays) -> Metric {
    let bucket = |bound: u64| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound as f64 / 1e3);
        bucket.set_cumulative_count(delays.count_within(Duration::from_millis(bound)));
        bucket
    };
    let mut metric = Metric::default();
    let mut histogram = Histogram::default();
    let (count, sum) = delays.count_and_sum();
    histogram.set_bucket(BOUNDS_MS.map(bucket).into());
    histogram.set_sample_count(count);
    histogram.set_sample_sum(sum.as_secs_f64());
    metric.set_histogram(histogram);
    metric
}
