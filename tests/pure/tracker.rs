use std::time::Duration;

use endocart::findings::tracker::Tracker;
use endocart::findings::{Finding, MAX_FINDINGS, Reading};
use endocart::model::card::Card;
use endocart::scene::motion::{LumaThumbnail, SIDE, Texture};
use endocart::time::Timestamp;

use crate::{card, round_finding};

/// A tracker on a picture that does not move.
struct Video {
    tracker: Tracker,
    card: Card,
    texture: Texture,
}

impl Video {
    fn new(confirm_ms: u64) -> Self {
        Self { tracker: Tracker::new(Duration::from_millis(confirm_ms)), card: card(), texture: plain(100) }
    }

    fn read(&mut self, milliseconds: u64, reading: Reading) -> Vec<Finding> {
        self.tracker.observe(&self.card, Timestamp::from_millis(milliseconds), &self.texture, reading).findings.to_vec()
    }

    fn ids(&mut self, milliseconds: u64, places: &[f32]) -> Vec<u32> {
        let findings = places.iter().map(|&x| round_finding(x, 100.0, 30.0, &[])).collect();
        self.read(milliseconds, Reading { findings, ..Reading::default() }).iter().map(|finding| finding.id).collect()
    }

    /// Each lesion is a place and its probability of being neoplastic. Labels come from left to right.
    fn labels(&mut self, milliseconds: u64, lesions: &[(f32, f32)]) -> Vec<Option<String>> {
        let findings = lesions.iter().map(|&(x, p)| round_finding(x, 100.0, 30.0, &[0.0, 1.0 - p, p])).collect();
        let mut marked = self.read(milliseconds, Reading { findings, ..Reading::default() });
        marked.sort_by(|a, b| a.bounds().min.x.total_cmp(&b.bounds().min.x));
        marked.iter().map(|finding| finding.label(&self.card).map(|(name, _)| name.into())).collect()
    }
}

fn plain(grey: u8) -> Texture {
    Texture::new(&LumaThumbnail([[grey; SIDE]; SIDE]), euclid::rect(0, 0, 3100, 300))
}

#[test]
fn confirmation_takes_the_same_time_at_any_frame_rate() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..100 {
        let (confirm, step) = (rng.u64(..=2000), rng.u64(5..900));
        let mut video = Video::new(confirm);
        let first = (0..500).map(|frame| frame * step).find(|&now| !video.ids(now, &[50.0]).is_empty());
        assert_eq!(first, Some(confirm.next_multiple_of(step)));
    }
}

#[test]
fn a_flicker_is_never_confirmed() {
    let mut video = Video::new(100);
    assert!((0..100).all(|frame| video.ids(frame * 40, if frame % 3 == 2 { &[] } else { &[50.0] }).is_empty()));
}

#[test]
fn lesions_keep_their_identity_through_a_short_gap_only() {
    let mut video = Video::new(0);
    assert_eq!(video.ids(0, &[50.0, 300.0]).len(), 2);
    let right = video.ids(40, &[310.0]);
    assert_eq!(video.ids(600, &[320.0]), right);
    assert_eq!(video.ids(1000, &[]), [0; 0]);
    assert_eq!(video.ids(1500, &[320.0]), [3]);
}

#[test]
fn a_marker_bridges_a_missed_frame_but_not_a_cut() {
    let mut video = Video::new(100);
    (0..10).for_each(|frame| drop(video.ids(frame * 40, &[50.0])));
    assert_eq!([400, 440, 480, 520].map(|now| video.ids(now, &[]).len()), [1, 1, 1, 0]);
    assert_eq!(video.ids(560, &[50.0]), [1]);
    video.texture = plain(200);
    assert_eq!([600, 640, 680, 720].map(|now| video.ids(now, &[50.0])), [vec![], vec![], vec![], vec![2]]);
}

#[test]
fn a_faint_region_keeps_a_marker_for_a_while_but_never_starts_one() {
    let faint =
        || Reading { faint: [round_finding(50.0, 100.0, 30.0, &[])].into_iter().collect(), ..Reading::default() };
    let mut video = Video::new(0);
    assert!((0..50).all(|frame| video.read(frame * 20, faint()).is_empty()));
    assert_eq!(video.ids(1000, &[50.0]), [1]);
    let last = (51..200).map(|frame| frame * 20).filter(|&now| !video.read(now, faint()).is_empty()).max();
    assert!((2000..2200).contains(&last.unwrap()), "{last:?}");
}

#[test]
fn one_odd_frame_does_not_flip_the_class() {
    let mut video = Video::new(0);
    for frame in 0..30 {
        assert_eq!(video.labels(frame * 20, &[(50.0, f32::from(frame != 20))]), [Some("neoplastic".into())]);
    }
}

#[test]
fn a_class_near_its_threshold_does_not_flicker_and_is_never_named_below_it() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..40 {
        let (mut video, middle) = (Video::new(100), 0.1 + 0.8 * rng.f32());
        video.card.thresholds.class_by_name.insert("non-neoplastic".into(), 0.95);
        let mut labels: Vec<_> =
            (0..300).flat_map(|frame| video.labels(frame * 17, &[(50.0, middle + 0.2 * rng.f32() - 0.1)])).collect();
        labels.dedup();
        assert!(labels.len() <= 3 && !labels.contains(&Some("non-neoplastic".into())), "{middle}: {labels:?}");
    }
}

#[test]
fn neighbours_keep_their_own_classes_in_any_order() {
    let (mut video, mut rng) = (Video::new(0), fastrand::Rng::with_seed(6));
    for frame in 0..200 {
        let mut lesions = [(100.0 + 8.0 * rng.f32(), 0.0), (150.0 + 8.0 * rng.f32(), 1.0)];
        rng.shuffle(&mut lesions);
        assert_eq!(video.labels(frame * 20, &lesions), ["non-neoplastic", "neoplastic"].map(|name| Some(name.into())));
    }
}

#[test]
fn a_crowd_of_findings_never_shares_an_identity() {
    let (mut video, mut rng) = (Video::new(0), fastrand::Rng::with_seed(9));
    for frame in 0..500 {
        let places: Vec<f32> = (0..rng.usize(..=MAX_FINDINGS)).map(|_| rng.f32() * 3000.0).collect();
        let shown = video.ids(frame * 10, &places);
        assert!(
            shown.len() >= places.len() && shown.iter().collect::<std::collections::BTreeSet<_>>().len() == shown.len()
        );
    }
}
