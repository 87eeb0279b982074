//! The daemon's procedures. Analysis, the pedal, `ctl` and the study thread all act on them through one [`Study`].

pub mod outbox;
pub mod subscribers;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::outbox::{Order, Outbox};
use self::subscribers::{Subscribers, Subscription, TooManyReaders};
use crate::config;
use crate::findings::Reading;
use crate::model::card::Card;
use crate::procedure::gate::Framing;
use crate::procedure::{Command, Conditions, Mark, Origin, Output, ProcedureTracker, Refusal, gate};
use crate::scene::motion::Texture;
use crate::time::budgets::RECORDER_SILENT_FOR;
use crate::time::{Clock, MaxAge, Timestamp};

/// How long the screen confirms a press of the pedal.
const ACKNOWLEDGED_FOR: MaxAge = MaxAge(Duration::from_secs(2));

/// No video thread holds one.
#[derive(Clone)]
pub struct Study {
    clock: Clock,
    state: Arc<Mutex<State>>,
}

struct State {
    tracker: ProcedureTracker,
    stream_clock: StreamClock,
    subscribers: Subscribers,
    /// What is to be stored. With no folder, nothing is put in the outbox.
    settings: config::Record,
    outbox: Outbox,
    /// The recorder's last word, and when it came.
    storage: (Storage, Timestamp),
    /// The last result came from a model that cannot tell a room from the body.
    is_model_blind: bool,
    last_mark: Option<(Mark, Timestamp)>,
}

/// From the daemon's clock to the time by which frames are tracked.
#[derive(Clone, Copy)]
enum StreamClock {
    Live,
    /// A recording that is played: when its last surveyed frame was captured, and that frame's place in it.
    Recording(Option<(Timestamp, Timestamp)>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Storage {
    /// No folder is configured.
    #[default]
    Off,
    Working,
    DiskFull,
    /// The folder is missing or may not be written to, or the video's encoder has failed.
    Failed,
    /// The recorder does not answer, as when the disk blocks.
    Stalled,
    /// The model cannot tell a room from the body, so findings are stored and no pixels.
    NoPictures,
}

/// What the screen and `endocart status` say of procedures. It holds no study id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StudyStatus {
    /// The running one's id.
    pub procedure: Option<String>,
    pub withdrawal_s: Option<f64>,
    pub storage: Storage,
    #[serde(skip)]
    pub just_marked: Option<Mark>,
}

impl Storage {
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Off | Self::Working)
    }
}

impl std::fmt::Display for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Study {
    pub fn new(clock: Clock, plays_recording: bool) -> Self {
        let state = State {
            tracker: ProcedureTracker::new(Origin::Live(fastrand::Rng::new())),
            stream_clock: if plays_recording { StreamClock::Recording(None) } else { StreamClock::Live },
            subscribers: Subscribers::default(),
            settings: config::Record::default(),
            outbox: Outbox::default(),
            storage: (Storage::Working, Timestamp::START),
            is_model_blind: false,
            last_mark: None,
        };
        Self { clock, state: Arc::new(Mutex::new(state)) }
    }

    /// A frame that was captured at `captured` is tracked by `time`.
    pub fn note_frame(&self, captured: Timestamp, time: Timestamp) {
        if let StreamClock::Recording(last) = &mut self.state.lock().stream_clock {
            *last = Some((captured, time));
        }
    }

    /// See [`ProcedureTracker::on_result`].
    pub fn on_result(&self, time: Timestamp, card: &Card, reading: &Reading, texture: &Texture, framing: Framing) {
        let mut state = self.state.lock();
        state.is_model_blind = gate::inside(card, reading).is_none();
        state.tracker.on_result(time, card, reading, texture, framing);
        state.pass_on();
    }

    pub fn on_conditions(&self, conditions: Conditions, settings: &config::Record) {
        let now = self.clock.now();
        let mut state = self.state.lock();
        if state.settings.folder != settings.folder {
            state.storage = (Storage::Working, now);
        }
        if settings.folder.is_none() {
            state.outbox = Outbox::default();
        }
        state.settings.clone_from(settings);
        let time = state.stream_clock.at(now);
        state.tracker.on_conditions(time, conditions);
        state.pass_on();
    }

    /// Returns what was done, in words for the user.
    pub fn command(&self, command: Command) -> Result<String, Refusal> {
        let now = self.clock.now();
        let mut state = self.state.lock();
        let was_running = state.tracker.running_id().map(String::from);
        let time = state.stream_clock.at(now);
        state.tracker.on_command(time, command.clone())?;
        state.pass_on();
        let id = state.tracker.running_id().or(was_running.as_deref()).unwrap_or_default();
        let done = match command {
            Command::Start(_) => format!("procedure {id} is running"),
            Command::End => format!("procedure {id} has ended"),
            Command::Mark(Mark::Caecum) => "the caecum is marked".into(),
            Command::Mark(Mark::Snapshot) if state.settings.pictures => "a snapshot is taken".into(),
            Command::Mark(Mark::Snapshot) => "the time is noted, and no picture: [record] pictures is not set".into(),
            Command::Mark(Mark::FalseAlarm) => "the marker is flagged as a false alarm".into(),
        };
        if let Command::Mark(mark) = command {
            state.last_mark = Some((mark, now));
        }
        Ok(match state.storage(now) {
            Storage::Off => format!("{done}; nothing is stored, since there is no [record] folder"),
            Storage::Working => done,
            fault => format!("{done}; but the recorder reports {fault}"),
        })
    }

    /// Ends the running procedure, as the daemon stops.
    pub fn finish(&self) {
        let mut state = self.state.lock();
        state.tracker.finish();
        state.pass_on();
        state.subscribers.close();
    }

    pub fn subscribe(&self) -> Result<Subscription, TooManyReaders> {
        let mut state = self.state.lock();
        let greeting = state.tracker.greeting();
        state.subscribers.add(&greeting)
    }

    /// Asks the recorder to save the running procedure or, with none, to check its disk.
    pub fn order_save(&self) {
        let mut state = self.state.lock();
        let order = state.tracker.record().map_or(Order::Check, |record| Order::Save(record.into()));
        state.order(order);
    }

    pub fn next_order(&self) -> Option<Order> {
        self.state.lock().outbox.pop()
    }

    /// `stored` are the ids of ended procedures that are now on disk.
    pub fn note_storage(&self, storage: Storage, stored: &[String]) {
        let mut state = self.state.lock();
        state.storage = (storage, self.clock.now());
        state.outbox.confirm(stored);
    }

    /// A new recorder gets the records that the last one did not store.
    pub fn note_new_recorder(&self) {
        self.state.lock().outbox.send_again();
    }

    pub fn status(&self, now: Timestamp) -> StudyStatus {
        let state = self.state.lock();
        let just_marked = state.last_mark.filter(|&(_, then)| ACKNOWLEDGED_FOR.is_fresh(then, now));
        StudyStatus {
            procedure: state.tracker.running_id().map(Into::into),
            withdrawal_s: state.tracker.withdrawal_s(),
            storage: state.storage(now),
            just_marked: just_marked.map(|(mark, _)| mark),
        }
    }
}

impl State {
    fn pass_on(&mut self) {
        for output in self.tracker.take_output() {
            match output {
                Output::Event(event) => self.subscribers.send(&event),
                Output::Record(record) => self.order(Order::Save(record)),
                Output::Frame(frame) => {
                    if let Some(frame) = frame.limited_to(self.settings.pictures, self.settings.video) {
                        self.order(Order::Frame(frame));
                    }
                }
            }
        }
    }

    fn order(&mut self, order: Order) {
        if self.settings.folder.is_some() {
            self.outbox.push(order);
        }
    }

    fn storage(&self, now: Timestamp) -> Storage {
        match self.storage {
            _ if self.settings.folder.is_none() => Storage::Off,
            (Storage::Working, then) if !RECORDER_SILENT_FOR.is_fresh(then, now) => Storage::Stalled,
            (Storage::Working, _) if self.is_model_blind && self.settings.stores_pixels() => Storage::NoPictures,
            (storage, _) => storage,
        }
    }
}

impl StreamClock {
    fn at(self, now: Timestamp) -> Timestamp {
        match self {
            Self::Live => now,
            Self::Recording(None) => Timestamp::START,
            Self::Recording(Some((captured, time))) => time + now.since(captured),
        }
    }
}
