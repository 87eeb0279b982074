//! One lesion over time: where it should be, whether it is marked, and whether a sighting still shows the same one.

use std::sync::Arc;
use std::time::Duration;

use super::class::ClassEvidence;
use super::confirmation::{self, Confirmation};
use super::likeness::{Likeness, ReferenceView};
use super::{Finding, NoClass};
use crate::model::card::Card;
use crate::model::sensitivity::Sensitivity;
use crate::pixels::geometry::{Bounds, Shift};
use crate::scene::motion::Texture;
use crate::time::Timestamp;

/// The `id` of a track that is not confirmed yet.
const UNCONFIRMED: u32 = 0;
/// A confirmed lesion that is out of sight for longer than this comes back as a new one.
const FORGET_AFTER: Duration = Duration::from_millis(800);
/// Two analysed frames that lie further apart than this have nothing to do with each other.
const MAX_FRAME_GAP: Duration = Duration::from_secs(1);
/// How long faint sightings alone keep a lesion marked.
const MAX_FAINT_TIME: Duration = Duration::from_secs(1);
/// A lesion that has been seen for `ESTABLISHED_AFTER` stays marked while the model misses it for `MAX_BRIDGED_GAP`.
/// The display drops a marker `max_result_age_ms` after its lesion was last seen, so this must stay a frame under that.
const ESTABLISHED_AFTER: Duration = Duration::from_millis(100);
const MAX_BRIDGED_GAP: Duration = Duration::from_millis(110);
/// A lesion whose place has become this many levels brighter or darker is hidden, by glare or by a fold.
const HIDDEN_LEVELS: u8 = 50;
/// A box that grows or shrinks by more than this factor in one step may have taken in a neighbour, or left for one.
const MAX_SIZE_JUMP: f32 = 1.7;
/// A marker that has gone stays away for this long. Coming back sooner, it would blink.
const MIN_TIME_OFF: Duration = Duration::from_millis(200);

/// Which list of a [`Reading`](super::Reading) a sighting comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// `findings`: it can start a track.
    Strong,
    /// `faint`: it can only keep one.
    Faint,
}

/// The analysed frame that tracks are being brought up to.
pub struct TrackedFrame<'a> {
    pub now: Timestamp,
    pub texture: &'a Arc<Texture>,
    pub card: &'a Card,
    pub sensitivity: Sensitivity,
    pub confirm: Duration,
}

/// How well the picture's motion has been followed since the lesion was last seen, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Following {
    OtherScene,
    /// The scene is much the same, but the tissue round the lesion is not recognised in it.
    SameScene,
    SameTissue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Marker {
    NotYet,
    On,
    OffSince(Timestamp),
}

#[derive(Debug)]
pub struct Track {
    /// Where the lesion should be by now.
    finding: Finding,
    confirmation: Confirmation,
    class: ClassEvidence,
    reference: Option<ReferenceView>,
    /// Whether the lesion has been missed, blurred or lost in a move since its last sharp view.
    has_gap: bool,
    /// Whether the model missed it in the last analysed frame.
    was_missed: bool,
    following: Following,
    /// The brightness of its place when it was last seen.
    brightness: u8,
    marker: Marker,
    first_seen: Timestamp,
    pub last_seen: Timestamp,
    last_strong: Timestamp,
}

impl Track {
    pub fn new(frame: &TrackedFrame, mut sighting: Finding) -> Self {
        let mut class = ClassEvidence::default();
        class.update(frame.card, frame.now, &mut sighting, true);
        Self {
            confirmation: Confirmation::new(confirmation::rate(frame.card, frame.sensitivity, sighting.score)),
            class,
            reference: ReferenceView::of(&sighting, frame.texture),
            has_gap: false,
            was_missed: false,
            following: Following::SameTissue,
            brightness: frame.texture.brightness_at(sighting.bounds().center()),
            marker: Marker::NotYet,
            finding: Finding { id: UNCONFIRMED, ..sighting },
            first_seen: frame.now,
            last_seen: frame.now,
            last_strong: frame.now,
        }
    }

    pub fn bounds(&self) -> Bounds {
        self.finding.bounds()
    }

    pub fn is_confirmed(&self) -> bool {
        self.finding.id != UNCONFIRMED
    }

    /// Whether the lesion is still where the picture's motion has taken it, seen or not.
    pub fn is_in_view(&self, frame: &TrackedFrame) -> bool {
        self.following == Following::SameTissue && frame.texture.area.to_f32().contains(self.bounds().center())
    }

    /// Moves the lesion as the picture has since the analysed frame of `then`. Returns whether to keep the track.
    pub fn predict(&mut self, frame: &TrackedFrame, then: Timestamp, earlier: &Texture) -> bool {
        let place = self.bounds().center();
        let (shift, following) = match earlier.find(frame.texture, place) {
            Some(shift) => (shift, Following::SameTissue),
            None => match earlier.scene_shift(frame.texture) {
                Some(shift) => (shift, Following::SameScene),
                None => (Shift::zero(), Following::OtherScene),
            },
        };
        for point in &mut self.finding.outline {
            *point += shift;
        }
        self.following = self.following.min(following);
        self.was_missed = self.last_seen != then;
        self.has_gap |= following == Following::OtherScene || self.was_missed;
        let limit = if self.last_seen == then { MAX_FRAME_GAP } else { FORGET_AFTER };
        let is_recent = frame.now >= then && frame.now.since(self.last_seen) <= limit;
        is_recent && (self.is_confirmed() || following != Following::OtherScene)
    }

    pub fn accepts(&self, now: Timestamp, strength: Strength) -> bool {
        match strength {
            Strength::Strong => true,
            Strength::Faint => {
                let is_recent = now.since(self.last_strong) <= MAX_FAINT_TIME;
                self.last_seen != now && is_recent && self.following != Following::OtherScene
            }
        }
    }

    /// Takes in a sighting near the lesion's place. If that proves to be of another lesion, the track starts afresh.
    pub fn update(&mut self, frame: &TrackedFrame, sighting: Finding, strength: Strength) {
        let likeness = self.reference.as_ref().map(|reference| reference.compare(&sighting, frame.texture));
        let is_another = match likeness {
            Some(Likeness::Same) => false,
            Some(Likeness::Different) => self.has_gap,
            Some(Likeness::Unknown) | None => self.following == Following::OtherScene && self.marker != Marker::On,
        };
        if !is_another {
            self.take_sighting(frame, sighting, strength, likeness);
        } else if strength == Strength::Strong {
            // A marker that is showing passes to the new lesion at once, and one that has just gone stays away.
            *self = Self { marker: self.marker, ..Self::new(frame, sighting) };
        }
    }

    fn take_sighting(
        &mut self,
        frame: &TrackedFrame,
        mut sighting: Finding,
        strength: Strength,
        likeness: Option<Likeness>,
    ) {
        if self.may_be_another(&sighting, likeness) {
            self.class = ClassEvidence::default();
        }
        self.class.update(frame.card, frame.now, &mut sighting, likeness != Some(Likeness::Unknown));
        let rate = confirmation::rate(frame.card, frame.sensitivity, sighting.score);
        self.confirmation.add(frame.now.since(self.last_seen), rate);
        self.has_gap = sighting.view.is_blurred;
        self.reference = ReferenceView::of(&sighting, frame.texture).or(self.reference.take());
        self.following = Following::SameTissue;
        self.brightness = frame.texture.brightness_at(sighting.bounds().center());
        self.finding = Finding { id: self.finding.id, ..sighting };
        self.last_seen = frame.now;
        if strength == Strength::Strong {
            self.last_strong = frame.now;
        }
    }

    /// The class asks for more than the identity does, since a wrong one does more harm than earning it again.
    fn may_be_another(&self, sighting: &Finding, likeness: Option<Likeness>) -> bool {
        let was_lost = self.following != Following::SameTissue && likeness != Some(Likeness::Same);
        let was_missed = self.was_missed && (self.following != Following::SameTissue || self.marker != Marker::On);
        let (before, now) = (self.bounds().area(), sighting.bounds().area());
        let has_merged_or_split = before.max(now) > MAX_SIZE_JUMP * before.min(now);
        let is_contradicted = self.has_gap && self.class.is_contradicted_by(sighting);
        likeness == Some(Likeness::Different) || was_lost || was_missed || has_merged_or_split || is_contradicted
    }

    /// Gives the lesion the next identity if it has just been confirmed.
    pub fn confirm(&mut self, frame: &TrackedFrame, last_id: &mut u32) {
        let has_evidence = self.last_strong == frame.now && self.confirmation.reaches(frame.confirm);
        if !self.is_confirmed() && (has_evidence || self.marker == Marker::On) {
            *last_id += 1;
            self.finding.id = *last_id;
        }
    }

    /// What to mark for this track on the frame, if anything.
    pub fn mark(&mut self, frame: &TrackedFrame) -> Option<Finding> {
        let unseen_for = frame.now.since(self.last_seen);
        let would_blink = match self.marker {
            Marker::OffSince(since) => !frame.confirm.is_zero() && frame.now.since(since) < MIN_TIME_OFF,
            Marker::NotYet | Marker::On => false,
        };
        if !self.is_confirmed() || would_blink || !(unseen_for.is_zero() || self.is_bridged(frame)) {
            if self.marker == Marker::On {
                self.marker = Marker::OffSince(frame.now);
            }
            return None;
        }
        self.marker = Marker::On;
        let area = frame.texture.area.to_f32().to_box2d();
        let outline = self.finding.outline.iter().map(|point| point.clamp(area.min, area.max)).collect();
        let mut finding = Finding { outline, unseen_for, ..self.finding.clone() };
        if self.following != Following::SameTissue {
            finding.withhold(NoClass::Unsettled);
        }
        Some(finding)
    }

    /// Whether a lesion that the model has missed stays marked.
    fn is_bridged(&self, frame: &TrackedFrame) -> bool {
        let place = self.bounds().center();
        self.marker == Marker::On
            && self.last_seen.since(self.first_seen) >= ESTABLISHED_AFTER
            && frame.now.since(self.last_seen) <= MAX_BRIDGED_GAP
            && self.following != Following::OtherScene
            && frame.texture.area.to_f32().contains(place)
            && frame.texture.brightness_at(place).abs_diff(self.brightness) < HIDDEN_LEVELS
    }
}
