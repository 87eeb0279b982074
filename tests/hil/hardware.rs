//! The acceptance of a real cart. `docs/latency.md` has the wiring and the variables.

use std::path::{Path, PathBuf};
use std::process::Command;

use endocart::latency::report::Report;

use crate::boxes::report;
use crate::kit::ENDOCART;

const CABLE: &str = "cable";

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("HIL_{name}")).ok().filter(|value| !value.is_empty())
}

fn kept(name: &str, ending: &str) -> PathBuf {
    let folder = variable("OUT").unwrap_or("target/hil".into());
    std::fs::create_dir_all(&folder).unwrap();
    Path::new(&folder).join(name).with_extension(ending)
}

/// Runs the rig, and keeps the JSON and the page under `name`.
fn measure(name: &str, seconds: &str, options: &[&str]) -> Report {
    let end = |name| variable(name).unwrap_or_else(|| panic!("set HIL_{name}; see docs/latency.md"));
    let mut command = Command::new(ENDOCART);
    command.args(["latency", "--json", "--name", name, "--seconds", seconds, "--wait", "30"]);
    command.args(["--stimulus", &end("STIMULUS"), "--sensor", &end("SENSOR")]).arg("--html").arg(kept(name, "html"));
    let output = command.args(options).output().unwrap();
    let report = report(&output);
    std::fs::write(kept(name, "json"), &output.stdout).unwrap();
    println!("{report}");
    report
}

fn meets_its_budgets(name: &str, seconds: &str) {
    let cable = kept(CABLE, "json");
    assert!(cable.exists(), "calibrate first: join the two ends with a plain cable and run `make calibrate-hil`");
    let (budgets, config) = (variable("BUDGETS").unwrap_or("tests/hil/budgets.toml".into()), variable("CONFIG"));
    let mut options = vec!["--calibration", cable.to_str().unwrap(), "--budgets", &budgets, "--warm-up", "60"];
    options.extend(config.iter().flat_map(|config| ["--config", config]));
    let report = measure(name, seconds, &options);
    assert_eq!(report.missed_budgets().count(), 0, "see {}", kept(name, "html").display());
}

fn seconds() -> String {
    variable("SECONDS").unwrap_or("60".into())
}

/// A rig that loses frames or jitters on its own would blame the cart for it.
#[test]
#[ignore = "needs a plain cable between the rig's two ends"]
fn a_plain_cable_is_steady() {
    let measured = measure(CABLE, &seconds(), &["--warm-up", "2"]).measured;
    let (delay, frames) = (measured.video_delay_ms, measured.frames);
    let is_steady = delay.p99.unwrap() - delay.p50.unwrap() < 2.0 && frames.dropped + frames.unreadable == 0;
    if !is_steady || measured.lesions.marked > 0 {
        std::fs::remove_file(kept(CABLE, "json")).unwrap();
        panic!("this is no calibration: the rig is unsteady, or there is more than a cable between its ends");
    }
}

#[test]
#[ignore = "needs a cart between the rig's two ends"]
fn the_cart_meets_its_budgets() {
    meets_its_budgets("cart", &seconds());
}

/// Heat, and lag that builds between two clocks, take this long to show.
#[test]
#[ignore = "needs a cart between the rig's two ends"]
fn the_cart_still_meets_them_over_a_long_run() {
    meets_its_budgets("soak", &variable("SOAK_SECONDS").unwrap_or("1800".into()));
}
