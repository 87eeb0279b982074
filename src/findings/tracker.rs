//! Follows lesions from one analysed frame to the next: tracking by detection, with greedy nearest-neighbour matching
//! after the picture's motion has been taken out.

use std::time::Duration;

use super::class::ClassEvidence;
use super::{Finding, Findings, MAX_FINDINGS, Reading};
use crate::model::card::Card;
use crate::pixels::geometry::{Bounds, Shift};
use crate::scene::motion::Texture;
use crate::time::Timestamp;

const MAX_TRACKS: usize = 2 * MAX_FINDINGS;
/// The `id` of a track that has not been seen for long enough to be marked.
const UNCONFIRMED: u32 = 0;
/// A confirmed lesion that is out of sight for longer than this comes back as a new one.
const FORGET_AFTER: Duration = Duration::from_millis(800);
/// Two analysed frames that lie further apart than this have nothing to do with each other.
const MAX_FRAME_GAP: Duration = Duration::from_secs(1);
/// How long faint detections alone keep a lesion marked.
const MAX_FAINT_TIME: Duration = Duration::from_secs(1);
/// A lesion that has been seen for `ESTABLISHED_AFTER` stays marked while the model misses it for `MAX_BRIDGED_GAP`.
const ESTABLISHED_AFTER: Duration = Duration::from_millis(200);
const MAX_BRIDGED_GAP: Duration = Duration::from_millis(130);
/// How far a detection may lie from where its lesion was expected, in units of their size.
const MAX_MATCH_DISTANCE: f32 = 0.9;

/// Which list of a [`Reading`] a detection comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Strength {
    /// `findings`: it can start a track.
    Strong,
    /// `faint`: it can only keep one.
    Faint,
}

#[derive(Debug)]
struct Track {
    /// Where the lesion should be by now.
    finding: Finding,
    class: ClassEvidence,
    first_seen: Timestamp,
    last_seen: Timestamp,
    last_strong: Timestamp,
}

#[derive(Debug)]
pub struct Tracker {
    /// How long a lesion must be seen without a break before it is marked.
    pub confirm: Duration,
    tracks: heapless::Vec<Track, MAX_TRACKS>,
    last_id: u32,
    /// The last analysed frame.
    previous: Option<(Timestamp, Texture)>,
}

impl Tracker {
    pub fn new(confirm: Duration) -> Self {
        Self { confirm, tracks: heapless::Vec::new(), last_id: 0, previous: None }
    }

    /// Forgets every lesion, as when another model takes over. Identities are not used again.
    pub fn clear(&mut self) {
        self.tracks.clear();
    }

    /// Takes the reading of the frame captured at `now`, and gives back what should be marked on it.
    pub fn observe(&mut self, card: &Card, now: Timestamp, texture: &Texture, mut reading: Reading) -> Reading {
        self.predict(now, texture);
        let unmatched = self.associate(card, now, std::mem::take(&mut reading.findings), Strength::Strong);
        self.associate(card, now, std::mem::take(&mut reading.faint), Strength::Faint);
        // One missed frame ends a track that is not confirmed yet.
        self.tracks.retain(|track| track.is_confirmed() || track.last_seen == now);
        for detection in unmatched {
            self.start_track(card, now, detection);
        }
        self.confirm_tracks();
        self.tracks.sort_unstable_by(|a, b| b.finding.bounds().area().total_cmp(&a.finding.bounds().area()));
        let marked = self.tracks.iter().filter_map(|track| track.marked(now, texture));
        reading.findings = marked.filter(|finding| !self.is_displaced(card, now, finding)).take(MAX_FINDINGS).collect();
        reading
    }

    /// Moves each lesion as the picture has moved, and forgets those of another scene or of long ago.
    fn predict(&mut self, now: Timestamp, texture: &Texture) {
        let Some((then, earlier)) = self.previous.replace((now, texture.clone())) else { return };
        self.tracks.retain_mut(|track| {
            let shift = if earlier.area == texture.area {
                earlier.shift(texture, track.finding.bounds().center())
            } else {
                Some(Shift::zero())
            };
            let Some(shift) = shift else { return false };
            for point in &mut track.finding.outline {
                *point += shift;
            }
            let limit = if track.last_seen == then { MAX_FRAME_GAP } else { FORGET_AFTER };
            now >= then && now.since(track.last_seen) <= limit
        });
    }

    /// Pairs detections with tracks, the nearest first so that neighbours do not swap. Returns those left over.
    fn associate(&mut self, card: &Card, now: Timestamp, mut detections: Findings, strength: Strength) -> Findings {
        let mut open: heapless::Vec<usize, MAX_TRACKS> =
            (0..self.tracks.len()).filter(|&track| self.tracks[track].accepts(now, strength)).collect();
        while let Some((track, detection)) = self.nearest_pair(&open, &detections) {
            open.retain(|&other| other != track);
            self.tracks[track].update(card, now, detections.remove(detection), strength);
        }
        detections
    }

    /// The indices of the track among `open` and the detection that lie nearest to each other, if any are near enough.
    fn nearest_pair(&self, open: &[usize], detections: &Findings) -> Option<(usize, usize)> {
        let mut nearest = None;
        let mut least_distance = MAX_MATCH_DISTANCE;
        for &track in open {
            let expected = self.tracks[track].finding.bounds();
            for (index, detection) in detections.iter().enumerate() {
                let distance = relative_distance(&expected, &detection.bounds());
                if distance < least_distance {
                    least_distance = distance;
                    nearest = Some((track, index));
                }
            }
        }
        nearest
    }

    fn start_track(&mut self, card: &Card, now: Timestamp, detection: Finding) {
        if self.tracks.is_full() {
            let longest_unseen = (0..MAX_TRACKS).min_by_key(|&index| self.tracks[index].last_seen);
            self.tracks.remove(longest_unseen.expect("it is full"));
        }
        self.tracks.extend([Track::new(card, now, detection)]);
    }

    fn confirm_tracks(&mut self) {
        for track in &mut self.tracks {
            if !track.is_confirmed() && track.last_strong.since(track.first_seen) >= self.confirm {
                self.last_id += 1;
                track.finding.id = self.last_id;
            }
        }
    }

    /// A lesion that the model has missed gives way to one that it sees in the same place.
    fn is_displaced(&self, card: &Card, now: Timestamp, finding: &Finding) -> bool {
        if finding.unseen_for.is_zero() {
            return false;
        }
        let mut seen = self.tracks.iter().filter(|track| track.last_seen == now && track.is_confirmed());
        seen.any(|track| card.single_lesion || track.finding.bounds().intersects(&finding.bounds()))
    }
}

impl Track {
    fn new(card: &Card, now: Timestamp, mut detection: Finding) -> Self {
        let mut class = ClassEvidence::default();
        class.update(card, now, &mut detection);
        let finding = Finding { id: UNCONFIRMED, ..detection };
        Self { finding, class, first_seen: now, last_seen: now, last_strong: now }
    }

    fn is_confirmed(&self) -> bool {
        self.finding.id != UNCONFIRMED
    }

    fn accepts(&self, now: Timestamp, strength: Strength) -> bool {
        match strength {
            Strength::Strong => true,
            Strength::Faint => self.last_seen != now && now.since(self.last_strong) <= MAX_FAINT_TIME,
        }
    }

    fn update(&mut self, card: &Card, now: Timestamp, mut detection: Finding, strength: Strength) {
        self.class.update(card, now, &mut detection);
        self.finding = Finding { id: self.finding.id, ..detection };
        self.last_seen = now;
        if strength == Strength::Strong {
            self.last_strong = now;
        }
    }

    /// What to mark for this track, if anything.
    fn marked(&self, now: Timestamp, texture: &Texture) -> Option<Finding> {
        let unseen_for = now.since(self.last_seen);
        let area = texture.area.to_f32().to_box2d();
        let is_bridged = unseen_for <= MAX_BRIDGED_GAP
            && self.last_seen.since(self.first_seen) >= ESTABLISHED_AFTER
            && area.contains(self.finding.bounds().center());
        if !self.is_confirmed() || !(unseen_for.is_zero() || is_bridged) {
            return None;
        }
        let outline = self.finding.outline.iter().map(|point| point.clamp(area.min, area.max)).collect();
        Some(Finding { outline, unseen_for, ..self.finding.clone() })
    }
}

/// Between the centres of two boxes, in units of their mean size.
fn relative_distance(a: &Bounds, b: &Bounds) -> f32 {
    let mean_size = (a.area().sqrt() + b.area().sqrt()) / 2.0;
    (a.center() - b.center()).length() / mean_size.max(1.0)
}
