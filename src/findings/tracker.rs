//! Follows lesions from one analysed frame to the next.

use std::time::Duration;

use super::class::ClassEvidence;
use super::{Finding, MAX_FINDINGS, Reading};
use crate::model::card::Card;
use crate::pixels::geometry::{Bounds, Shift};
use crate::scene::motion::Texture;
use crate::time::Timestamp;

/// A confirmed lesion that is out of sight for longer than this comes back as a new one.
const MEMORY: Duration = Duration::from_millis(800);
/// Two analysed frames that lie further apart than this have nothing to do with each other.
const LONGEST_STEP: Duration = Duration::from_secs(1);
/// How long faint sightings alone keep a lesion marked.
const FAINT_FOR: Duration = Duration::from_secs(1);
/// A lesion that has been seen for `ESTABLISHED` stays marked through a gap of `BRIDGE`.
const ESTABLISHED: Duration = Duration::from_millis(200);
const BRIDGE: Duration = Duration::from_millis(130);
/// How far a sighting may lie from where its lesion was expected, in units of their size.
const REACH: f32 = 0.9;

#[derive(Debug)]
struct Track {
    /// Where the lesion should be by now. Its `id` is 0 until it is confirmed.
    finding: Finding,
    class: ClassEvidence,
    first_seen: Timestamp,
    last_seen: Timestamp,
    last_clear: Timestamp,
}

#[derive(Debug)]
pub struct Tracker {
    /// How long a lesion must be seen without a break before it is passed on.
    pub confirm: Duration,
    tracks: heapless::Vec<Track, { 2 * MAX_FINDINGS }>,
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
        self.advance(now, texture);
        let clear = std::mem::take(&mut reading.findings);
        let unmatched = self.assign(card, now, clear, true);
        self.assign(card, now, std::mem::take(&mut reading.faint), false);
        self.tracks.retain(|track| track.finding.id != 0 || track.last_seen == now);
        for finding in unmatched {
            if self.tracks.is_full() {
                let oldest = (0..self.tracks.len()).min_by_key(|&index| self.tracks[index].last_seen);
                self.tracks.remove(oldest.expect("it is full"));
            }
            self.tracks.extend([Track::new(card, now, finding)]);
        }
        for track in &mut self.tracks {
            if track.finding.id == 0 && track.last_clear.since(track.first_seen) >= self.confirm {
                self.last_id += 1;
                track.finding.id = self.last_id;
            }
        }
        self.tracks.sort_unstable_by(|a, b| b.finding.bounds().area().total_cmp(&a.finding.bounds().area()));
        let marked = self.tracks.iter().filter_map(|track| track.marked(now, texture));
        // A lesion that is only remembered gives way to one that is seen in its place.
        let is_displaced = |finding: &Finding| {
            let mut seen = self.tracks.iter().filter(|track| track.last_seen == now && track.finding.id != 0);
            !finding.unseen_for.is_zero()
                && seen.any(|track| card.single_lesion || track.finding.bounds().intersects(&finding.bounds()))
        };
        reading.findings = marked.filter(|finding| !is_displaced(finding)).take(MAX_FINDINGS).collect();
        reading
    }

    /// Moves each lesion as the picture has moved, and forgets those of another scene or of long ago.
    fn advance(&mut self, now: Timestamp, texture: &Texture) {
        let Some((then, earlier)) = self.previous.replace((now, texture.clone())) else { return };
        self.tracks.retain_mut(|track| {
            let shift = match earlier.area == texture.area {
                true => earlier.shift(texture, track.finding.bounds().center()),
                false => Some(Shift::zero()),
            };
            track.finding.outline.iter_mut().for_each(|point| *point += shift.unwrap_or_default());
            let limit = if track.last_seen == then { LONGEST_STEP } else { MEMORY };
            shift.is_some() && now >= then && now.since(track.last_seen) <= limit
        });
    }

    /// Pairs sightings with lesions, the nearest first so that neighbours do not swap. Returns those left over.
    fn assign(
        &mut self,
        card: &Card,
        now: Timestamp,
        mut sightings: super::Findings,
        is_clear: bool,
    ) -> super::Findings {
        let mut taken: heapless::Vec<bool, { 2 * MAX_FINDINGS }> = self
            .tracks
            .iter()
            .map(|track| !is_clear && (track.last_seen == now || now.since(track.last_clear) > FAINT_FOR))
            .collect();
        loop {
            let open = self.tracks.iter().enumerate().filter(|&(track, _)| !taken[track]);
            let pairs = open.flat_map(|(index, track)| {
                let bounds = track.finding.bounds();
                sightings
                    .iter()
                    .enumerate()
                    .map(move |(sighting, seen)| (index, sighting, distance(&bounds, &seen.bounds())))
            });
            let Some((track, sighting, _)) = pairs.filter(|pair| pair.2 < REACH).min_by(|a, b| a.2.total_cmp(&b.2))
            else {
                return sightings;
            };
            taken[track] = true;
            self.tracks[track].follow(card, now, sightings.remove(sighting), is_clear);
        }
    }
}

impl Track {
    fn new(card: &Card, now: Timestamp, mut finding: Finding) -> Self {
        let mut class = ClassEvidence::default();
        class.update(card, now, &mut finding);
        Self { finding: Finding { id: 0, ..finding }, class, first_seen: now, last_seen: now, last_clear: now }
    }

    fn follow(&mut self, card: &Card, now: Timestamp, mut finding: Finding, is_clear: bool) {
        self.class.update(card, now, &mut finding);
        (self.finding, self.last_seen) = (Finding { id: self.finding.id, ..finding }, now);
        if is_clear {
            self.last_clear = now;
        }
    }

    fn marked(&self, now: Timestamp, texture: &Texture) -> Option<Finding> {
        let (unseen_for, area) = (now.since(self.last_seen), texture.area.to_f32().to_box2d());
        let is_bridged = unseen_for <= BRIDGE
            && self.last_seen.since(self.first_seen) >= ESTABLISHED
            && area.contains(self.finding.bounds().center());
        (self.finding.id != 0 && (unseen_for.is_zero() || is_bridged)).then(|| Finding {
            outline: self.finding.outline.iter().map(|point| point.clamp(area.min, area.max)).collect(),
            unseen_for,
            ..self.finding.clone()
        })
    }
}

/// Between the centres of two boxes, in units of their mean size.
fn distance(a: &Bounds, b: &Bounds) -> f32 {
    (a.center() - b.center()).length() / ((a.area().sqrt() + b.area().sqrt()) / 2.0).max(1.0)
}
