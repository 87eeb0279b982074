//! Inside or outside the body, through the pipeline.

use endocart::findings::Reading;
use endocart::model::card::Mode;
use endocart::phantom::{self, Scene};
use endocart::pipeline::analyser::{Observation, Untimed};
use endocart::pipeline::events::Event;
use endocart::pipeline::routing::{Pause, Target};
use endocart::pipeline::{Pipeline, Settings};
use endocart::pixels::frame::Frame;
use endocart::scene::motion::LumaThumbnail;
use endocart::scene::thumbnail::Thumbnail;
use image::RgbImage;

use crate::by_hand::at;
use crate::{card, round_finding};

/// At 50 frames a second, with a finding on each. The picture changes ten times a second unless it is frozen.
struct Examination {
    pipeline: Pipeline,
    pictures: [RgbImage; 2],
    is_frozen: bool,
    now: u64,
    events: Vec<Event>,
}

impl Examination {
    fn new(tint: fn([u8; 3]) -> [u8; 3]) -> Self {
        let mut pictures = [0.0, 1.0].map(|time| phantom::colon::Live::new(1, 160, 128).picture(time).image);
        pictures.iter_mut().flat_map(RgbImage::pixels_mut).for_each(|pixel| pixel.0 = tint(pixel.0));
        let pipeline = Pipeline::new(Settings::for_mode(Mode::Colon));
        Self { pipeline, pictures, is_frozen: false, now: 0, events: Vec::new() }
    }

    /// Returns how many of the frames are marked.
    fn play(&mut self, milliseconds: u64, inside: Option<f32>) -> usize {
        let card = card();
        let is_marked = |_: &u64| {
            let frame = Frame::from(&self.pictures[if self.is_frozen { 0 } else { self.now as usize / 100 % 2 }]);
            if self.now.is_multiple_of(100) {
                self.events.extend(self.pipeline.on_thumbnail(at(self.now), &Thumbnail::of(&frame)));
            }
            let findings = [round_finding(80.0, 60.0, 20.0, &[])].into_iter().collect();
            let reading = Reading { findings, inside, ..Reading::default() };
            let observation =
                Observation { reading, luma_thumbnail: LumaThumbnail::of(&Frame::from(&self.pictures[0])) };
            let target = Target::new(Mode::Colon, frame.layout.rect());
            let update = self.pipeline.on_result(at(self.now), target, &card, observation, &mut Untimed);
            self.events.extend(update.events);
            self.now += 20;
            !update.reading.findings.is_empty()
        };
        (0..milliseconds / 20).filter(is_marked).count()
    }

    fn pauses(&self) -> usize {
        self.events.iter().filter(|&event| *event == Event::Paused(Pause::OutsideBody)).count()
    }
}

#[test]
fn nothing_is_marked_outside_and_one_odd_frame_changes_nothing() {
    let mut scope = Examination::new(|pixel| pixel);
    assert_eq!(scope.play(1000, Some(0.01)) + scope.play(20, Some(1.0)) + scope.play(1000, Some(0.01)), 0);
    assert_eq!(scope.play(1000, Some(1.0)), 49);
    assert_eq!(scope.play(300, Some(0.01)) + scope.play(200, Some(1.0)), 25);
    assert_eq!((scope.pauses(), scope.pipeline.is_outside()), (1, false));
    assert_eq!(scope.play(2000, Some(0.01)), 24);
    assert_eq!((scope.pauses(), scope.pipeline.is_outside()), (2, true));
}

#[test]
fn doubt_counts_as_inside() {
    let mut scope = Examination::new(|pixel| pixel);
    assert_eq!(scope.play(3000, Some(0.3)), 150);
    scope.play(1000, Some(0.0));
    assert_eq!(scope.play(1000, Some(0.3)), 36);
}

#[test]
fn the_model_and_not_the_colour_says_whether_a_patient_is_being_examined() {
    let is_in_patient = |tint: fn([u8; 3]) -> [u8; 3], inside: Option<f32>, is_frozen: bool| {
        let mut scope = Examination { is_frozen, ..Examination::new(tint) };
        scope.play(1500, inside);
        scope.pipeline.is_in_patient()
    };
    let (warm, green) = (|pixel| pixel, |[r, g, b]: [u8; 3]| [g, r, b]);
    assert!(is_in_patient(warm, Some(1.0), false) && is_in_patient(green, Some(1.0), false));
    assert!(!is_in_patient(warm, Some(0.0), false) && !is_in_patient(warm, Some(1.0), true));
    // A model without that output.
    assert!(is_in_patient(warm, None, false) && !is_in_patient(warm, None, true));
}
