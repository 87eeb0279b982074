//! The support bundle. It is one text file, so that whoever sends it can read all of it first.

use std::path::Path;

use super::redact::redact;
use super::{inventory, output_of};
use crate::config::Config;
use crate::daemon::controls::client;
use crate::daemon::service::metrics;
use crate::os::withhold::{Text, WITHHELD, withholding};

const LOG_LINES: &str = "2000";

/// The cart is examined afresh, so that every private value is withheld where it enters a message.
pub fn compose(named: Option<&Path>) -> String {
    let checks = withholding(|| super::examine(named));
    let config = Config::load(named).ok();
    let status = Config::socket(named).ok().and_then(|socket| client::status(&socket).ok());
    let metrics = config.as_ref().and_then(|config| config.metrics.file.clone());
    let metrics = metrics.unwrap_or(Path::new("/run/endocart").join(metrics::FILE_NAME));
    let log = ["-q", "--no-pager", "--no-hostname", "-o", "short-iso", "-n", LOG_LINES, "-u", "endocart*"];
    let packages = ["-W", "endocart", "nvidia-l4t-core", "nvidia-jetpack", "libnvinfer*", "gstreamer1.0-plugins-*"];
    let sections = [
        ("doctor", Some(checks.iter().map(|check| redact(&check.to_string())).collect())),
        ("status", status.map(|status| redact(&status.to_string()))),
        ("settings", config.and_then(settings)),
        ("devices", Some(inventory::Inventory::take().to_string())),
        ("metrics", std::fs::read_to_string(metrics).ok()),
        ("packages", output_of("dpkg-query", &packages)),
        ("log", output_of("journalctl", &log).map(|log| redact(&log))),
    ];
    let section = |(title, text): (&str, Option<String>)| {
        format!("\n==== {title}\n{}\n", text.as_deref().unwrap_or("not available").trim_end())
    };
    let heading = format!(
        "Support bundle of endocart {}. It holds no pictures; recordings' names and pipelines are withheld.\n",
        env!("CARGO_PKG_VERSION")
    );
    std::iter::once(heading).chain(sections.map(section)).collect()
}

/// Those in effect, and so without the file's comments.
fn settings(mut config: Config) -> Option<String> {
    let withheld_pipeline = |pipeline: &mut Option<String>| *pipeline = pipeline.take().map(|_| WITHHELD.into());
    withheld_pipeline(&mut config.capture.pipeline);
    withheld_pipeline(&mut config.display.pipeline);
    withheld_pipeline(&mut config.sound.pipeline);
    let system_folders = ["/run/endocart", "/var/cache/endocart", "/usr"];
    for path in config.paths_mut() {
        let is_device = matches!(Text::of_device_path(path), Text::Public(_));
        if !is_device && !system_folders.iter().any(|folder| path.starts_with(folder)) {
            *path = WITHHELD.into();
        }
    }
    config.capture.file = config.capture.file.map(|_| WITHHELD.into());
    toml::to_string(&config).ok()
}
