//! Follows lesions from one analysed frame to the next: tracking by detection, with greedy nearest-neighbour matching
//! after the picture's motion has been taken out.

use std::sync::Arc;
use std::time::Duration;

use super::track::{Strength, Track, TrackedFrame};
use super::{Finding, Findings, MAX_FINDINGS, NoClass, Reading};
use crate::model::card::Card;
use crate::model::sensitivity::Sensitivity;
use crate::pixels::geometry::Bounds;
use crate::scene::motion::Texture;
use crate::time::Timestamp;

const MAX_TRACKS: usize = 2 * MAX_FINDINGS;
/// How far a sighting may lie from where its lesion was expected, in units of their size.
const MAX_MATCH_DISTANCE: f32 = 0.9;

#[derive(Debug)]
pub struct Tracker {
    /// How long a doubtful lesion must be seen before it is marked. With zero, every finding is marked at once.
    pub confirm: Duration,
    /// The setting at which the findings are read.
    pub sensitivity: Sensitivity,
    tracks: Vec<Track>,
    last_id: u32,
    /// The last analysed frame.
    previous: Option<(Timestamp, Arc<Texture>)>,
}

impl Tracker {
    pub fn new(confirm: Duration, sensitivity: Sensitivity) -> Self {
        Self { confirm, sensitivity, tracks: Vec::new(), last_id: 0, previous: None }
    }

    /// Forgets every lesion, as when another model takes over. Identities are not used again.
    pub fn clear(&mut self) {
        self.tracks.clear();
    }

    /// Takes the reading of the frame captured at `now`, and gives back what should be marked on it.
    pub fn observe(&mut self, card: &Card, now: Timestamp, texture: &Texture, mut reading: Reading) -> Reading {
        let texture = &Arc::new(texture.clone());
        let frame = &TrackedFrame { now, texture, card, sensitivity: self.sensitivity, confirm: self.confirm };
        if let Some((then, earlier)) = self.previous.replace((now, texture.clone())) {
            self.tracks.retain_mut(|track| track.predict(frame, then, &earlier));
        }
        self.withhold_beside_missed_lesions(frame, &mut reading);
        let unmatched = self.associate(frame, std::mem::take(&mut reading.findings), Strength::Strong);
        self.associate(frame, std::mem::take(&mut reading.faint), Strength::Faint);
        // One missed frame ends a track that is not confirmed yet.
        self.tracks.retain(|track| track.is_confirmed() || track.last_seen == now);
        for sighting in unmatched {
            self.start_track(frame, sighting);
        }
        for track in &mut self.tracks {
            track.confirm(frame, &mut self.last_id);
        }
        self.tracks.sort_by(|a, b| b.bounds().area().total_cmp(&a.bounds().area()));
        let marked: Vec<Finding> = self.tracks.iter_mut().filter_map(|track| track.mark(frame)).collect();
        let shown = marked.iter().filter(|finding| !is_displaced(card, finding, &marked));
        reading.findings = shown.take(MAX_FINDINGS).cloned().collect();
        reading
    }

    /// A lesion that is in view sways its neighbours' classes even in a frame in which the model does not outline it.
    fn withhold_beside_missed_lesions(&self, frame: &TrackedFrame, reading: &mut Reading) {
        let sighted: Vec<Bounds> = reading.findings.iter().chain(&reading.faint).map(Finding::bounds).collect();
        let in_view = self.tracks.iter().filter(|track| track.is_in_view(frame)).map(Track::bounds);
        for missed in in_view.filter(|lesion| !sighted.iter().any(|sighting| sighting.intersects(lesion))) {
            for finding in reading.findings.iter_mut().filter(|finding| finding.can_be_swayed_by(missed)) {
                finding.withhold(NoClass::Neighbour);
            }
        }
    }

    /// Pairs sightings with tracks, the nearest first so that neighbours do not swap. Returns those left over.
    fn associate(&mut self, frame: &TrackedFrame, mut sightings: Findings, strength: Strength) -> Findings {
        let mut open: Vec<usize> =
            (0..self.tracks.len()).filter(|&track| self.tracks[track].accepts(frame.now, strength)).collect();
        while let Some((track, sighting)) = self.nearest_pair(&open, &sightings) {
            open.retain(|&other| other != track);
            self.tracks[track].update(frame, sightings.remove(sighting), strength);
        }
        sightings
    }

    /// The indices of the track among `open` and the sighting that lie nearest to each other, if any are near enough.
    fn nearest_pair(&self, open: &[usize], sightings: &Findings) -> Option<(usize, usize)> {
        let mut nearest = None;
        let mut least_distance = MAX_MATCH_DISTANCE;
        for &track in open {
            let expected = self.tracks[track].bounds();
            for (index, sighting) in sightings.iter().enumerate() {
                let distance = relative_distance(&expected, &sighting.bounds());
                if distance < least_distance {
                    least_distance = distance;
                    nearest = Some((track, index));
                }
            }
        }
        nearest
    }

    fn start_track(&mut self, frame: &TrackedFrame, sighting: Finding) {
        if self.tracks.len() == MAX_TRACKS {
            let longest_unseen = (0..MAX_TRACKS).min_by_key(|&index| self.tracks[index].last_seen);
            self.tracks.remove(longest_unseen.expect("it is full"));
        }
        self.tracks.push(Track::new(frame, sighting));
    }
}

/// A lesion that the model has missed gives way to one that it sees in the same place.
fn is_displaced(card: &Card, finding: &Finding, marked: &[Finding]) -> bool {
    let mut seen = marked.iter().filter(|other| other.unseen_for.is_zero());
    !finding.unseen_for.is_zero()
        && seen.any(|other| card.single_lesion || other.bounds().intersects(&finding.bounds()))
}

/// Between the centres of two boxes, in units of their mean size.
fn relative_distance(a: &Bounds, b: &Bounds) -> f32 {
    let mean_size = (a.area().sqrt() + b.area().sqrt()) / 2.0;
    (a.center() - b.center()).length() / mean_size.max(1.0)
}
