//! Whether the scope is inside the body, by the model's `inside` output, held steady over time.
//!
//! Doubt counts as inside: a missed polyp is worse than a marked wall.

use std::time::Duration;

use crate::model::card::Card;
use crate::time::Timestamp;

/// How long frames must look outside before the scope counts as out. A splash or a tool on the lens is shorter.
const LEAVE_AFTER: Duration = Duration::from_millis(500);
/// How long they must be in doubt before it counts as in again.
const ENTER_AFTER: Duration = Duration::from_millis(300);
/// A frame that is this likely to be from inside counts this many times over.
pub const PLAINLY_INSIDE: f32 = 0.9;
const PLAIN_WEIGHT: u32 = 10;
/// A result counts for the time since the last, up to this.
const LONGEST_STEP: Duration = Duration::from_millis(200);
/// The scope is in a patient once it has been inside for this long. A glimpse of a hand is shorter.
pub const IN_PATIENT_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Inside,
    Outside,
}

/// Where the scope is, as far as the picture tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    Inside,
    /// The picture is from inside the body, but stands still. It may be the last of an examination that has ended.
    Frozen,
    /// The picture is of the room, or there is none.
    #[default]
    Outside,
}

impl Location {
    /// Of one frame, from the probability that it is from inside the body and the card's threshold on that.
    pub fn of_frame(threshold: f64, inside: f32) -> Self {
        if f64::from(inside) < threshold { Self::Outside } else { Self::Inside }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LocationTracker {
    pub location: Location,
    since: Timestamp,
    last_result: Timestamp,
    /// For how long frames have spoken for the other location, less for how long they have spoken against it.
    evidence: Duration,
}

impl LocationTracker {
    pub fn new(now: Timestamp, location: Location) -> Self {
        Self { location, since: now, last_result: now, evidence: Duration::ZERO }
    }

    pub fn observe(&mut self, now: Timestamp, card: &Card, inside: f32) {
        let weight = if inside >= PLAINLY_INSIDE { PLAIN_WEIGHT } else { 1 };
        let step = now.since(self.last_result).min(LONGEST_STEP) * weight;
        self.last_result = now;
        let seen = Location::of_frame(card.thresholds.inside, inside);
        if seen == self.location {
            self.evidence = self.evidence.saturating_sub(step);
            return;
        }
        // One frame alone never changes the location, however long after the last it comes.
        let is_first_sign = self.evidence.is_zero();
        self.evidence += step;
        let needed = if seen == Location::Outside { LEAVE_AFTER } else { ENTER_AFTER };
        if self.evidence >= needed && !is_first_sign {
            *self = Self::new(now, seen);
        }
    }

    pub fn has_settled(&self) -> bool {
        self.last_result.since(self.since) >= IN_PATIENT_AFTER
    }
}
