//! How a lesion earns its class, and that it never gets another's.

use endocart::findings::view::View;
use endocart::findings::{Finding, NoClass, Reading};

use crate::round_finding;
use crate::tracker::{Video, mucosa, plain};

const NAMES: [&str; 2] = ["non-neoplastic", "neoplastic"];

/// A lesion at `x`, with this probability of being neoplastic.
fn polyp(x: f32, neoplastic: f32) -> Finding {
    round_finding(x, 100.0, 30.0, &[0.0, 1.0 - neoplastic, neoplastic])
}

fn blurred(finding: Finding) -> Finding {
    Finding { view: View { is_blurred: true, ..finding.view }, no_class: Some(NoClass::Blurred), ..finding }
}

impl Video {
    /// From left to right.
    fn labels(&mut self, milliseconds: u64, findings: impl IntoIterator<Item = Finding>) -> Vec<Option<&'static str>> {
        let mut marked =
            self.read(milliseconds, Reading { findings: findings.into_iter().collect(), ..Reading::default() });
        marked.sort_by(|a, b| a.bounds().min.x.total_cmp(&b.bounds().min.x));
        marked.iter().map(|finding| self.label(finding)).collect()
    }

    fn label(&self, finding: &Finding) -> Option<&'static str> {
        let (label, _) = finding.label(&self.card)?;
        NAMES.into_iter().find(|&name| name == label)
    }
}

#[test]
fn a_class_takes_several_good_views_and_expires_without_fresh_ones() {
    let mut video = Video::new(0);
    let mut first = |times: std::ops::Range<u64>, finding: Finding, is_named: bool| {
        times.step_by(20).find(|&now| video.labels(now, [finding.clone()])[0].is_some() == is_named)
    };
    for reason in [NoClass::Distant, NoClass::OtherLight, NoClass::Doubtful, NoClass::Neighbour] {
        assert_eq!(first(0..1000, Finding { no_class: Some(reason), ..polyp(50.0, 1.0) }, true), None);
    }
    assert_eq!(first(1000..2000, polyp(50.0, 1.0), true), Some(1300));
    assert_eq!(first(1320..5000, blurred(polyp(50.0, 1.0)), false), Some(2820));
    assert_eq!(first(2840..5000, polyp(50.0, 1.0), true), Some(3140));
}

#[test]
fn a_slow_model_needs_as_many_views() {
    let mut video = Video::new(0);
    assert_eq!((0..9).find(|frame| video.labels(frame * 500, [polyp(50.0, 1.0)])[0].is_some()), Some(3));
}

#[test]
fn one_odd_frame_hides_the_class_for_a_moment_and_does_not_flip_it() {
    let mut video = Video::new(0);
    let mut labels: Vec<_> =
        (0..60).flat_map(|frame| video.labels(frame * 20, [polyp(50.0, f32::from(frame != 30))])).collect();
    labels.dedup();
    assert_eq!(labels, [None, Some("neoplastic"), None, Some("neoplastic")]);
}

#[test]
fn a_class_near_its_threshold_does_not_flicker_and_is_never_named_below_it() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..40 {
        let (mut video, middle) = (Video::new(100), 0.1 + 0.8 * rng.f32());
        video.card.thresholds.class_by_name.insert("non-neoplastic".into(), 0.95);
        let mut labels: Vec<_> = (0..300)
            .flat_map(|frame| video.labels(frame * 17, [polyp(50.0, middle + 0.2 * rng.f32() - 0.1)]))
            .collect();
        labels.dedup();
        assert!(labels.len() <= 3 && !labels.contains(&Some("non-neoplastic")), "{middle}: {labels:?}");
    }
}

#[test]
fn neighbours_keep_their_own_classes_in_any_order() {
    let (mut video, mut rng) = (Video::new(0), fastrand::Rng::with_seed(6));
    for frame in 0..200 {
        let mut lesions = [polyp(100.0 + 8.0 * rng.f32(), 0.0), polyp(150.0 + 8.0 * rng.f32(), 1.0)];
        rng.shuffle(&mut lesions);
        assert_eq!(video.labels(frame * 20, lesions), NAMES.map(|name| (frame >= 15).then_some(name)));
    }
}

#[test]
fn nothing_is_learned_while_a_neighbour_in_view_is_missed() {
    let mut video = Video::new(0);
    video.labels(0, [polyp(100.0, 0.5), polyp(300.0, 0.0)]);
    assert!((1..40).all(|frame| video.labels(frame * 20, [polyp(100.0, 0.0)]) == [None]));
}

/// The scope moves between places that look alike but for their fine pattern, and each has one or two lesions at
/// much the same spots. A sighting is often faint, blurred or missing. The model is right, or says nothing either
/// way, or beside a faint neighbour repeats that one's class. Each lesion's own number travels as its score.
#[test]
fn no_sequence_of_gaps_neighbours_and_faint_frames_puts_one_lesions_class_on_another() {
    let mut labelled = 0;
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut video, mut now) = (Video::new(rng.choice([0, 100]).unwrap()), 0);
        let step = rng.choice([16, 33, 40]).unwrap();
        let mut classes: Vec<usize> = Vec::new();
        for place in 0..6 {
            let spots = &[100.0 + 20.0 * rng.f32(), 160.0 + 30.0 * rng.f32()][..rng.usize(1..=2)];
            let lesions: Vec<(usize, f32)> = (classes.len()..).zip(spots.iter().copied()).collect();
            classes.extend(spots.iter().map(|_| rng.usize(..2)));
            let (tissue, is_evident, trouble) = (mucosa(100 * seed + place), rng.u8(..3) > 0, rng.u8(..12));
            let (blurred_frames, mut gap) = (rng.u64(..10), 0);
            for frame in 0..rng.u64(10..50) {
                now += step;
                gap = if rng.u8(..40) == 0 { rng.u8(1..12) } else { gap.saturating_sub(1) };
                let is_blurred = frame < blurred_frames || rng.u8(..30) < trouble / 2;
                video.texture = if is_blurred || (gap > 0 && rng.bool()) { plain(100) } else { tissue.clone() };
                let mut reading = Reading::default();
                for &(number, x) in lesions.iter().filter(|_| gap == 0) {
                    let neoplastic = if is_evident { classes[number] as f32 } else { 0.5 };
                    let finding = Finding { score: number as f32, ..polyp(x, neoplastic) };
                    let finding = if is_blurred { blurred(finding) } else { finding };
                    match rng.u8(..30) {
                        chance if chance >= trouble => reading.findings.extend([finding]),
                        chance if chance % 2 == 0 => {
                            reading.faint.extend([Finding { no_class: Some(NoClass::Doubtful), ..finding }])
                        }
                        _ => {}
                    }
                }
                if let (Some(swayed), Some(faint)) = (reading.findings.first_mut(), reading.faint.first()) {
                    swayed.probabilities = faint.probabilities.clone();
                    swayed.withhold(NoClass::Neighbour);
                }
                for marked in video.read(now, reading) {
                    let Some(label) = video.label(&marked) else { continue };
                    let number = marked.score as usize;
                    let is_here = lesions.iter().any(|&(lesion, _)| lesion == number);
                    assert!(is_here && is_evident && label == NAMES[classes[number]], "seed {seed} at {now} ms");
                    labelled += 1;
                }
            }
        }
    }
    assert!(labelled > 2000, "{labelled}");
}

#[test]
fn a_class_is_earned_anew_after_a_lost_view_or_a_jump_in_size_even_on_the_same_tissue() {
    let neutral = || polyp(50.0, 0.4);
    for interruption in 0..2 {
        let mut video = Video::new(0);
        assert_eq!((0..30).map(|frame| video.labels(frame * 20, [polyp(50.0, 0.0)])).last().unwrap(), [Some(NAMES[0])]);
        if interruption == 0 {
            video.texture = plain(100);
            video.labels(600, []);
            video.texture = mucosa(0);
        } else {
            video.labels(600, [round_finding(60.0, 100.0, 45.0, &[0.0, 0.6, 0.4])]);
        }
        assert!((31..80).all(|frame| video.labels(frame * 20, [neutral()]) == [None]));
    }
}
