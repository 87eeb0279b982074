//! The support bundle. It is one text file, so that whoever sends it can read all of it first.

use std::path::Path;

use super::redact::{WITHHELD, redact};
use super::{Check, ask, inventory};
use crate::config::Config;
use crate::daemon::{control, metrics};

const LOG_LINES: &str = "2000";

pub fn compose(named: Option<&Path>, checks: &[Check]) -> String {
    let config = Config::load(named).ok();
    let status = Config::socket(named).ok().and_then(|socket| control::status(&socket).ok());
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
        ("packages", ask("dpkg-query", &packages)),
        ("log", ask("journalctl", &log).map(|log| redact(&log))),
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
fn settings(config: Config) -> Option<String> {
    let mut table = toml::Table::try_from(config).ok()?;
    withhold(&mut table);
    toml::to_string(&table).ok()
}

fn withhold(table: &mut toml::Table) {
    for (key, value) in table {
        match value {
            toml::Value::Table(table) => withhold(table),
            toml::Value::String(text) if key == "pipeline" || key == "file" || redact(text).contains(WITHHELD) => {
                *text = WITHHELD.into();
            }
            _ => {}
        }
    }
}
