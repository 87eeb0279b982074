//! Which of two pictures is analysed.

use crate::*;

/// A picture of its own size and place, which is a still unless `is_live`.
struct Pane {
    scene: Box<dyn Scene>,
    area: Rect,
    is_live: bool,
    time: f32,
}

impl Pane {
    fn colon(seed: u64, area: Rect, is_live: bool) -> Self {
        Self { scene: Box::new(phantom::colon::Live::new(seed, area.width(), area.height())), area, is_live, time: 0.0 }
    }

    fn draw(&mut self, screen: &mut RgbImage) {
        if self.is_live {
            self.time += 0.1;
        }
        replace(screen, &self.scene.picture(self.time).image, self.area.min_x().into(), self.area.min_y().into());
    }
}

struct Video {
    surveyor: Surveyor,
    looks: u32,
    modality: Option<Mode>,
    ground: RgbImage,
    rng: fastrand::Rng,
}

impl Video {
    fn new() -> Self {
        let rng = fastrand::Rng::with_seed(1);
        Self { surveyor: Surveyor::default(), looks: 0, modality: None, ground: RgbImage::new(640, 360), rng }
    }

    /// The areas of the next surveys.
    fn play(&mut self, panes: &mut [&mut Pane], looks: usize) -> Vec<Rect> {
        let look = |_| {
            let mut screen = self.ground.clone();
            panes.iter_mut().for_each(|pane| pane.draw(&mut screen));
            self.looks += 1;
            let screen = noisy(&screen, 2, &mut self.rng);
            let survey = self.surveyor.observe(survey_time(self.looks), &thumbnail(&screen));
            self.modality = survey.modality;
            survey.area.unwrap()
        };
        (0..looks).map(look).collect()
    }
}

#[track_caller]
fn assert_all(areas: &[Rect], wanted: Rect) {
    assert!(areas.iter().all(|&area| overlap(area, wanted) > 0.9), "{areas:?} for {wanted:?}");
}

const LARGE: Rect = euclid::rect(290, 30, 340, 290);
const SMALL: Rect = euclid::rect(10, 60, 260, 220);

#[test]
fn the_live_picture_is_analysed_and_not_a_larger_frozen_one_even_when_that_is_replaced() {
    let (mut live, mut frozen, mut video) = (Pane::colon(1, SMALL, true), Pane::colon(2, LARGE, false), Video::new());
    assert_all(&video.play(&mut [&mut live, &mut frozen], 15)[4..], SMALL);
    frozen.time += 3.0;
    assert_all(&video.play(&mut [&mut live, &mut frozen], 10), SMALL);
    live.is_live = false;
    assert_all(&video.play(&mut [&mut live, &mut frozen], 10), SMALL);
    frozen.is_live = true;
    assert_all(&video.play(&mut [&mut live, &mut frozen], 10)[3..], LARGE);
}

#[test]
fn of_two_live_pictures_of_one_size_the_same_is_analysed_throughout() {
    let places = [euclid::rect(10, 40, 300, 260), euclid::rect(330, 40, 300, 260)];
    let (mut left, mut right) = (Pane::colon(1, places[0], true), Pane::colon(2, places[1], true));
    let areas = Video::new().play(&mut [&mut left, &mut right], 60);
    assert_all(&areas, areas[0]);
}

#[test]
fn the_area_does_not_move_to_a_snapshot_while_the_live_picture_is_dark() {
    let (mut live, mut snapshot, mut video) = (Pane::colon(1, LARGE, true), Pane::colon(2, SMALL, false), Video::new());
    assert_all(&video.play(&mut [&mut live, &mut snapshot], 10), LARGE);
    assert_all(&video.play(&mut [&mut snapshot], 50), LARGE);
    assert_all(&video.play(&mut [&mut live, &mut snapshot], 10), LARGE);
}

#[test]
fn a_live_picture_is_cut_from_a_frozen_one_that_touches_it_or_stands_above_it() {
    let beside = [euclid::rect(20, 40, 300, 260), euclid::rect(320, 40, 300, 260)];
    let stacked = [euclid::rect(200, 184, 220, 172), euclid::rect(200, 4, 220, 172)];
    for [live, frozen] in [beside, stacked] {
        let areas = Video::new().play(&mut [&mut Pane::colon(1, live, true), &mut Pane::colon(2, frozen, false)], 40);
        assert_all(&areas[15..], live);
    }
}

#[test]
fn a_live_picture_is_cut_from_wallpaper() {
    let mut rng = fastrand::Rng::with_seed(2);
    let pattern = RgbImage::from_fn(16, 9, |_, _| Rgb([rng.u8(120..220), rng.u8(90..140), rng.u8(60..110)]));
    let mut video = Video { ground: resize(&pattern, 640, 360, FilterType::CatmullRom), ..Video::new() };
    assert_all(&video.play(&mut [&mut Pane::colon(1, LARGE, true)], 40)[15..], LARGE);
}

#[test]
fn a_live_scan_is_analysed_and_not_the_frozen_one_beside_it() {
    let scan = |x: u32, is_live: bool| {
        let scene = Box::new(phantom::eus::Live::new(3, 290, 290));
        Pane { scene, area: euclid::rect(x, 30, 290, 290), is_live, time: 0.0 }
    };
    let areas = Video::new().play(&mut [&mut scan(10, false), &mut scan(330, true)], 40);
    assert!(areas[10..].iter().all(|area| overlap(*area, euclid::rect(330, 30, 290, 290)) > 0.8), "{areas:?}");
}

#[test]
fn an_instrument_that_moves_in_a_steady_picture_does_not_shrink_the_area() {
    let real =
        data("kvasir").into_iter().flat_map(|set| images(&set).step_by(90)).map(|path| still::open(&path).unwrap());
    for (number, picture) in (0..3).map(|seed| phantom::colon::still(seed).image).chain(real).enumerate() {
        let (mut surveyor, mut screen) = (Surveyor::default(), RgbImage::new(640, 360));
        replace(&mut screen, &resize(&picture, 420, 340, FilterType::Triangle), 200, 10);
        let area = area::find(&thumbnail(&screen)).unwrap();
        for look in 0..30 {
            let (swing, mut screen) = ((50.0 * (look as f32 * 0.7).sin()) as i64, screen.clone());
            let (rod, x, y) = match number % 3 {
                0 => ((40, 340), 400 + swing, 10),
                1 => ((250, 40), 370, 170 + swing),
                _ => ((100, 100), 380 + swing, 120 - swing / 2),
            };
            replace(&mut screen, &RgbImage::from_pixel(rod.0, rod.1, Rgb([170, 170, 160])), x, y);
            assert_all(&[surveyor.observe(survey_time(look), &thumbnail(&screen)).area.unwrap()], area);
        }
    }
}

#[test]
fn beside_a_frozen_picture_of_the_other_modality_the_live_one_decides() {
    for scan_is_live in [true, false] {
        let (live, frozen) = (euclid::rect(10, 40, 280, 280), euclid::rect(305, 15, 330, 330));
        let (scan_area, optical_area): (Rect, Rect) = if scan_is_live { (live, frozen) } else { (frozen, live) };
        let scene = Box::new(phantom::eus::Live::new(3, scan_area.width(), scan_area.height()));
        let mut scan = Pane { scene, area: scan_area, is_live: scan_is_live, time: 0.0 };
        let mut video = Video::new();
        let areas = video.play(&mut [&mut scan, &mut Pane::colon(1, optical_area, !scan_is_live)], 40);
        assert!(areas[15..].iter().all(|&area| overlap(area, live) > 0.8), "{areas:?}");
        assert_eq!(video.modality, Some(if scan_is_live { Mode::Eus } else { Mode::Colon }));
    }
}

#[test]
fn a_video_of_any_size_is_surveyed() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (width, height) in [(1, 1), (2, 2), (12, 1000), (1000, 3), (9, 9), (17, 33), (40, 24)] {
        let mut surveyor = Surveyor::default();
        for look in 0..12 {
            let frame = RgbImage::from_fn(width, height, |x, _| {
                Rgb([200, if x < width / 2 { rng.u8(60..120) } else { 90 }, 70])
            });
            let survey = surveyor.observe(survey_time(look), &thumbnail(&frame));
            assert!(survey.layout.rect().contains_rect(&survey.area_or_frame()));
        }
    }
}
