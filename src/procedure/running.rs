//! One procedure while it runs: what has happened in it, when it is over, and its record so far.

use std::time::Duration;

use super::Conditions;
use super::event::Happening;
use super::gate::{Candidate, Cleared, Held};
use super::lesions::LesionLog;
use super::record::{Coverage, Ending, Entry, Record, Span, Subject, rounded};
use crate::pipeline::location::Presence;
use crate::time::Timestamp;

/// A procedure ends when there has been no live picture from the body for this long. Fetching a polyp takes less.
pub const ENDS_AFTER: Duration = Duration::from_secs(2 * 60);
/// One that was started by hand outlasts a change of scope. It must still not take in the next patient, if nobody
/// ends it.
const BY_HAND_ENDS_AFTER: Duration = Duration::from_secs(10 * 60);
const BY_HAND_WAITS_FOR_SCOPE: Duration = Duration::from_secs(2 * 60 * 60);
/// Entries, spans and sightings together. An hour's colonoscopy has some hundreds.
const MAX_ITEMS: usize = 10_000;
/// A snapshot takes the nearest frame that may be stored, up to this far from the press.
const SNAPSHOT_WITHIN_S: f64 = 1.0;

#[derive(Debug)]
pub(super) struct Procedure {
    /// What follows from the rest is filled in by [`Self::record`].
    pub record: Record,
    pub lesions: LesionLog,
    pub is_by_hand: bool,
    /// Whether it has had a moving picture from the body.
    pub has_been_live: bool,
    /// The time that is 0 s in the record.
    zero: Timestamp,
    start: Timestamp,
    /// The last live picture from the body, or the last thing that somebody did.
    last_live: Option<Timestamp>,
    /// The same, but a frozen picture counts too.
    last_in: Timestamp,
    /// It moves only the record's end. In the shadow arm no finding may move the timer, or the time that it ends.
    last_found: Timestamp,
    snapshots_s: Vec<f64>,
}

impl Procedure {
    /// `record` holds its names.
    pub fn new(record: Record, zero: Timestamp, start: Timestamp, conditions: &Conditions) -> Self {
        let start_s = rounded(start.since(zero).as_secs_f64());
        let faults = conditions.faults.iter().cloned();
        let record = Record {
            arm: conditions.arm,
            switches: conditions.switches.clone(),
            timeline: faults.map(|name| Entry { time_s: start_s, what: Happening::Fault { name } }).collect(),
            start_s,
            ..record
        };
        Self {
            record,
            lesions: LesionLog::default(),
            is_by_hand: false,
            has_been_live: false,
            zero,
            start,
            last_live: None,
            last_in: start,
            last_found: start,
            snapshots_s: Vec::new(),
        }
    }

    pub fn seconds(&self, time: Timestamp) -> f64 {
        rounded(time.max(self.start).since(self.zero).as_secs_f64())
    }

    /// `in_since` is when the scope entered the body, if it has been there for long enough to count.
    pub fn advance(&mut self, now: Timestamp, conditions: &Conditions, in_since: Option<Timestamp>) -> Vec<Happening> {
        let now_s = self.seconds(now);
        // The arm is often chosen after the id is given.
        if self.record.in_body_s.is_none() {
            self.record.arm = conditions.arm;
        }
        if let Some(since) = in_since {
            let [first_s, last_s] = self.record.in_body_s.unwrap_or([self.seconds(since); 2]);
            self.record.longest_outside_s = self.record.longest_outside_s.max(rounded(self.seconds(since) - last_s));
            self.record.arm_changed |= conditions.arm != self.record.arm;
            self.record.in_body_s = Some([first_s, now_s]);
            self.last_in = now;
            if conditions.presence == Presence::Inside {
                self.last_live = Some(now);
                self.has_been_live = true;
            }
        }
        self.extend_spans(now_s, conditions);
        let mut happenings = self.lesions.advance(now_s);
        if let Some(model) = &conditions.model
            && !self.record.models.contains(model)
        {
            self.record.models.push(model.clone());
            happenings.push(Happening::Model { name: model.name.clone() });
        }
        happenings
    }

    fn extend_spans(&mut self, now_s: f64, conditions: &Conditions) {
        let spans = &mut self.record.analysis;
        let from_s = if spans.is_empty() { self.record.start_s } else { now_s };
        if let Some(last) = spans.last_mut() {
            last.to_s = now_s;
            if (last.state, last.reason.as_deref()) == (conditions.coverage, conditions.reason) {
                return;
            }
        }
        spans.push(Span { from_s, to_s: now_s, state: conditions.coverage, reason: conditions.reason.map(Into::into) });
    }

    pub fn note(&mut self, now: Timestamp, what: &Happening) {
        let time_s = self.seconds(now);
        match what {
            // The record holds these in other fields.
            Happening::ProcedureStarted
            | Happening::ProcedureNamed
            | Happening::ProcedureEnded { .. }
            | Happening::LesionUpdated { .. }
            | Happening::Analysis { .. } => return,
            Happening::LesionFound { .. } => {
                self.last_found = now;
                return;
            }
            Happening::Caecum => {
                self.record.caecum_s = Some(time_s);
                self.note_activity(now);
            }
            Happening::Snapshot { .. } => {
                self.snapshots_s.push(time_s);
                self.note_activity(now);
            }
            Happening::FalseAlarm { .. } => self.note_activity(now),
            Happening::Model { .. }
            | Happening::Switch { .. }
            | Happening::Fault { .. }
            | Happening::FaultCleared { .. } => {}
        }
        self.record.timeline.push(Entry { time_s, what: what.clone() });
    }

    /// Keeps this moment within the procedure, even if the picture is frozen.
    fn note_activity(&mut self, now: Timestamp) {
        self.last_live = Some(now);
        self.last_in = now;
    }

    /// Whether the picture shows its patient being examined. One that has frozen may have been left so at the end.
    pub fn is_under_way(&self, presence: Presence) -> bool {
        presence == Presence::Inside || (presence == Presence::Frozen && !self.has_been_live)
    }

    pub fn next_snapshot(&self) -> u32 {
        self.snapshots_s.len() as u32 + 1
    }

    /// How it ends, if it is time.
    pub fn overdue(&self, now: Timestamp) -> Option<Ending> {
        let limit = match (self.is_by_hand, self.record.in_body_s) {
            (false, _) => ENDS_AFTER,
            (true, Some(_)) => BY_HAND_ENDS_AFTER,
            (true, None) => BY_HAND_WAITS_FOR_SCOPE,
        };
        let items = self.record.timeline.len() + self.record.analysis.len() + self.lesions.sighting_count();
        if now.since(self.last_live.unwrap_or(self.start)) >= limit {
            Some(Ending::ScopeOut)
        } else {
            (items >= MAX_ITEMS).then_some(Ending::Full)
        }
    }

    /// From the caecum until the scope was last in the body.
    pub fn withdrawal_s(&self) -> Option<f64> {
        let caecum_s = self.record.caecum_s?;
        Some(self.record.in_body_s.map_or(0.0, |[_, last_s]| rounded((last_s - caecum_s).max(0.0))))
    }

    /// What a frame may be stored for; `None` if it is from before the start.
    pub fn clear(&self, held: &Held) -> Option<Cleared> {
        if held.time < self.start {
            return None;
        }
        let time_s = self.seconds(held.time);
        let lesions = held.views.iter().filter_map(|view| {
            let of = Subject::Lesion(self.lesions.number_of(view.track)?);
            Some(Candidate { of, merit: view.merit, bounds: Some(view.bounds) })
        });
        let snapshots = (1..).zip(&self.snapshots_s).filter_map(|(number, pressed_s)| {
            let merit = (SNAPSHOT_WITHIN_S - (time_s - pressed_s).abs()) as f32;
            (merit > 0.0).then_some(Candidate { of: Subject::Snapshot(number), merit, bounds: None })
        });
        Some(Cleared {
            procedure: self.record.id.clone(),
            time: held.time,
            time_s,
            area: held.area,
            is_for_video: true,
            candidates: lesions.chain(snapshots).collect(),
        })
    }

    /// The record, if the procedure ended now in this way.
    pub fn record(&self, now: Timestamp, ending: Ending) -> Record {
        let end_s = self.seconds(self.end(now, ending).max(self.last_found));
        let mut record = Record { end_s, ending, ..self.record.clone() };
        record.lesions = self.lesions.listed();
        record.brief_markers = self.lesions.brief_markers();
        cut_off_at_end(&mut record);
        record.withdrawal_s = self.withdrawal_s().zip(record.caecum_s).map(|(time_s, caecum_s)| {
            // Less only if it has ended on a picture that was left frozen.
            time_s.min(rounded(end_s - caecum_s))
        });
        let seconds = record.seconds_by_coverage();
        let active = seconds.get(&(Coverage::Active, None)).unwrap_or(&0.0);
        record.analysed_share = (!seconds.is_empty()).then(|| rounded(active / seconds.values().sum::<f64>()));
        record
    }

    /// The wait after the scope has left is no part of a procedure, and neither is a picture that was left frozen.
    fn end(&self, now: Timestamp, ending: Ending) -> Timestamp {
        match ending {
            Ending::ScopeOut if self.last_in == now => self.last_live.unwrap_or(self.start),
            Ending::ScopeOut => self.last_in,
            Ending::ByHand | Ending::Full => now,
            Ending::Unfinished | Ending::Stopped if self.is_by_hand && self.record.in_body_s.is_none() => now,
            Ending::Unfinished | Ending::Stopped => self.last_in,
        }
    }
}

fn cut_off_at_end(record: &mut Record) {
    let end_s = record.end_s;
    record.timeline.retain(|entry| entry.time_s <= end_s);
    record.analysis.retain(|span| span.from_s < end_s);
    let ends_of_spans = record.analysis.iter_mut().map(|span| &mut span.to_s);
    let in_body = record.in_body_s.iter_mut().flatten();
    let of_lesions =
        record.lesions.iter_mut().flat_map(|lesion| lesion.sightings.iter_mut().flatten().chain([&mut lesion.last_s]));
    for time_s in ends_of_spans.chain(in_body).chain(of_lesions) {
        *time_s = time_s.min(end_s);
    }
}
