//! The unit, and the daemon's own account of how it is doing.

use super::{Check, Topic, output_of};
use crate::daemon::controls::client::ControlError;
use crate::daemon::status::{Analysis, Signal, Status};
use crate::daemon::study::Storage;

const DAEMON: Topic = Topic("daemon");
pub const RESTART: &str = "sudo systemctl restart endocart";
const READ_LOG: &str = "read why: sudo journalctl -b -u endocart -u endocart-screen";
/// The share of frames or results that may be late.
const TOLERANCE: f64 = 0.01;

/// `is_the_service` is false where the configuration names a daemon of its own.
pub fn examine(status: &Result<Status, ControlError>, is_the_service: bool) -> Vec<Check> {
    let unit = is_the_service.then(unit).flatten();
    let daemon = match status {
        Ok(status) => {
            let always = [signal(status), analysis(status), timing(status)];
            faults(status).into_iter().chain(always).chain(storage(status.study.storage)).collect()
        }
        Err(error) if error.is_permission_denied() => {
            vec![DAEMON.failure(error, "run this with sudo, or join the group `endocart`")]
        }
        Err(error) if unit.is_some() => vec![DAEMON.failure(error, READ_LOG)],
        Err(error) => vec![DAEMON.warning(error, "start it, to have the signal and the models examined: endocart run")],
    };
    unit.into_iter().chain(daemon).collect()
}

fn faults(status: &Status) -> Vec<Check> {
    let remedy = format!("{READ_LOG}; correct that, then: {RESTART}");
    let mut checks = Vec::new();
    if status.last_good_config {
        checks.push(DAEMON.failure("it runs on the last good settings", &remedy));
    }
    if status.pass_through {
        checks.push(DAEMON.failure("it only passes the picture through, after repeated crashes", &remedy));
    }
    checks.extend(status.faults.iter().map(|component| DAEMON.warning(format!("{component} has failed"), READ_LOG)));
    checks
}

/// `None` where the unit is not installed.
fn unit() -> Option<Check> {
    const TOPIC: Topic = Topic("service");
    let properties = "--property=LoadState,ActiveState,UnitFileState,NRestarts,StatusText";
    let answer = output_of("systemctl", &["show", properties, "endocart.service"])?;
    let get = |name| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default();
    Some(match (get("LoadState"), get("ActiveState"), get("UnitFileState"), get("NRestarts")) {
        ("not-found", ..) => return None,
        ("masked", ..) => TOPIC.failure("masked", "sudo systemctl unmask endocart && sudo systemctl start endocart"),
        (_, "inactive", ..) => TOPIC.failure("stopped", "sudo systemctl enable --now endocart"),
        (_, state, ..) if state != "active" => TOPIC.failure(format!("{state} {}", get("StatusText")).trim(), READ_LOG),
        (_, _, "disabled", _) => TOPIC.failure("it will not start at boot", "sudo systemctl enable endocart"),
        (.., "0" | "") => TOPIC.ok("running, and starts at boot"),
        (.., restarts) => TOPIC.warning(format!("running; restarts since it was started: {restarts}"), READ_LOG),
    })
}

fn signal(status: &Status) -> Check {
    const TOPIC: Topic = Topic("signal");
    match (status.signal, status.size) {
        _ if status.display_stalled => {
            TOPIC.failure("the display takes no frames", "check what [display] pipeline feeds")
        }
        (Signal::Live, Some([width, height])) => TOPIC.ok(format!("live, {width}×{height}")),
        (Signal::Live, None) => TOPIC.ok("live"),
        (Signal::None, _) => TOPIC.failure(
            "none",
            "switch the video processor on and check its cable; `endocart devices` shows which input has a signal",
        ),
        (Signal::Unsupported, _) => {
            TOPIC.failure("unsupported", "set the video processor to 1080p, and check the cable")
        }
    }
}

fn analysis(status: &Status) -> Check {
    const TOPIC: Topic = Topic("analysis");
    let reason = status.reason.as_deref().unwrap_or_default();
    match (status.analysis, &status.model) {
        (Analysis::Active, Some(model)) => {
            let detail = format!("{} on {} in {}", model.name, model.choice.backend, model.choice.precision);
            match &model.choice.fallback {
                Some(fallback) => TOPIC.warning(format!("{detail}, since {fallback}"), READ_LOG),
                None => TOPIC.ok(detail),
            }
        }
        (Analysis::Active, None) => TOPIC.ok("active"),
        (Analysis::Starting, _) => TOPIC.warning(format!("starting: {reason}"), "wait, and ask again"),
        (Analysis::Paused, _) => {
            TOPIC.warning(format!("paused: {reason}"), "connect a scope, and see that `mode` suits the examination")
        }
        (Analysis::Degraded, _) => {
            TOPIC.warning(format!("degraded: {reason}"), "see to the power mode and temperature")
        }
        (Analysis::Off, _) => TOPIC.failure(format!("off: {reason}"), format!("see to [models], or {READ_LOG}")),
    }
}

fn storage(storage: Storage) -> Option<Check> {
    const TOPIC: Topic = Topic("record");
    Some(match storage {
        Storage::Off => return None,
        Storage::Working => TOPIC.ok("procedures are stored"),
        Storage::DiskFull => TOPIC.failure("the disk is full", "move old procedures out of the [record] folder"),
        Storage::Stalled => TOPIC.failure("the disk does not answer", "check the disk, or name a faster one"),
        Storage::Failed => TOPIC.failure(
            "procedures cannot be stored",
            format!("mount the disk, and make the folder outside /home: sudo install -d -o endocart -g endocart FOLDER; or {READ_LOG}"),
        ),
        Storage::NoPictures => TOPIC.warning(
            "no pictures or video are stored, since the model cannot tell a room from the body",
            "use a model with an `inside` output, or take pictures and video out of [record]",
        ),
    })
}

fn timing(status: &Status) -> Check {
    const TOPIC: Topic = Topic("timing");
    let frames = status.frames;
    let results = status.results;
    let detail =
        format!("late: {} of {} frames, {} of {} results", frames.late, frames.captured, results.late, results.results);
    let is_often = |late: u64, all: u64| late as f64 > TOLERANCE * all as f64;
    if is_often(frames.late, frames.captured) || is_often(results.late, results.results) {
        TOPIC.warning(detail, "stop other programs, and see to the power mode and temperature")
    } else {
        TOPIC.ok(detail)
    }
}
