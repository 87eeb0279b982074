//! Confirmation, identities and gaps.

use std::time::Duration;

use endocart::findings::tracker::Tracker;
use endocart::findings::{Finding, MAX_FINDINGS, Reading};
use endocart::model::calibration::Calibration;
use endocart::model::card::Card;
use endocart::model::sensitivity::Sensitivity;
use endocart::scene::motion::{LumaThumbnail, SIDE, Texture};
use endocart::time::Timestamp;

use crate::{card, round_finding};

/// A tracker on a picture that does not move.
pub struct Video {
    tracker: Tracker,
    pub card: Card,
    pub texture: Texture,
}

impl Video {
    pub fn new(confirm_ms: u64) -> Self {
        let tracker = Tracker::new(Duration::from_millis(confirm_ms), Sensitivity::Normal);
        Self { tracker, card: card(), texture: mucosa(0) }
    }

    /// With a calibrated score, and a threshold of 0.5 on it.
    fn calibrated(confirm_ms: u64) -> Self {
        let mut video = Self::new(confirm_ms);
        video.card.calibration = Some(Calibration::default());
        video.card.thresholds.score = Some(0.5);
        video
    }

    pub fn read(&mut self, milliseconds: u64, reading: Reading) -> Vec<Finding> {
        self.tracker.observe(&self.card, Timestamp::from_millis(milliseconds), &self.texture, reading).findings.to_vec()
    }

    fn ids(&mut self, milliseconds: u64, places: &[f32]) -> Vec<u32> {
        let findings = places.iter().map(|&x| round_finding(x, 100.0, 30.0, &[])).collect();
        self.read(milliseconds, Reading { findings, ..Reading::default() }).iter().map(|finding| finding.id).collect()
    }

    /// The number of the first frame on which one lesion, with these scores in turn, is marked.
    fn first_marked(&mut self, step_ms: u64, scores: impl Iterator<Item = f32>) -> Option<u64> {
        let is_marked = |&(frame, score): &(u64, f32)| {
            let sighting = [Finding { score, ..round_finding(50.0, 100.0, 30.0, &[]) }].into_iter().collect();
            let empty = Reading::default();
            let reading = if score >= 0.5 {
                Reading { findings: sighting, ..empty }
            } else {
                Reading { faint: sighting, ..empty }
            };
            !self.read(frame * step_ms, reading).is_empty()
        };
        (0..).zip(scores).find(is_marked).map(|(frame, _)| frame)
    }
}

fn texture(mut level: impl FnMut() -> u8) -> Texture {
    let cells = [(); SIDE].map(|()| [(); SIDE].map(|()| level()));
    Texture::new(&LumaThumbnail(cells), euclid::rect(0, 0, 3100, 300))
}

/// Each seed has its own fine pattern, and all have the same brightness.
pub fn mucosa(seed: u64) -> Texture {
    let mut rng = fastrand::Rng::with_seed(seed);
    texture(move || rng.u8(70..130))
}

pub fn plain(grey: u8) -> Texture {
    texture(move || grey)
}

#[test]
fn a_plain_lesion_is_marked_on_its_second_frame_and_a_doubtful_one_waits() {
    for step in [16, 20, 33, 40] {
        let first = |score: f32| Video::calibrated(100).first_marked(step, std::iter::repeat_n(score, 300));
        assert_eq!(first(0.98), Some(1));
        assert_eq!(first(0.9), Some(if step < 23 { 2 } else { 1 }));
        // Half a unit of log odds over the threshold.
        assert_eq!(first(0.6226), Some(100_u64.div_ceil(step)));
        assert!(first(0.53).is_some_and(|frame| frame * step > 400));
        assert_eq!([first(0.5), first(0.45)], [None; 2]);
    }
    assert_eq!(Video::calibrated(0).first_marked(16, [0.5].into_iter()), Some(0));
}

#[test]
fn one_plain_frame_among_faint_ones_confirms_nothing_and_a_higher_score_never_waits_longer() {
    let spikes = [0.99, 0.3, 0.3, 0.3].into_iter().cycle().take(200);
    assert_eq!(Video::calibrated(100).first_marked(16, spikes), None);
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..100 {
        let scores: Vec<f32> = (0..30).map(|_| 0.3 + 0.5 * rng.f32()).collect();
        let [low, high] = [0.0, 0.15].map(|gain| {
            Video::calibrated(100).first_marked(16, scores.iter().map(|score| score + gain)).unwrap_or(u64::MAX)
        });
        assert!(high <= low && high > 0);
    }
}

#[test]
fn no_marker_is_ever_away_for_less_than_200_ms() {
    let mut rng = fastrand::Rng::with_seed(4);
    for step in [16, 33, 40] {
        let (mut video, mut is_seen) = (Video::new(100), true);
        let is_marked = |frame: u64| {
            is_seen ^= rng.u8(..if is_seen { 12 } else { 6 }) == 0;
            !video.ids(frame * step, if is_seen { &[50.0] } else { &[] }).is_empty()
        };
        let marked: Vec<bool> = (0..1500).map(is_marked).skip_while(|&is| !is).collect();
        let runs: Vec<_> = marked.chunk_by(|a, b| a == b).collect();
        let gaps: Vec<_> =
            runs[..runs.len() - 1].iter().filter(|run| !run[0]).map(|run| run.len() as u64 * step).collect();
        assert!(gaps.len() > 10 && gaps.iter().all(|&gap| gap >= 200), "{gaps:?}");
    }
}

#[test]
fn without_a_calibration_confirmation_takes_the_same_time_at_any_frame_rate() {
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
fn a_marker_bridges_a_missed_frame_but_not_a_white_out() {
    let mut video = Video::new(100);
    (0..10).for_each(|frame| drop(video.ids(frame * 40, &[50.0])));
    assert_eq!([400, 440, 480, 520].map(|now| video.ids(now, &[]).len()), [1, 1, 0, 0]);
    assert_eq!(video.ids(720, &[50.0]), [1]);
    video.texture = plain(250);
    assert_eq!(video.ids(760, &[]), [0; 0]);
}

#[test]
fn after_a_gap_a_lesion_is_the_same_one_only_if_it_looks_the_same() {
    for (seed, id) in [(0, 1), (1, 2)] {
        let mut video = Video::new(0);
        assert_eq!(video.ids(0, &[50.0]), [1]);
        video.texture = plain(105);
        assert_eq!(video.ids(200, &[]), [0; 0]);
        video.texture = mucosa(seed);
        assert_eq!(video.ids(400, &[50.0]), [id]);
    }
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
