//! From a YOLO detector's candidate boxes to the `lesion` map, on which the best of them are painted with their scores.
//!
//! Every step has a fixed shape, as TensorRT needs. Coordinates are shares of the picture, since FP16 cannot hold an
//! area in pixels.

use anyhow::ensure;

use super::builder::Builder;
use super::classes::{self, Lesions};
use super::source::Source;
use super::trial::Answers;
use super::{Activation, Head, Notes, Options};
use crate::findings::MAX_FINDINGS;
use crate::inference::onnx::proto::Attribute;
use crate::model::calibration::logit;
use crate::model::card::{InputSize, MarkerShape, Thresholds};
use crate::model::outputs::{LESION, is_probability};

/// Ultralytics' default confidence threshold.
const LEAST_SCORE: f64 = 0.25;
/// A box of a hundredth of each side.
const LEAST_AREA: f64 = 1e-4;
/// A box that overlaps a better one by more than this IoU is a second answer for the same lesion.
const SAME_LESION_IOU: f32 = 0.45;
/// How many candidates are compared with each other.
const COMPARED: usize = 200;
/// A candidate starts with its centre's x and y, its width and its height.
const BOX_FEATURES: usize = 4;
/// Coordinates that never exceed this are shares of the picture, and not pixels.
const LARGEST_SHARE: f32 = 4.0;
/// The strides of the heads that YOLO models have.
const STRIDES: [&[u32]; 4] = [&[8, 16, 32], &[4, 8, 16, 32], &[8, 16, 32, 64], &[16, 32]];
/// YOLOv5 and v7 have this many candidates in each cell.
const ANCHORS_PER_CELL: usize = 3;
/// The class map has one cell for this many pixels a side.
const CLASS_CELL: usize = 8;

pub struct Detector<'a> {
    output: &'a Answers,
    size: InputSize,
    features: usize,
    candidates: usize,
    /// Whether a candidate's features lie side by side.
    is_by_candidate: bool,
    /// YOLOv5 and v7 put a score for "any object" before those of the classes.
    has_objectness: bool,
    /// YOLOv8-seg ends each candidate with the weights of its mask.
    mask_weights: usize,
}

/// The left, top, right and bottom of some boxes, each as a matrix of one row.
type Edges = [String; 4];

impl<'a> Detector<'a> {
    /// `None` unless the output has the shape of YOLO's candidates.
    pub fn of(output: &'a Answers, size: InputSize) -> Option<Self> {
        let [1, rows, columns] = output.shape[..] else { return None };
        let cells = |strides: &[u32]| -> usize {
            strides.iter().map(|&stride| (size.width.div_ceil(stride) * size.height.div_ceil(stride)) as usize).sum()
        };
        let has_rows_per_cell = |count: usize| STRIDES.iter().any(|strides| count * cells(strides) == rows);
        let has_objectness = has_rows_per_cell(ANCHORS_PER_CELL) && rows > columns;
        let is_by_candidate = rows > columns && (has_objectness || has_rows_per_cell(1));
        let (features, candidates) = if is_by_candidate { (columns, rows) } else { (rows, columns) };
        let detector = Self { output, size, features, candidates, is_by_candidate, has_objectness, mask_weights: 0 };
        (features < candidates && features > detector.first_class()).then_some(detector)
    }

    /// Knows YOLOv8-seg by its second output, which has a map for each weight of a mask.
    pub fn without_mask_weights(self, outputs: &[Answers]) -> Self {
        let prototypes = outputs.iter().find_map(|output| match output.shape[..] {
            [1, maps, _, _] if self.first_class() + maps < self.features => Some(maps),
            _ => None,
        });
        Self { mask_weights: prototypes.unwrap_or(0), ..self }
    }

    fn first_class(&self) -> usize {
        BOX_FEATURES + usize::from(self.has_objectness)
    }

    /// The lowest and the highest value of some features, over all trial pictures.
    fn range_of(&self, features: std::ops::Range<usize>) -> (f32, f32) {
        let feature = |index: usize| if self.is_by_candidate { index } else { index / self.candidates } % self.features;
        let values = self.output.values.iter().enumerate();
        Answers::range(values.filter(|(index, _)| features.contains(&feature(*index))).map(|(_, &value)| value))
    }

    pub(super) fn attach(
        &self,
        builder: &mut Builder,
        source: &Source,
        options: &Options,
        notes: &mut Notes,
    ) -> anyhow::Result<Head> {
        let family = if self.has_objectness { "YOLOv5" } else { "YOLOv8" };
        notes.found(format!("a detector like {family}, with {} candidate boxes", self.candidates));
        if self.mask_weights > 0 {
            notes.found("masks for its boxes, which are left out");
        }
        notes.assumed(format!("that a box counts from a score of {LEAST_SCORE}"), "`thresholds.peak` in the card");
        let class_count = self.features - self.first_class() - self.mask_weights;
        let lesions = Lesions::choose(classes::names(source, options, class_count)?, class_count, options, notes)?;

        let features = self.by_feature(builder);
        let class_scores = self.class_scores(builder, &features, &lesions, self.needs_sigmoid(options, notes)?);
        let scores = builder.max_along(&class_scores, 0);
        let compared = COMPARED.min(self.candidates);
        let (scores, best) = builder.top(&scores, compared);
        let edges = self.edges(builder, &features, &best);
        let scores = suppress_duplicates(builder, &scores, &edges, compared);
        let count = MAX_FINDINGS.min(compared);
        let (scores, kept) = builder.top(&scores, count);
        let edges = edges.map(|edge| builder.columns(&edge, &kept));
        let layers = self.paint(builder, &scores, &edges, count);

        let (width, height) = (self.size.width as usize, self.size.height as usize);
        let lesion = builder.max_along(&layers, 1);
        builder.output(&lesion, LESION, &[1, 1, height, width]);
        if !lesions.names.is_empty() {
            let of_best = builder.columns(&class_scores, &best);
            let of_kept = builder.columns(&of_best, &kept);
            let cell = ["kernel_shape", "strides"].map(|name| Attribute::ints(name, &[CLASS_CELL as i64; 2]));
            let cover = builder.node_with("AveragePool", &[&layers], cell.into());
            let (rows, columns) = (height / CLASS_CELL, width / CLASS_CELL);
            let cover = builder.reshape(&cover, &[count, rows * columns]);
            let weights = builder.node("MatMul", &[&of_kept, &cover]);
            builder.attention(&weights, &[1, lesions.names.len(), rows, columns]);
        }
        let thresholds =
            Thresholds { lesion: LEAST_SCORE, peak: LEAST_SCORE, area: LEAST_AREA, ..Thresholds::default() };
        Ok(Head { marker: MarkerShape::Box, thresholds, classes: lesions.names, has_guessed_channel: false })
    }

    fn needs_sigmoid(&self, options: &Options, notes: &mut Notes) -> anyhow::Result<bool> {
        let (lowest, highest) = self.range_of(BOX_FEATURES..self.features - self.mask_weights);
        let are_probabilities = is_probability(lowest) && is_probability(highest);
        let span = format!("its scores run from {lowest:.2} to {highest:.2}");
        let are_logits = !are_probabilities && lowest < 0.0;
        let needs_sigmoid = options.activation.map_or(are_logits, |given| given == Activation::Sigmoid);
        ensure!(needs_sigmoid || are_probabilities, "{span}, so they are not probabilities");
        if options.activation.is_none() {
            let kind = if needs_sigmoid { "logits that need a sigmoid" } else { "probabilities" };
            notes.assumed(format!("{kind}, since {span}"), "--activation");
        }
        Ok(needs_sigmoid)
    }

    /// The output as a matrix with a column for each candidate.
    fn by_feature(&self, builder: &mut Builder) -> String {
        let answer = builder.float32(&self.output.tensor);
        let matrix = builder.reshape(&answer, &self.output.shape[1..]);
        if self.is_by_candidate { builder.transpose(&matrix) } else { matrix }
    }

    /// A row for each class of lesion.
    fn class_scores(&self, builder: &mut Builder, features: &str, lesions: &Lesions, needs_sigmoid: bool) -> String {
        let scores = |builder: &mut Builder, rows: &[usize]| {
            let rows = builder.rows(features, rows);
            if needs_sigmoid { builder.node("Sigmoid", &[&rows]) } else { rows }
        };
        let rows: Vec<usize> = lesions.indices.iter().map(|class| self.first_class() + class).collect();
        let classes = scores(builder, &rows);
        if !self.has_objectness {
            return classes;
        }
        let objectness = scores(builder, &[BOX_FEATURES]);
        builder.node("Mul", &[&classes, &objectness])
    }

    fn edges(&self, builder: &mut Builder, features: &str, candidates: &str) -> Edges {
        let is_in_pixels = self.range_of(0..BOX_FEATURES).1 > LARGEST_SHARE;
        let [x, y] = [self.size.width, self.size.height].map(|side| if is_in_pixels { 1.0 / side as f32 } else { 1.0 });
        let boxes = builder.rows(features, &[0, 1, 2, 3]);
        let boxes = builder.columns(&boxes, candidates);
        let mixes = [[x, 0.0, -x / 2.0, 0.0], [0.0, y, 0.0, -y / 2.0], [x, 0.0, x / 2.0, 0.0], [0.0, y, 0.0, y / 2.0]];
        mixes.map(|mix| {
            let mix = builder.floats(&[1, BOX_FEATURES], &mix);
            builder.node("MatMul", &[&mix, &boxes])
        })
    }

    /// A layer for each box, which holds its score inside it.
    fn paint(&self, builder: &mut Builder, scores: &str, [left, top, right, bottom]: &Edges, count: usize) -> String {
        let (width, height) = (self.size.width as usize, self.size.height as usize);
        let across = span(builder, left, right, width);
        let down = span(builder, top, bottom, height);
        let scores = builder.transpose(scores);
        let across = builder.node("Min", &[&across, &scores]);
        let across = builder.reshape(&across, &[1, count, 1, width]);
        let down = builder.reshape(&down, &[1, count, height, 1]);
        builder.node("Min", &[&across, &down])
    }
}

/// For each box, a row of `cells` values that crosses `LEAST_SCORE` at its two edges and rises towards 1 between them.
/// Its logit rises by 1 a cell, so that an outline finds each edge to a fraction of a cell.
fn span(builder: &mut Builder, from: &str, to: &str, cells: usize) -> String {
    let centres: Vec<f32> = (0..cells).map(|cell| (cell as f32 + 0.5) / cells as f32).collect();
    let centres = builder.floats(&[1, cells], &centres);
    let from = builder.transpose(from);
    let to = builder.transpose(to);
    let past_start = builder.node("Sub", &[&centres, &from]);
    let before_end = builder.node("Sub", &[&to, &centres]);
    let depth = builder.node("Min", &[&past_start, &before_end]);
    let depth_in_cells = builder.with_number("Mul", &depth, cells as f32);
    let logits = builder.with_number("Add", &depth_in_cells, logit(LEAST_SCORE) as f32);
    builder.node("Sigmoid", &[&logits])
}

/// Fast NMS (Bolya et al. 2019): the score of each box that a better one overlaps becomes 0. Boxes are in falling order.
fn suppress_duplicates(
    builder: &mut Builder,
    scores: &str,
    [left, top, right, bottom]: &Edges,
    count: usize,
) -> String {
    let pairwise = |builder: &mut Builder, op: &str, row: &str| {
        let column = builder.transpose(row);
        builder.node(op, &[&column, row])
    };
    let shared_length = |builder: &mut Builder, from: &str, to: &str| {
        let start = pairwise(builder, "Max", from);
        let end = pairwise(builder, "Min", to);
        let length = builder.node("Sub", &[&end, &start]);
        builder.node("Relu", &[&length])
    };
    let shared_width = shared_length(builder, left, right);
    let shared_height = shared_length(builder, top, bottom);
    let intersection = builder.node("Mul", &[&shared_width, &shared_height]);
    let width = builder.node("Sub", &[right, left]);
    let height = builder.node("Sub", &[bottom, top]);
    let area = builder.node("Mul", &[&width, &height]);
    let both_areas = pairwise(builder, "Add", &area);
    let union = builder.node("Sub", &[&both_areas, &intersection]);
    let allowed = builder.with_number("Mul", &union, SAME_LESION_IOU);
    let overlaps = builder.node("Greater", &[&intersection, &allowed]);
    let overlaps = builder.float32(&overlaps);

    let row_is_better: Vec<f32> = (0..count * count).map(|cell| f32::from(cell / count < cell % count)).collect();
    let row_is_better = builder.floats(&[count, count], &row_is_better);
    let is_overlapped_by_better = builder.node("Mul", &[&overlaps, &row_is_better]);
    let is_duplicate = builder.max_along(&is_overlapped_by_better, 0);
    let lost = builder.node("Mul", &[scores, &is_duplicate]);
    builder.node("Sub", &[scores, &lost])
}
