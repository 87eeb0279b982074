//! One line of `analyze`'s output. `docs/commands.md` describes its fields.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::cli::offline::Analysed;
use crate::files::display_name;
use crate::findings::outline::Outline;
use crate::findings::{Finding, NoClass};
use crate::model::card::{Card, Mode};
use crate::overlay::Message;
use crate::pixels::geometry::xywh;

type Polygon = Vec<[u32; 2]>;

#[derive(Serialize)]
pub struct Line<'a> {
    source: String,
    frame: u64,
    time_s: f64,
    mode: Option<Mode>,
    /// Why `mode` is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    area: [u32; 4],
    findings: Vec<FindingFields<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    wall: Vec<Polygon>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inside: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    simulated: bool,
}

#[derive(Serialize)]
struct FindingFields<'a> {
    id: u32,
    #[serde(rename = "box")]
    bounds: [u32; 4],
    outline: Polygon,
    score: f64,
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_class: Option<NoClass>,
    probabilities: BTreeMap<&'a str, f64>,
}

impl<'a> Line<'a> {
    pub fn new(source: &Path, analysed: &Analysed<'a>) -> Self {
        let Analysed { picture, outcome, analyser, .. } = analysed;
        let card = analyser.map(|analyser| &analyser.card);
        let (area, reading) = (outcome.survey.area_or_frame(), &outcome.reading);
        let polygon = |outline: &Outline| {
            let last = area.max() - euclid::vec2(1, 1);
            let mut pixels: Polygon = outline
                .iter()
                .map(|point| point.max(area.min().to_f32()).floor().to_u32().min(last).to_array())
                .collect();
            pixels.dedup();
            pixels
        };
        let rounded = |value: f32| (f64::from(value) * 1e4).round() / 1e4;
        let fields = |card: &'a Card, finding: &Finding| FindingFields {
            id: finding.id,
            bounds: finding.pixel_box(),
            outline: polygon(&finding.outline),
            score: rounded(finding.score),
            label: finding.label(card).map(|(name, _)| name),
            no_class: finding.no_class,
            probabilities: card
                .classes
                .iter()
                .zip(&finding.probabilities)
                .map(|(name, &p)| (name.as_str(), rounded(p)))
                .collect(),
        };
        Self {
            source: display_name(source),
            frame: picture.number,
            time_s: (picture.time.since_start().as_secs_f64() * 1e3).round() / 1e3,
            mode: card.map(|card| card.mode),
            reason: outcome.target.err().map(|pause| Message::from(pause).english()),
            area: xywh(area),
            findings: reading.findings.iter().filter_map(|finding| Some(fields(card?, finding))).collect(),
            wall: reading.wall.iter().map(polygon).collect(),
            inside: reading.inside.map(rounded),
            simulated: card.is_some_and(|card| card.simulated),
        }
    }
}
