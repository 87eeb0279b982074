//! Starts and ends procedures, and passes on to the running one whatever happens.

use chrono::{DateTime, FixedOffset, SubsecRound};

use super::event::{Event, Happening};
use super::gate::{Cleared, Framing, Gate};
use super::record::{Ending, FORMAT, Record};
use super::running::Procedure;
use super::{Command, Conditions, Mark, Refusal, StudyId};
use crate::findings::Reading;
use crate::model::card::Card;
use crate::pipeline::location::{IN_PATIENT_AFTER, Presence};
use crate::scene::motion::Texture;
use crate::time::Timestamp;

/// Where the video comes from, which decides how procedures are named and timed.
#[derive(Debug)]
pub enum Origin {
    /// A cart with no clock battery repeats its dates, so each id ends in a random number.
    Live(fastrand::Rng),
    /// Ids are `name` and a count.
    File { path: String, name: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Event(Event),
    Frame(Cleared),
    /// The record of a procedure that has just started or ended.
    Record(Box<Record>),
}

#[derive(Debug)]
pub struct ProcedureTracker {
    origin: Origin,
    now: Timestamp,
    conditions: Conditions,
    /// Since when the scope has been in the body without a break.
    in_since: Option<Timestamp>,
    /// A procedure was ended by hand, and the scope has not left the body since.
    is_held_off: bool,
    /// The picture is still the frozen last one of a procedure that has ended, so it is no part of the next.
    is_left_over: bool,
    /// The tracker counts tracks up, so a higher one is new.
    highest_track: u32,
    started: u32,
    current: Option<Procedure>,
    gate: Gate,
    output: Vec<Output>,
}

impl Origin {
    /// The id of a file's procedure, which counts from 1.
    pub fn id_in_file(name: &str, number: u32) -> String {
        format!("{name}_{number:03}")
    }
}

impl ProcedureTracker {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            now: Timestamp::START,
            conditions: Conditions::default(),
            in_since: None,
            is_held_off: false,
            is_left_over: false,
            highest_track: 0,
            started: 0,
            current: None,
            gate: Gate::default(),
            output: Vec::new(),
        }
    }

    /// Called at least ten times a second.
    pub fn on_conditions(&mut self, now: Timestamp, conditions: Conditions) {
        self.now = self.now.max(now);
        let changes = conditions.changes_since(&self.conditions);
        self.conditions = conditions;
        self.announce_all(changes);
        self.follow_presence();
        if self.current.is_none()
            && !self.is_held_off
            && let Some(since) = self.steadily_in_since()
        {
            self.begin(since, None);
        }
        let in_since = self.steadily_in_since();
        if let Some(procedure) = &mut self.current {
            let happenings = procedure.advance(self.now, &self.conditions, in_since);
            self.announce_all(happenings);
        }
        self.release_frames(self.now);
        self.end_if_overdue();
    }

    /// Takes what is marked on the frame of this `time`.
    pub fn on_result(&mut self, time: Timestamp, card: &Card, reading: &Reading, texture: &Texture, framing: Framing) {
        self.now = self.now.max(time);
        if self.is_left_over {
            return;
        }
        self.gate.offer(time, card, reading, texture.area, framing);
        let highest_track = reading.findings.iter().map(|finding| finding.id).max().unwrap_or(0);
        // No lesion goes unrecorded for being the first thing in view.
        if highest_track > self.highest_track && self.current.is_none() && !self.is_held_off {
            self.begin(self.in_since.unwrap_or(time), None);
        }
        self.highest_track = self.highest_track.max(highest_track);
        if let Some(procedure) = &mut self.current {
            let happenings = procedure.lesions.observe(procedure.seconds(time), card, &reading.findings, texture);
            self.announce_all(happenings);
        }
    }

    pub fn on_command(&mut self, now: Timestamp, command: Command) -> Result<(), Refusal> {
        self.now = self.now.max(now);
        match command {
            Command::Start(study_id) => self.start_by_hand(study_id),
            Command::End if self.current.is_none() => return Err(Refusal::NoProcedure),
            Command::End => {
                self.end(Ending::ByHand);
                self.is_held_off = true;
            }
            Command::Mark(mark) => self.mark(mark)?,
        }
        Ok(())
    }

    /// The daemon is stopping, or the file has ended.
    pub fn finish(&mut self) {
        self.end(Ending::Stopped);
    }

    pub fn take_output(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.output)
    }

    /// Of the running procedure, so far.
    pub fn record(&self) -> Option<Record> {
        Some(self.current.as_ref()?.record(self.now, Ending::Unfinished))
    }

    pub fn running_id(&self) -> Option<&str> {
        Some(&self.current.as_ref()?.record.id)
    }

    pub fn withdrawal_s(&self) -> Option<f64> {
        self.current.as_ref()?.withdrawal_s()
    }

    /// The state of analysis, for a new reader of events.
    pub fn greeting(&self) -> Event {
        self.event(self.conditions.analysis())
    }

    fn follow_presence(&mut self) {
        self.is_left_over &= self.conditions.presence == Presence::Frozen;
        match self.conditions.presence {
            Presence::Outside => {
                self.in_since = None;
                self.is_held_off = false;
            }
            Presence::Frozen if self.current.is_none() || self.is_left_over => self.in_since = None,
            Presence::Frozen | Presence::Inside => self.in_since = self.in_since.or(Some(self.now)),
        }
    }

    fn steadily_in_since(&self) -> Option<Timestamp> {
        self.in_since.filter(|&since| self.now.since(since) >= IN_PATIENT_AFTER)
    }

    fn start_by_hand(&mut self, study_id: Option<StudyId>) {
        let presence = self.conditions.presence;
        match &mut self.current {
            // A barcode was read twice.
            Some(procedure) if study_id.is_some() && procedure.record.study_id == study_id => {}
            // The id comes late for the patient who is being examined.
            Some(procedure) if !procedure.is_by_hand && procedure.is_under_way(presence) => {
                procedure.record.study_id = study_id;
                self.announce(Happening::ProcedureNamed);
            }
            current => {
                let is_cut_short = current.as_ref().is_some_and(|procedure| procedure.is_under_way(presence));
                self.end(if is_cut_short { Ending::ByHand } else { Ending::ScopeOut });
                self.begin(self.now, study_id);
            }
        }
        self.current.as_mut().expect("one is running").is_by_hand = true;
    }

    fn mark(&mut self, mark: Mark) -> Result<(), Refusal> {
        // In the shadow arm the answer must not tell whether there is a finding.
        if mark == Mark::FalseAlarm && !self.shows_markers() {
            return Err(Refusal::NoMarker);
        }
        let is_in_body = self.conditions.presence != Presence::Outside && !self.is_left_over;
        if self.current.is_none() && is_in_body && !self.is_held_off {
            self.begin(self.in_since.unwrap_or(self.now), None);
        }
        let procedure = self.current.as_mut().ok_or(Refusal::NoProcedure)?;
        let happenings = match mark {
            Mark::Caecum => vec![Happening::Caecum],
            Mark::Snapshot => vec![Happening::Snapshot { number: procedure.next_snapshot() }],
            Mark::FalseAlarm => procedure.lesions.flag(procedure.seconds(self.now)).ok_or(Refusal::NoMarker)?,
        };
        self.announce_all(happenings);
        Ok(())
    }

    fn shows_markers(&self) -> bool {
        self.conditions.arm.shows_findings() && self.conditions.markers_on
    }

    fn begin(&mut self, start: Timestamp, study_id: Option<StudyId>) {
        self.started += 1;
        let started = self.wall_clock_at(start);
        let (id, source, zero) = match &mut self.origin {
            Origin::Live(random) => {
                let date = started.unwrap_or_default().format("%Y-%m-%d_%H%M%S");
                (format!("{date}_{:04x}", random.u16(..)), None, start)
            }
            Origin::File { path, name } => {
                (Origin::id_in_file(name, self.started), Some(path.clone()), Timestamp::START)
            }
        };
        let software = format!("endocart {}", env!("CARGO_PKG_VERSION"));
        let names = Record { format: FORMAT, id, study_id, source, started, software, ..Record::default() };
        let procedure = self.current.insert(Procedure::new(names, zero, start, &self.conditions));
        self.output.push(Output::Record(procedure.record(self.now, Ending::Unfinished).into()));
        self.announce(Happening::ProcedureStarted);
    }

    fn end_if_overdue(&mut self) {
        let Some(procedure) = &self.current else { return };
        let Some(ending) = procedure.overdue(self.now) else { return };
        let (study_id, is_by_hand) = (procedure.record.study_id.clone(), procedure.is_by_hand);
        self.end(ending);
        if ending == Ending::Full {
            self.begin(self.now, study_id);
            self.current.as_mut().expect("it has just begun").is_by_hand = is_by_hand;
        }
    }

    fn end(&mut self, ending: Ending) {
        self.release_frames(self.now);
        let Some(procedure) = &mut self.current else { return };
        self.is_left_over |= self.conditions.presence == Presence::Frozen && procedure.has_been_live;
        let record = procedure.record(self.now, ending);
        let last_sightings = procedure.lesions.advance(f64::INFINITY);
        self.announce_all(last_sightings);
        self.announce(Happening::ProcedureEnded {
            ending,
            duration_s: record.duration_s(),
            withdrawal_s: record.withdrawal_s,
            lesions: record.lesion_count(),
        });
        self.output.push(Output::Record(record.into()));
        self.current = None;
        self.in_since = None;
    }

    fn release_frames(&mut self, now: Timestamp) {
        let released = self.gate.release(now);
        // A moment in which a room passes for a body is shorter than this.
        if let (Some(procedure), Some(_)) = (&self.current, self.steadily_in_since()) {
            self.output.extend(released.iter().filter_map(|held| procedure.clear(held)).map(Output::Frame));
        }
    }

    fn announce_all(&mut self, happenings: Vec<Happening>) {
        happenings.into_iter().for_each(|what| self.announce(what));
    }

    fn announce(&mut self, what: Happening) {
        if let Some(procedure) = &mut self.current {
            procedure.note(self.now, &what);
        }
        self.output.push(Output::Event(self.event(what)));
    }

    fn event(&self, what: Happening) -> Event {
        let procedure = self.current.as_ref();
        Event {
            what,
            time: self.wall_clock_at(self.now),
            arm: self.conditions.arm,
            procedure: self.running_id().map(Into::into),
            study_id: procedure.and_then(|procedure| procedure.record.study_id.clone()),
            time_s: procedure.map(|procedure| procedure.seconds(self.now)),
        }
    }

    fn wall_clock_at(&self, time: Timestamp) -> Option<DateTime<FixedOffset>> {
        Some((self.conditions.wall_clock? - self.now.since(time)).trunc_subsecs(3))
    }
}
