//! From the daemon's state to what a record tells of it. No I/O, no clock.

use std::collections::BTreeSet;

use crate::daemon::observer::Snapshot;
use crate::daemon::status::{Analysis, Signal};
use crate::overlay::Message;
use crate::pipeline::location::Presence;
use crate::procedure::Conditions;
use crate::procedure::record::{Coverage, ModelIdentity};

/// `is_video_delayed` says whether the screen has read VIDEO DELAYED lately.
pub fn of(snapshot: &Snapshot, is_video_delayed: bool) -> Conditions {
    let Snapshot { switches, settings, .. } = snapshot;
    let (analysis, reason) = match snapshot.judge() {
        // However slow the model is there, it misses nothing.
        (Analysis::Degraded, _) if snapshot.analysis.is_outside => (Analysis::Paused, Message::OutsideBody),
        judged => judged,
    };
    let coverage = match analysis {
        Analysis::Active => Coverage::Active,
        Analysis::Degraded => Coverage::Degraded,
        Analysis::Paused if reason == Message::OutsideBody => Coverage::Outside,
        Analysis::Paused => Coverage::Paused,
        Analysis::Starting => Coverage::Starting,
        Analysis::Off => Coverage::Off,
    };
    // Until a model has spoken, only colour tells a room from the body, and a model is about to.
    let is_known = snapshot.is_analysis_alive() && reason != Message::LoadingModel;
    let shown = [("markers", switches.markers), ("attention", switches.attention), ("sound", switches.sound)];
    let shown = shown.into_iter().chain([("setup", switches.setup)]);
    let conditions = Conditions {
        wall_clock: None,
        presence: if is_known { snapshot.analysis.presence } else { Presence::Outside },
        coverage,
        reason: (analysis != Analysis::Active).then(|| reason.english()),
        model: snapshot.model().map(|model| ModelIdentity::new(&model.card, &model.choice)),
        arm: switches.arm,
        markers_on: switches.markers,
        switches: shown.map(|(name, is_on)| (name.into(), if is_on { "on" } else { "off" }.into())).collect(),
        faults: faults(snapshot, is_video_delayed),
    };
    conditions.with_settings(&settings.live.pipeline(switches.mode))
}

fn faults(snapshot: &Snapshot, is_video_delayed: bool) -> BTreeSet<String> {
    let mut faults: BTreeSet<String> = snapshot.faults.iter().map(ToString::to_string).collect();
    let others = [
        (snapshot.signal != Signal::Live, "no-signal"),
        (is_video_delayed, "video-delayed"),
        (snapshot.settings.is_last_good, "configuration"),
    ];
    faults.extend(others.into_iter().filter(|&(holds, _)| holds).map(|(_, name)| name.into()));
    if snapshot.study.storage.is_fault() {
        faults.insert(format!("recorder-{}", snapshot.study.storage));
    }
    faults
}
