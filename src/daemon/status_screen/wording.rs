//! Chooses what the status says. The words themselves are in `overlay/labels.rs`.

use crate::daemon::observer::Snapshot;
use crate::daemon::status::Analysis;
use crate::daemon::study::Storage;
use crate::daemon::threads::Component;
use crate::overlay::{Message, StatusText, Tone};
use crate::procedure::{Arm, Mark};
use crate::time::minutes_and_seconds;

/// `inset_note` says why there is no attention inset, though one was asked for.
pub fn status_text(snapshot: &Snapshot, inset_note: Option<Message>) -> StatusText {
    let Snapshot { settings, switches, faults, study, .. } = snapshot;
    let mut text = state_of_analysis(snapshot);
    let mut notes = Vec::new();
    if !switches.markers && switches.arm.shows_findings() {
        text.tags.push(Message::MarkersOff);
    }
    if snapshot.live_survey().is_some_and(|survey| survey.is_frozen) {
        text.tags.push(Message::Still);
    }
    if settings.is_last_good {
        text.tags.push(Message::LastGoodConfig);
        notes.push(Message::LastGoodConfigAdvice);
    }
    if !faults.is_empty() {
        text.tags.push(Message::Fault);
        notes.extend(faults.iter().map(|&component| fault_message(component)));
    }
    if study.storage.is_fault() {
        text.tags.push(Message::NotRecording);
    }
    notes.extend(storage_note(study.storage));
    if switches.arm == Arm::Detect {
        notes.push(Message::DetectArm);
    }
    text.timer = timer(snapshot);
    notes.extend(inset_note);
    if settings.live.sound.enabled && !switches.sound {
        notes.push(Message::SoundOff);
    }
    for note in notes {
        let note = settings.style.message(note).to_owned();
        if !text.details.contains(&note) {
            text.details.push(note);
        }
    }
    text
}

fn state_of_analysis(snapshot: &Snapshot) -> StatusText {
    let style = &snapshot.settings.style;
    let (analysis, reason) = snapshot.judge();
    let reason = [style.message(reason).to_owned()];
    let running = snapshot.model().map(|model| StatusText::active(style, &model.card, &model.choice));
    match (analysis, running) {
        // A lesion can slow the analysis or change what is paused, so these states all look the same. The spinner
        // rests, since it would promise markers.
        (state, _) if state != Analysis::Off && !snapshot.switches.arm.shows_findings() => {
            StatusText::new(Message::ShadowArm, Tone::Idle, [style.message(Message::ShadowArmAdvice).into()])
        }
        (Analysis::Active, Some(text)) => text,
        // Markers are still drawn, so their provenance stays up.
        (Analysis::Degraded, Some(text)) => {
            StatusText::new(Message::AnalysisDegraded, Tone::Warning, reason.into_iter().chain(text.details))
        }
        (Analysis::Starting, _) => StatusText::new(Message::AnalysisStarting, Tone::Waiting, reason),
        (Analysis::Paused, _) => StatusText::new(Message::AnalysisPaused, Tone::Waiting, reason),
        _ => StatusText::new(Message::AnalysisOff, Tone::Warning, reason),
    }
}

/// It does not say whether a procedure is running, since a finding can start one.
fn storage_note(storage: Storage) -> Option<Message> {
    match storage {
        Storage::Off => None,
        Storage::Working => Some(Message::Recording),
        Storage::DiskFull => Some(Message::DiskFull),
        Storage::Failed => Some(Message::DiskFailed),
        Storage::Stalled => Some(Message::DiskStalled),
        Storage::NoPictures => Some(Message::NoPictures),
    }
}

/// The withdrawal timer, or for a moment the answer to a press of the pedal.
fn timer(snapshot: &Snapshot) -> Option<String> {
    let say = |message| snapshot.settings.style.message(message).to_owned();
    match snapshot.study.just_marked {
        Some(Mark::Snapshot) => Some(say(Message::SnapshotNoted)),
        Some(Mark::FalseAlarm) => Some(say(Message::FalseAlarmNoted)),
        Some(Mark::Caecum) | None => {
            Some(format!("{} {}", say(Message::Withdrawal), minutes_and_seconds(snapshot.study.withdrawal_s?)))
        }
    }
}

/// The endoscopist uses the pedal and the chime, and need not know the other threads by name.
fn fault_message(component: Component) -> Message {
    match component {
        Component::Pedal => Message::PedalFailed,
        Component::Chime => Message::ChimeFailed,
        _ => Message::InternalFault,
    }
}
