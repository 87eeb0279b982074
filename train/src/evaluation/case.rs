//! What a model made of one image, set against the truth.

use endocart::findings::outline::Outline;
use endocart::findings::{Finding, Reading, read};
use endocart::model::card::{Card, MarkerShape};
use endocart::pipeline::StillOutcome;
use endocart::pipeline::analyser::Analyser;
use endocart::pixels::geometry::{Bounds, Point, iou};
use endocart::pixels::regions::regions;
use image::RgbImage;

use super::appearance::Appearance;
use super::measures::Overlap;
use crate::data::example::Example;
use crate::data::manifest::{Label, Row};

/// A finding is the lesion if at least this share of it lies on the mask.
const ON_LESION: f64 = 0.25;

/// It keeps no pixels, so that a large set fits in memory.
#[derive(Clone, Debug)]
pub struct Case {
    pub set: String,
    pub row: Row,
    pub label: Label,
    pub findings: Vec<Finding>,
    /// The highest score of any region, marked or not.
    pub score: f32,
    /// Where the lesion's place is known.
    pub lesion: Option<TrueLesion>,
    /// Each finding's score and whether it lies on a lesion, where that is known.
    pub calls: Vec<(f64, bool)>,
    /// The probability that the picture is from inside the body, for a model that says.
    pub inside: Option<f32>,
    /// For an outlining model, where the lesion's place is known.
    pub dice: Option<f64>,
    /// The same against the box round each lesion, which is Kwon and Choi's measure.
    pub box_dice: Option<f64>,
    /// The best overlap of a finding's box with the box round the largest true lesion.
    pub iou: Option<f32>,
    /// The class shown on the largest finding.
    pub shown: Option<usize>,
    /// The classifier's answer for the whole picture, before any threshold.
    pub picture_classes: Vec<f32>,
    pub wall: Option<Overlap>,
}

#[derive(Clone, Copy, Debug)]
pub struct TrueLesion {
    pub appearance: Appearance,
    /// The highest score of any region on it, marked or not.
    pub score: f32,
    /// A finding lies on it.
    pub is_located: bool,
}

impl Case {
    pub fn examine(analyser: &mut Analyser, set: &str, row: &Row) -> anyhow::Result<Self> {
        let example = Example::open(row)?;
        let card = &analyser.card.clone();
        let StillOutcome { outcome, outputs, .. } = example.process(analyser)?;
        // Outside the body, that is the right answer.
        if let (Err(pause), false) = (outcome.target, row.outside) {
            log::warn!("{} counts as unmarked, since the cart would not analyse it: {pause:?}", row.name());
        }
        let Reading { findings, wall, inside, .. } = outcome.reading;
        let truth = example.lesion.as_ref().and_then(largest_lesion);
        let outlined = example.lesion.as_ref().filter(|_| truth.is_some() && card.marker == MarkerShape::Outline);
        let dice = |truth: &RgbImage| Overlap::of_outlines(findings.iter().map(|found| &found.outline), truth).dice();
        let shown = findings.first().and_then(|largest| largest.label(card));
        let candidates = outputs.map(|outputs| read::candidates(card, outputs)).unwrap_or_default();
        let call = |found: &Finding| Some((found.score.into(), is_on_lesion(&found.outline, &example)?));
        let calls: Vec<(f64, bool)> = findings.iter().filter_map(call).collect();
        let on_lesion = candidates.iter().filter(|candidate| {
            let outline = outputs.and_then(|outputs| candidate.outline(card, outputs, outcome.survey.area_or_frame()));
            outline.and_then(|outline| is_on_lesion(&outline, &example)) == Some(true)
        });
        let lesion = example.lesion.as_ref().filter(|_| truth.is_some()).map(|mask| TrueLesion {
            appearance: Appearance::of(&example, mask),
            score: on_lesion.map(|candidate| candidate.score).fold(0.0, f32::max),
            is_located: calls.iter().any(|&(_, is_lesion)| is_lesion),
        });
        Ok(Self {
            set: set.into(),
            row: row.clone(),
            label: example.label,
            score: candidates.iter().map(|candidate| candidate.score).fold(0.0, f32::max),
            lesion,
            calls,
            inside,
            dice: outlined.map(dice),
            box_dice: outlined.map(|mask| dice(&boxed(mask))),
            iou: truth.map(|truth| findings.iter().map(|found| iou(&found.bounds(), &truth)).fold(0.0, f32::max)),
            shown: shown.and_then(|(name, _)| card.classes.iter().position(|class| class == name)),
            picture_classes: outputs
                .and_then(|outputs| Some(outputs.classes.as_ref()?.values.clone()))
                .unwrap_or_default(),
            wall: example.drawn_wall().map(|truth| Overlap::of_outlines(&wall, truth)),
            findings: findings.to_vec(),
        })
    }

    /// `None` if nobody has said.
    pub fn has_lesion(&self) -> Option<bool> {
        (self.label != Label::Unknown).then_some(self.label != Label::Normal)
    }

    pub fn is_marked(&self) -> bool {
        !self.findings.is_empty()
    }

    pub fn lesion_class(&self) -> Option<usize> {
        if let Label::Class(class) = self.label { Some(class) } else { None }
    }

    /// As `lesion_class`, but a model with the class `normal` is judged on that too.
    pub fn picture_class(&self, card: &Card) -> Option<usize> {
        if self.label == Label::Normal { card.normal_class() } else { self.lesion_class() }
    }

    /// The largest finding's class probabilities, if it has any.
    pub fn probabilities(&self) -> Option<&[f32]> {
        self.findings.first().map(|largest| &largest.probabilities[..]).filter(|given| !given.is_empty())
    }
}

/// `None` if nobody has said where the lesion is.
pub fn is_on_lesion(outline: &Outline, example: &Example) -> Option<bool> {
    Some(Overlap::of_outlines([outline], example.lesion.as_ref()?).precision() >= ON_LESION)
}

fn largest_lesion(mask: &RgbImage) -> Option<Bounds> {
    let width = mask.width() as usize;
    let lesions = regions(width, mask.height() as usize, |cell| mask.as_raw()[3 * cell] > 0);
    let corners = lesions.first()?.cells.iter().map(|cell| Point::new((cell % width) as f32, (cell / width) as f32));
    Some(Bounds::from_points(corners.flat_map(|corner| [corner, Point::new(corner.x + 1.0, corner.y + 1.0)])))
}

/// The mask with each lesion filled out to its box.
pub fn boxed(mask: &RgbImage) -> RgbImage {
    let mut boxes = RgbImage::new(mask.width(), mask.height());
    for lesion in regions(mask.width() as usize, mask.height() as usize, |cell| mask.as_raw()[3 * cell] > 0) {
        for y in lesion.bounds.y_range() {
            lesion.bounds.x_range().for_each(|x| boxes[(x as u32, y as u32)].0 = [255; 3]);
        }
    }
    boxes
}
