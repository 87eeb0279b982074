//! Joins the tracker's short-lived tracks into the lesions of a procedure, by time and appearance.
//!
//! Two tracks that are marked together are never joined. Times are a record's, in seconds.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::event::Happening;
use super::record::{Lesion, rounded};
use crate::findings::Finding;
use crate::findings::likeness::{Likeness, MAX_TINT_DISTANCE, ReferenceView};
use crate::model::card::Card;
use crate::scene::motion::Texture;
use crate::scene::tiles::Tint;

/// A track that starts this soon after a lesion's marker went, and has its colour, shows that lesion.
const FOLLOWS_ON_WITHIN_S: f64 = 2.0;
/// Up to this much later it does so only if the lesion and the tissue round it are recognised.
const RECOGNISED_WITHIN_S: f64 = 120.0;
/// A lesion is listed once it has been marked for this long. Most false alarms are briefer.
const LISTED_AFTER_S: f64 = 0.25;
/// A foot is slower than a marker, so one that went this long ago can still be flagged.
const FLAGGED_WITHIN_S: f64 = 3.0;
/// One that comes after a longer break than this is another marker to the eye, and is flagged by itself.
const NOTICED_BREAK_S: f64 = 0.3;
/// A marker that is away for longer ends a sighting.
const SIGHTING_GAP_S: f64 = 1.0;
/// A lesion is recognised by its first sharp view, and by its latest ones at this interval.
const VIEWS_KEPT: usize = 4;
const VIEW_INTERVAL_S: f64 = 1.0;
/// The `number` of a lesion that is not listed yet.
const UNLISTED: u32 = 0;

/// A lesion that a new track could still be joined to.
#[derive(Debug)]
struct Recent {
    lesion: Lesion,
    /// The last track that showed it.
    track: u32,
    /// Whether it was marked on the last analysed frame.
    is_marked: bool,
    /// Whether its present sighting has not been reported as over yet.
    is_in_sight: bool,
    tint: Tint,
    views: Vec<(f64, ReferenceView)>,
    /// The listed lesion as it stood before its last noticeable break, and when that break ended.
    before_break: Option<(Lesion, f64)>,
}

#[derive(Debug, Default)]
pub(super) struct LesionLog {
    recent: Vec<Recent>,
    past: Vec<Lesion>,
    last_number: u32,
    past_brief_markers: u32,
}

impl LesionLog {
    /// Takes the findings that are marked on one analysed frame.
    pub fn observe(&mut self, now: f64, card: &Card, findings: &[Finding], texture: &Texture) -> Vec<Happening> {
        let is_among_findings = |track: u32| findings.iter().any(|finding| finding.id == track);
        for recent in self.recent.iter_mut().filter(|recent| !is_among_findings(recent.track)) {
            recent.is_marked = false;
        }
        let mut happenings = Vec::new();
        for finding in findings {
            let mut index = self.of_track(finding.id).unwrap_or_else(|| self.take_up(now, card, finding, findings));
            if self.recent[index].lesion.number == UNLISTED {
                index = self.join_if_recognised(index, finding, texture);
            }
            let recent = &mut self.recent[index];
            let label = recent.lesion.label.clone();
            recent.add(now, card, finding, texture);
            if recent.lesion.number == UNLISTED {
                if recent.lesion.marked_s >= LISTED_AFTER_S {
                    happenings.push(self.list(index));
                }
            } else if recent.lesion.label != label {
                happenings.push(Happening::LesionUpdated { lesion: recent.lesion.clone() });
            }
        }
        happenings
    }

    /// Ends the sightings that are over, and lets go of lesions that no track can be joined to any more.
    pub fn advance(&mut self, now: f64) -> Vec<Happening> {
        let mut happenings = Vec::new();
        for recent in self.recent.iter_mut().filter(|recent| now - recent.lesion.last_s > SIGHTING_GAP_S) {
            if recent.is_in_sight && recent.lesion.number != UNLISTED {
                happenings.push(Happening::LesionUpdated { lesion: recent.lesion.clone() });
            }
            recent.is_in_sight = false;
            recent.is_marked = false;
        }
        let is_over = |Recent { lesion, .. }: &mut Recent| {
            now - lesion.last_s > if lesion.number == UNLISTED { FLAGGED_WITHIN_S } else { RECOGNISED_WITHIN_S }
        };
        for Recent { lesion, .. } in self.recent.extract_if(.., is_over) {
            match lesion.number {
                UNLISTED => self.past_brief_markers += 1,
                _ => self.past.push(lesion),
            }
        }
        happenings
    }

    /// Flags the marker that was last on screen, or of several the one that appeared last. It is then listed,
    /// however brief it was.
    pub fn flag(&mut self, now: f64) -> Option<Vec<Happening>> {
        let newness = |&index: &usize| {
            let lesion = &self.recent[index].lesion;
            [lesion.last_s, lesion.sightings.last().map_or(0.0, |sighting| sighting[0])].map(|time| (1e3 * time) as u64)
        };
        let is_present = |&index: &usize| now - self.recent[index].lesion.last_s <= FLAGGED_WITHIN_S;
        let index = (0..self.recent.len()).filter(is_present).max_by_key(newness)?;
        self.past.extend(self.recent[index].split_off_earlier());
        self.recent[index].lesion.false_alarm = true;
        let mut happenings = Vec::new();
        if self.recent[index].lesion.number == UNLISTED {
            happenings.push(self.list(index));
        }
        happenings.push(Happening::FalseAlarm { number: self.recent[index].lesion.number });
        Some(happenings)
    }

    /// The number of the listed lesion that a track shows.
    pub fn number_of(&self, track: u32) -> Option<u32> {
        let number = self.recent[self.of_track(track)?].lesion.number;
        (number != UNLISTED).then_some(number)
    }

    /// In the order of their numbers.
    pub fn listed(&self) -> Vec<Lesion> {
        let mut lesions: Vec<Lesion> = self.all().filter(|lesion| lesion.number != UNLISTED).cloned().collect();
        lesions.sort_by_key(|lesion| lesion.number);
        lesions
    }

    pub fn brief_markers(&self) -> u32 {
        self.past_brief_markers + self.recent.iter().filter(|recent| recent.lesion.number == UNLISTED).count() as u32
    }

    pub fn sighting_count(&self) -> usize {
        self.all().map(|lesion| lesion.sightings.len()).sum()
    }

    fn all(&self) -> impl Iterator<Item = &Lesion> {
        self.past.iter().chain(self.recent.iter().map(|recent| &recent.lesion))
    }

    fn of_track(&self, track: u32) -> Option<usize> {
        self.recent.iter().position(|recent| recent.track == track)
    }

    /// Gives a new track to the lesion that it follows on from, or else to a new one.
    fn take_up(&mut self, now: f64, card: &Card, finding: &Finding, marked: &[Finding]) -> usize {
        // A real lesion must not vanish under the flag of a false alarm just before it.
        let could_precede = |recent: &Recent| {
            recent.lesion.mode == card.mode
                && !recent.lesion.false_alarm
                && marked.iter().all(|other| other.id != recent.track)
                && now - recent.lesion.last_s <= FOLLOWS_ON_WITHIN_S
                && recent.tint.distance(finding.view.tint) <= MAX_TINT_DISTANCE
        };
        let candidates = self.recent.iter().enumerate().filter(|(_, recent)| could_precede(recent));
        if let Some((index, _)) = candidates.max_by(|(_, a), (_, b)| a.lesion.last_s.total_cmp(&b.lesion.last_s)) {
            let recent = &mut self.recent[index];
            recent.track = finding.id;
            if recent.lesion.number != UNLISTED && now - recent.lesion.last_s > NOTICED_BREAK_S {
                recent.before_break = Some((recent.lesion.clone(), now));
            }
            return index;
        }
        self.recent.push(Recent::new(now, card, finding));
        self.recent.len() - 1
    }

    /// Folds an unlisted lesion into a listed one that it proves to be. Returns the index at which it then stands.
    fn join_if_recognised(&mut self, index: usize, finding: &Finding, texture: &Texture) -> usize {
        let unlisted = &self.recent[index].lesion;
        let is_same = |Recent { lesion, views, .. }: &Recent| {
            lesion.number != UNLISTED
                && lesion.mode == unlisted.mode
                && lesion.last_s < unlisted.first_s
                && views.iter().any(|(_, view)| view.compare(finding, texture) == Likeness::Same)
        };
        let Some(earlier) = self.recent.iter().rposition(is_same) else { return index };
        let later = self.recent.remove(index);
        let earlier = if earlier > index { earlier - 1 } else { earlier };
        self.recent[earlier].absorb(later);
        earlier
    }

    fn list(&mut self, index: usize) -> Happening {
        self.last_number += 1;
        let lesion = &mut self.recent[index].lesion;
        lesion.number = self.last_number;
        Happening::LesionFound { lesion: lesion.clone() }
    }
}

impl Recent {
    fn new(now: f64, card: &Card, finding: &Finding) -> Self {
        let lesion = Lesion {
            number: UNLISTED,
            mode: card.mode,
            first_s: now,
            last_s: now,
            marked_s: 0.0,
            sightings: Vec::new(),
            label: None,
            label_s: BTreeMap::new(),
            score: 0.0,
            false_alarm: false,
        };
        let tint = finding.view.tint;
        Self {
            lesion,
            track: finding.id,
            is_marked: false,
            is_in_sight: false,
            tint,
            views: Vec::new(),
            before_break: None,
        }
    }

    fn add(&mut self, now: f64, card: &Card, finding: &Finding, texture: &Texture) {
        let lesion = &mut self.lesion;
        let now = now.max(lesion.last_s);
        let step = if self.is_marked { now - lesion.last_s } else { 0.0 };
        match lesion.sightings.last_mut() {
            Some([_, end]) if now - *end <= SIGHTING_GAP_S => *end = now,
            _ => lesion.sightings.push([now, now]),
        }
        lesion.last_s = now;
        lesion.marked_s = rounded(lesion.marked_s + step);
        lesion.score = lesion.score.max(rounded(finding.score.into()));
        if let Some((class, _)) = finding.label(card) {
            credit_class(lesion, class, step);
        }
        self.is_marked = true;
        self.is_in_sight = true;
        if finding.unseen_for.is_zero() {
            self.tint = finding.view.tint;
            self.keep_view(now, finding, texture);
        }
    }

    fn keep_view(&mut self, now: f64, finding: &Finding, texture: &Texture) {
        let is_due = self.views.last().is_none_or(|(then, _)| now - then >= VIEW_INTERVAL_S);
        if is_due && let Some(view) = ReferenceView::of(finding, &Arc::new(texture.clone())) {
            if self.views.len() == VIEWS_KEPT {
                self.views.remove(1);
            }
            self.views.push((now, view));
        }
    }

    /// Undoes a join that rested on time and colour alone. Returns the earlier lesion, and keeps the rest unlisted.
    fn split_off_earlier(&mut self) -> Option<Lesion> {
        let (earlier, first_s) = self.before_break.take()?;
        let Lesion { last_s, marked_s, .. } = self.lesion;
        self.lesion = Lesion {
            number: UNLISTED,
            first_s,
            marked_s: rounded(marked_s - earlier.marked_s),
            sightings: vec![[first_s, last_s]],
            label: None,
            label_s: BTreeMap::new(),
            ..self.lesion
        };
        self.views.retain(|&(time_s, _)| time_s >= first_s);
        Some(earlier)
    }

    fn absorb(&mut self, later: Self) {
        self.before_break = None;
        self.track = later.track;
        self.is_marked = later.is_marked;
        let lesion = &mut self.lesion;
        lesion.last_s = later.lesion.last_s;
        lesion.marked_s += later.lesion.marked_s;
        lesion.score = lesion.score.max(later.lesion.score);
        lesion.sightings.extend(later.lesion.sightings);
        for (class, seconds) in later.lesion.label_s {
            credit_class(lesion, &class, seconds);
        }
    }
}

fn credit_class(lesion: &mut Lesion, class: &str, seconds: f64) {
    let total = lesion.label_s.entry(class.into()).or_default();
    *total = rounded(*total + seconds);
    let longest = lesion.label_s.iter().max_by(|(_, a), (_, b)| a.total_cmp(b));
    lesion.label = longest.map(|(class, _)| class.clone());
}
