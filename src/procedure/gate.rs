//! Decides which frames may be stored. It errs the other way from the markers: here doubt counts as outside the body.
//!
//! A frame is held back for a moment, so that it is judged by the frames after it as well as by those before.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::Subject;
use crate::findings::{Finding, Reading};
use crate::model::card::{Card, Mode};
use crate::pipeline::location::PLAINLY_INSIDE;
use crate::pixels::geometry::Rect;
use crate::scene::survey::Survey;
use crate::time::{MaxAge, Timestamp};

/// No frame is stored that lies this close to one which is more likely from outside the body than not.
pub const MARGIN: Duration = Duration::from_millis(400);
const EVEN_ODDS: f32 = 0.5;
/// Under 1/30 s, so that jitter costs no frame of a 30 Hz source, and over 1/50 s.
const FRAME_INTERVAL: Duration = Duration::from_millis(27);
/// A lesion is seen no better for filling more than this share of the picture.
const LARGE_ENOUGH_SHARE: f32 = 0.1;
/// What is left of a view's merit if it is blurred, and if the picture's edge cuts the lesion.
const BLURRED_WEIGHT: f32 = 0.25;
const CUT_OFF_WEIGHT: f32 = 0.5;
/// A lesion that comes within this share of the picture's side of its edge is cut off.
const EDGE_SHARE: f32 = 0.02;

/// A frame that may be stored, and what for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cleared {
    /// The record's `id`.
    pub procedure: String,
    /// By which its pixels are found.
    pub time: Timestamp,
    /// In the record.
    pub time_s: f64,
    /// The rest of the frame may hold the processor's text.
    pub area: Rect,
    pub is_for_video: bool,
    pub candidates: Vec<Candidate>,
}

/// A frame's bid to be the picture of something.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub of: Subject,
    pub merit: f32,
    pub bounds: Option<[f32; 4]>,
}

/// What the gate needs of the newest survey.
#[derive(Clone, Copy, Debug, Default)]
pub struct Framing {
    pub certain_area: Rect,
    pub is_scan: bool,
}

impl From<Survey> for Framing {
    fn from(Survey { certain_area, is_scan, .. }: Survey) -> Self {
        Self { certain_area, is_scan }
    }
}

/// How one track looks in a frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrackView {
    pub track: u32,
    pub merit: f32,
    /// As shares of the analysed area's sides.
    pub bounds: [f32; 4],
}

#[derive(Debug)]
pub(super) struct Held {
    pub time: Timestamp,
    pub area: Rect,
    pub views: Vec<TrackView>,
}

#[derive(Debug, Default)]
pub(super) struct Gate {
    held: VecDeque<Held>,
    last_outside: Option<Timestamp>,
}

/// The probability that a picture is from inside the body; `None` if the model cannot tell. A scan shows no room.
pub fn inside(card: &Card, reading: &Reading) -> Option<f32> {
    reading.inside.or((card.mode == Mode::Eus).then_some(1.0))
}

impl Cleared {
    /// With only the uses that the configuration asks for; `None` if it has no use left.
    pub fn limited_to(mut self, pictures: bool, video: bool) -> Option<Self> {
        self.is_for_video &= video;
        if !pictures {
            self.candidates.clear();
        }
        (self.is_for_video || !self.candidates.is_empty()).then_some(self)
    }
}

/// Picks the analysed frames whose pixels are kept until the gate has judged them: at most 30 a second, and none that
/// it is sure to refuse.
#[derive(Debug, Default)]
pub struct Sampler {
    last: Option<Timestamp>,
}

impl Sampler {
    pub fn takes(&mut self, time: Timestamp, card: &Card, reading: &Reading) -> bool {
        let is_due = self.last.is_none_or(|last| time < last || time.since(last) >= FRAME_INTERVAL);
        let takes = is_due && inside(card, reading).is_some_and(|inside| inside >= PLAINLY_INSIDE);
        if takes {
            self.last = Some(time);
        }
        takes
    }
}

impl Gate {
    /// `analysed` is the area that the model saw.
    pub fn offer(&mut self, time: Timestamp, card: &Card, reading: &Reading, analysed: Rect, framing: Framing) {
        let Some(mut inside) = inside(card, reading) else { return };
        // For a moment after a scan has given way to the optical view, the EUS model still gets the picture.
        if card.mode == Mode::Eus && !framing.is_scan {
            inside = 0.0;
        }
        let certain = framing.certain_area;
        if inside < EVEN_ODDS {
            self.last_outside = Some(time);
            self.held.retain(|held| time.since(held.time) > MARGIN);
        }
        // The survey notices a smaller picture a few frames late.
        for held in &mut self.held {
            held.area = held.area.intersection(&certain).unwrap_or_default();
        }
        if inside >= PLAINLY_INSIDE && !MaxAge(MARGIN).is_fresh(self.last_outside, time) {
            let seen = reading.findings.iter().filter(|finding| finding.unseen_for.is_zero());
            let views = seen.map(|finding| TrackView::of(finding, analysed)).collect();
            self.held.push_back(Held { time, area: certain, views });
        }
    }

    /// The frames that have been held for long enough.
    pub fn release(&mut self, now: Timestamp) -> Vec<Held> {
        let count = self.held.partition_point(|held| now.since(held.time) > MARGIN);
        self.held.drain(..count).filter(|held| !held.area.is_empty()).collect()
    }
}

impl TrackView {
    /// The best picture of a lesion is one in which it is plain, sharp, near and whole.
    fn of(finding: &Finding, area: Rect) -> Self {
        let area = area.to_f32();
        let within = finding.bounds().translate(-area.origin.to_vector());
        let shares = within.scale(area.width().recip(), area.height().recip());
        let is_whole = shares.min.x.min(shares.min.y) > EDGE_SHARE && shares.max.x.max(shares.max.y) < 1.0 - EDGE_SHARE;
        let mut merit = finding.score * (shares.area() / LARGE_ENOUGH_SHARE).min(1.0).sqrt();
        if finding.view.is_blurred {
            merit *= BLURRED_WEIGHT;
        }
        if !is_whole {
            merit *= CUT_OFF_WEIGHT;
        }
        Self { track: finding.id, merit, bounds: [shares.min.x, shares.min.y, shares.width(), shares.height()] }
    }
}
