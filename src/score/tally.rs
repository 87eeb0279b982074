//! Counts hits and false alarms in one video, frame by frame.

use std::time::Duration;

use anyhow::bail;

use super::truth::{Annotation, Span};
use crate::findings::Finding;
use crate::pipeline::Outcome;
use crate::pipeline::routing::Pause;
use crate::pixels::geometry::{Bounds, iou};
use crate::time::Timestamp;

/// A marker hits a lesion if its box has its centre in the true one, or overlaps that by this intersection over union.
const HIT_IOU: f32 = 0.3;
/// Times in a truth file are rounded to milliseconds at best.
const TIME_TOLERANCE_S: f64 = 0.0005;

#[derive(Clone, Debug, Default)]
pub(super) struct LesionTally {
    pub name: String,
    pub frames: u64,
    pub hits: u64,
    pub first_s: Option<f64>,
    pub first_hit_s: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Tally<'a> {
    pub(super) video: String,
    annotation: &'a Annotation,
    /// The spans that have not begun yet, and those that have not ended.
    coming: &'a [Span],
    current: Vec<&'a Span>,
    pub(super) lesions: Vec<LesionTally>,
    /// How long each false alarm lasted.
    pub(super) false_alarms_s: Vec<f64>,
    is_in_false_alarm: bool,
    /// The time in which a false alarm could be told.
    pub(super) judged_s: f64,
    /// The line of a box that lies outside its frame.
    misplaced: Option<usize>,
}

impl<'a> Tally<'a> {
    pub fn new(video: String, annotation: &'a Annotation) -> Self {
        let lesion = |name: &String| LesionTally { name: name.clone(), ..LesionTally::default() };
        Self {
            video,
            annotation,
            coming: &annotation.spans,
            current: Vec::new(),
            lesions: annotation.lesions.iter().map(lesion).collect(),
            false_alarms_s: Vec::new(),
            is_in_false_alarm: false,
            judged_s: 0.0,
            misplaced: None,
        }
    }

    /// Takes each frame in turn, with how long it is on screen.
    pub fn add(&mut self, number: u64, time: Timestamp, length: Duration, outcome: &Outcome) {
        let markers: Vec<Bounds> = outcome.reading.findings.iter().map(Finding::bounds).collect();
        let time_s = time.since_start().as_secs_f64();
        self.move_to(if self.annotation.is_in_seconds { time_s } else { number as f64 });
        for spans in self.current.chunk_by(|a, b| a.lesion == b.lesion) {
            let lesion = &mut self.lesions[spans[0].lesion];
            lesion.frames += 1;
            lesion.first_s.get_or_insert(time_s);
            if spans.iter().any(|span| markers.iter().any(|marker| hits(marker, span))) {
                lesion.hits += 1;
                lesion.first_hit_s.get_or_insert(time_s);
            }
        }
        let frame = outcome.survey.layout.rect().to_f32().to_box2d();
        let is_misplaced = |span: &&&Span| span.bounds.is_some_and(|bounds| !frame.contains(bounds.center()));
        self.misplaced = self.misplaced.or(self.current.iter().find(is_misplaced).map(|span| span.line));

        let is_outside = matches!(outcome.target, Err(Pause::OutsideBody | Pause::NoPicture | Pause::ColourBars));
        if !is_outside && (self.annotation.has_boxes || self.current.is_empty()) {
            self.judged_s += length.as_secs_f64();
        }
        let is_false = markers.iter().any(|marker| !self.current.iter().any(|span| hits(marker, span)));
        if is_false && !self.is_in_false_alarm {
            self.false_alarms_s.push(0.0);
        }
        if let (true, Some(seconds)) = (is_false, self.false_alarms_s.last_mut()) {
            *seconds += length.as_secs_f64();
        }
        self.is_in_false_alarm = is_false;
    }

    /// Fails if the truth does not fit the video, which has ended.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(span) = self.coming.first() {
            bail!("line {} of the truth lies after the end of {}; frames count from 0", span.line, self.video);
        }
        if let Some(line) = self.misplaced {
            bail!("the box on line {line} of the truth lies outside the frames of {}", self.video);
        }
        if let Some(lesion) = self.lesions.iter().find(|lesion| lesion.frames == 0) {
            bail!("lesion {} of {} falls between two frames", lesion.name, self.video);
        }
        Ok(())
    }

    fn move_to(&mut self, place: f64) {
        let begun = self.coming.partition_point(|span| span.start <= place + TIME_TOLERANCE_S);
        self.current.extend(self.coming.split_off(..begun).expect("it is within the slice"));
        self.current.retain(|span| place <= span.end + TIME_TOLERANCE_S);
        self.current.sort_by_key(|span| span.lesion);
    }
}

/// Without a box, any marker counts.
fn hits(marker: &Bounds, span: &Span) -> bool {
    span.bounds.is_none_or(|truth| truth.contains_inclusive(marker.center()) || iou(marker, &truth) >= HIT_IOU)
}
