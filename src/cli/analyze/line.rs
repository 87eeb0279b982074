//! One line of `analyze`'s output. `docs/commands.md` describes its fields.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::findings::outline::Outline;
use crate::findings::{Finding, Reading};
use crate::model::card::{Card, Mode};
use crate::pixels::geometry::{Rect, xywh};

type Polygon = Vec<[u32; 2]>;

#[derive(Serialize)]
pub struct Line<'a> {
    source: Cow<'a, str>,
    frame: u64,
    mode: Option<Mode>,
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
    probabilities: BTreeMap<&'a str, f64>,
}

impl<'a> Line<'a> {
    pub fn new(source: &'a std::path::Path, frame: u64, area: Rect, card: Option<&'a Card>, reading: &Reading) -> Self {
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
            probabilities: card
                .classes
                .iter()
                .zip(&finding.probabilities)
                .map(|(name, &p)| (name.as_str(), rounded(p)))
                .collect(),
        };
        Self {
            source: source.to_string_lossy(),
            frame,
            mode: card.map(|card| card.mode),
            area: xywh(area),
            findings: reading.findings.iter().filter_map(|finding| Some(fields(card?, finding))).collect(),
            wall: reading.wall.iter().map(polygon).collect(),
            inside: reading.inside.map(rounded),
            simulated: card.is_some_and(|card| card.simulated),
        }
    }
}
