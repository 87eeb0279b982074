//! Chooses what the status says. The words themselves are in `overlay/labels.rs`.

use crate::daemon::observer::Snapshot;
use crate::daemon::status::Analysis;
use crate::daemon::threads::Component;
use crate::overlay::{Message, StatusText, Tone};

/// `inset_note` says why there is no attention inset, though one was asked for.
pub fn status_text(snapshot: &Snapshot, inset_note: Option<Message>) -> StatusText {
    let Snapshot { settings, switches, faults, .. } = snapshot;
    let mut text = state_of_analysis(snapshot);
    let mut notes = Vec::new();
    if !switches.markers {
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

/// The endoscopist uses the pedal and the chime, and need not know the other threads by name.
fn fault_message(component: Component) -> Message {
    match component {
        Component::Pedal => Message::PedalFailed,
        Component::Chime => Message::ChimeFailed,
        _ => Message::InternalFault,
    }
}
