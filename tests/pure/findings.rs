use endocart::findings::{NoClass, read};
use endocart::model::calibration::Calibration;
use endocart::model::card::Card;
use endocart::model::outputs::{Map, Outputs};
use endocart::model::sensitivity::Sensitivity;
use endocart::pixels::geometry::{Point, Rect};

use crate::{card, reading};

const AREA: Rect = euclid::rect(100, 20, 640, 320);

/// Soft-edged discs, each as x, y and radius in cells, and its peak.
fn discs(discs: &[[f32; 4]]) -> Map {
    let value = |cell: usize| {
        let (x, y) = ((cell % 64) as f32 + 0.5, (cell / 64) as f32 + 0.5);
        let each = discs
            .iter()
            .map(|[cx, cy, radius, peak]| (1.0 / (1.0 + (2.0 * ((x - cx).hypot(y - cy) - radius)).exp())).min(*peak));
        each.fold(0.0, f32::max)
    };
    Map { width: 64, height: 64, values: (0..64 * 64).map(value).collect() }
}

fn classes(values: &[f32]) -> Option<Map> {
    Some(Map { width: 1, height: 1, values: values.into() })
}

#[test]
fn an_outline_follows_the_edge_to_a_fraction_of_a_cell() {
    let (card, mut rng) = (card(), fastrand::Rng::with_seed(6));
    for _ in 0..50 {
        let [x, y, radius] = [24.0 + 16.0 * rng.f32(), 24.0 + 16.0 * rng.f32(), 3.0 + 19.0 * rng.f32()];
        let found =
            reading(&card, &Outputs { lesion: discs(&[[x, y, radius, 1.0]]), ..Outputs::default() }, AREA).findings;
        assert_eq!(found.len(), 1);
        for point in &found[0].outline {
            let distance = ((point.x - 100.0) / 10.0 - x).hypot((point.y - 20.0) / 5.0 - y);
            assert!((distance - radius).abs() < 0.1, "{distance} for {radius}");
        }
    }
}

#[test]
fn any_map_gives_outlines_inside_the_picture_area() {
    let (card, mut rng) = (card(), fastrand::Rng::with_seed(7));
    for _ in 0..200 {
        let (width, height, density) = (rng.usize(1..40), rng.usize(1..40), rng.f32());
        let values: Vec<f32> = (0..width * height).map(|_| f32::from(rng.f32() < density)).collect();
        let lesion = Map { width, height, values };
        let found = reading(&card, &Outputs { wall: Some(lesion.clone()), lesion, ..Outputs::default() }, AREA);
        let inside = |point: &Point| AREA.to_f32().inflate(0.01, 0.01).contains(*point);
        assert!(
            found
                .findings
                .iter()
                .map(|finding| &finding.outline)
                .chain(&found.wall)
                .all(|outline| outline.len() >= 3 && outline.iter().all(inside))
        );
    }
}

#[test]
fn faint_regions_and_specks_are_not_findings() {
    let lesion = discs(&[[12.0, 12.0, 6.0, 0.8], [50.0, 50.0, 6.0, 0.95]]);
    let found = reading(&card(), &Outputs { lesion, ..Outputs::default() }, AREA).findings;
    assert_eq!(found.iter().map(|finding| finding.score).collect::<Vec<_>>(), [0.95]);
    let mut speck = discs(&[]);
    speck.values[100] = 1.0;
    assert!(reading(&card(), &Outputs { lesion: speck, ..Outputs::default() }, AREA).findings.is_empty());
}

#[test]
fn a_calibrated_score_decides_between_finding_faint_and_nothing() {
    let mut card = card();
    card.calibration = Some(Calibration { bias: -1.0, lesion: 0.0, confidence: 0.5 });
    card.thresholds.score = Some(0.6);
    let lesion = discs(&[[16.0, 16.0, 9.0, 1.0], [48.0, 16.0, 8.0, 1.0], [16.0, 48.0, 7.0, 1.0]]);
    let confidence = Some(Map { width: 2, height: 2, values: vec![6.0, 2.0, -2.0, 9.0] });
    let found = reading(&card, &Outputs { lesion, confidence, ..Outputs::default() }, AREA);
    let percent = |score: f32| (100.0 * score).round();
    // The logits are 2, 0 and -2, and a marked lesion is kept from 0.3.
    assert_eq!(found.findings.iter().map(|finding| percent(finding.score)).collect::<Vec<_>>(), [88.0]);
    assert_eq!(found.faint.iter().map(|finding| percent(finding.score)).collect::<Vec<_>>(), [50.0]);
}

#[test]
fn a_map_that_saturates_in_fp16_gets_the_score_that_it_has_in_fp32() {
    let mut card = Card { calibration: Some(Calibration { bias: -6.0, lesion: 1.0, confidence: 0.0 }), ..card() };
    card.thresholds.score = Some(0.0);
    let score = |level: f32| {
        let values = (0..64).map(|cell| if cell < 32 { level } else { 0.0 }).collect();
        let outputs = Outputs { lesion: Map { width: 8, height: 8, values }, ..Outputs::default() };
        reading(&card, &outputs, AREA).findings[0].score
    };
    assert_eq!(score(1.0), score(0.9997));
    assert!((score(1.0) - 0.712).abs() < 1e-3 && score(0.99) < 0.2);
}

#[test]
fn each_lesion_gets_the_class_under_it_and_normal_gets_no_label() {
    let lesion =
        discs(&[[16.0, 16.0, 9.0, 1.0], [48.0, 16.0, 8.0, 1.0], [16.0, 48.0, 7.0, 1.0], [48.0, 48.0, 6.0, 1.0]]);
    let logits = [[0.0, 0.0, 5.0, 0.0], [5.0, 0.0, 0.0, 3.0], [0.0, 5.0, 0.0, 3.1]];
    let attention = Some(Map { width: 2, height: 2, values: logits.concat() });
    let (card, outputs) =
        (card(), Outputs { lesion, attention, classes: classes(&[0.0, 0.0, 1.0]), ..Outputs::default() });
    let found = reading(&card, &outputs, AREA).findings;
    let labels: Vec<_> = found.iter().map(|finding| finding.label(&card).map(|(name, _)| name)).collect();
    assert_eq!(labels, [Some("non-neoplastic"), Some("neoplastic"), None, None]);
    // The frame's class could belong to any of them.
    let found = reading(&card, &Outputs { attention: None, ..outputs }, AREA).findings;
    assert!(found.len() == 4 && found.iter().all(|finding| finding.probabilities.is_empty()));
}

#[test]
fn lesions_that_agree_get_no_label_unless_one_is_far_larger() {
    let labelled = |radius: f32| {
        let lesion = discs(&[[16.0, 16.0, 12.0, 1.0], [48.0, 48.0, radius, 1.0]]);
        let outputs = Outputs { lesion, attention: classes(&[0.0, 0.0, 5.0]), ..Outputs::default() };
        reading(&card(), &outputs, AREA)
            .findings
            .iter()
            .map(|finding| finding.label(&card()).is_some())
            .collect::<Vec<_>>()
    };
    assert_eq!((labelled(9.0), labelled(3.0)), (vec![false, false], vec![true, false]));
}

#[test]
fn no_layer_is_named_unless_a_wall_touches_the_tumour() {
    let card = Card { single_lesion: true, classes: ["MM", "SM", "PM"].map(String::from).into(), ..card() };
    let layer = |wall: &[[f32; 4]]| {
        let lesion = discs(&[[16.0, 16.0, 8.0, 1.0], [50.0, 10.0, 4.0, 1.0]]);
        let outputs =
            Outputs { lesion, wall: Some(discs(wall)), classes: classes(&[0.05, 0.9, 0.05]), ..Outputs::default() };
        let found = reading(&card, &outputs, AREA).findings;
        assert_eq!(found.len(), 1);
        found[0].label(&card).map(|(name, probability)| (name, (probability * 100.0).round()))
    };
    assert_eq!(layer(&[[30.0, 20.0, 12.0, 1.0]]), Some(("SM", 90.0)));
    assert_eq!(layer(&[[48.0, 48.0, 12.0, 1.0]]), None);
    assert_eq!(layer(&[]), None);
}

#[test]
fn sensitivity_moves_the_threshold_with_or_without_a_calibration() {
    let counts = |card: &Card, outputs: &Outputs| {
        let settings = [Sensitivity::High, Sensitivity::Normal, Sensitivity::Low];
        settings.map(|sensitivity| read::reading(card, outputs, AREA, sensitivity).findings.len())
    };
    let places = |[a, b, c]: [f32; 3]| discs(&[[16.0, 16.0, 9.0, a], [48.0, 16.0, 8.0, b], [16.0, 48.0, 7.0, c]]);
    let mut card = card();
    assert_eq!(counts(&card, &Outputs { lesion: places([0.8, 0.93, 0.99]), ..Outputs::default() }), [3, 2, 1]);
    card.calibration = Some(Calibration { bias: 0.0, lesion: 0.0, confidence: 1.0 });
    card.thresholds.score = Some(0.5);
    let confidence = Some(Map { width: 2, height: 2, values: vec![-1.0, 1.0, 1.2, 0.0] });
    assert_eq!(counts(&card, &Outputs { lesion: places([1.0; 3]), confidence, ..Outputs::default() }), [3, 2, 1]);
}

#[test]
fn a_doubtful_finding_gets_no_class_and_neither_does_one_beside_a_faint_region() {
    let mut card = card();
    card.calibration = Some(Calibration { bias: 0.0, lesion: 0.0, confidence: 1.0 });
    card.thresholds.score = Some(0.5);
    let reason = |own: f32, neighbours: f32| {
        let lesion = discs(&[[16.0, 32.0, 9.0, 1.0], [48.0, 32.0, 8.0, 1.0]]);
        let confidence = Some(Map { width: 2, height: 1, values: vec![own, neighbours] });
        let outputs = Outputs { lesion, confidence, attention: classes(&[0.0, 0.0, 5.0]), ..Outputs::default() };
        reading(&card, &outputs, AREA).findings[0].no_class
    };
    assert_eq!(reason(5.0, -9.0), None);
    assert_eq!(reason(0.5, -9.0), Some(NoClass::Doubtful));
    assert_eq!(reason(5.0, -0.5), Some(NoClass::Neighbour));
}
