//! The pipeline's routing and events, on seeded sequences of scenes and findings.

use std::collections::BTreeMap;

use endocart::findings::Reading;
use endocart::model::card::Mode;
use endocart::pipeline::analyser::{Observation, Untimed};
use endocart::pipeline::events::Event;
use endocart::pipeline::routing::{Pause, Router};
use endocart::pipeline::{Pipeline, Settings};
use endocart::pixels::frame::Frame;
use endocart::scene::motion::LumaThumbnail;
use endocart::scene::thumbnail::Thumbnail;

use crate::by_hand::at;
use crate::kit::{HEIGHT, Screen, WIDTH, colour_bars};
use crate::{card, round_finding};

/// The lesions and their labels, as a listener knows them from events alone.
#[derive(Default)]
struct Listener {
    marked: BTreeMap<u32, Option<String>>,
    found: Vec<u32>,
    /// The highest identity at the last pause.
    before_the_pause: u32,
    pauses: u32,
}

impl Listener {
    fn hear(&mut self, events: Vec<Event>) {
        for event in events {
            match event {
                Event::LesionFound { id } => {
                    assert!(!self.found.contains(&id) && self.marked.insert(id, None).is_none());
                    self.found.push(id);
                }
                Event::LesionReturned { id } => {
                    assert!(self.found.contains(&id) && self.marked.insert(id, None).is_none())
                }
                Event::LesionClassified { id, label } => {
                    assert_ne!(self.marked.insert(id, label.clone()).unwrap(), label)
                }
                Event::LesionLost { id } => assert!(self.marked.remove(&id).is_some()),
                Event::Paused(reason) => {
                    assert!(reason == Pause::ColourBars && self.marked.is_empty());
                    self.pauses += 1;
                }
                Event::Analysing(mode) => assert_eq!(mode, Mode::Colon),
            }
        }
    }
}

#[test]
fn events_tell_what_is_marked_and_no_lesion_outlives_a_pause() {
    let tissue = Screen::clear().image;
    let bars = colour_bars(WIDTH, HEIGHT);
    let luma_thumbnail = LumaThumbnail::of(&Frame::from(&tissue));
    let (card, mut rng) = (card(), fastrand::Rng::with_seed(16));
    let mut pipeline = Pipeline::new(Settings::for_mode(Mode::Colon));
    let (mut router, mut listener) = (Router::default(), Listener::default());
    let mut is_tissue = true;
    for now in (0..20_000).step_by(40) {
        is_tissue ^= rng.u8(..if is_tissue { 30 } else { 4 }) == 0;
        let frame = Frame::from(if is_tissue { &tissue } else { &bars });
        let route = router.route(&pipeline.routing(), at(now), frame.layout);
        if route.needs_survey {
            listener.hear(pipeline.on_thumbnail(at(now), &Thumbnail::of(&frame)));
        }
        let Ok(target) = route.target else {
            listener.before_the_pause = listener.found.last().copied().unwrap_or(0);
            continue;
        };
        let seen = [280.0, 400.0, 520.0].into_iter().filter(|_| rng.u8(..4) > 0);
        let findings = seen.map(|x| round_finding(x, 150.0, 25.0, &[0.0, 0.0, 1.0])).collect();
        let observation =
            Observation { reading: Reading { findings, ..Reading::default() }, luma_thumbnail: luma_thumbnail.clone() };
        let update = pipeline.on_result(at(now), target, &card, observation, &mut Untimed);
        listener.hear(update.events);
        let marked =
            update.reading.findings.iter().map(|found| (found.id, found.label(&card).map(|(name, _)| name.into())));
        assert_eq!(listener.marked, marked.collect());
        assert!(listener.marked.keys().all(|&id| id > listener.before_the_pause));
    }
    assert!(listener.pauses >= 5 && listener.found.len() >= 15);
}

#[test]
fn a_picture_is_surveyed_ten_times_a_second_and_a_new_layout_at_once() {
    let (large, small) = (Screen::clear().image, colour_bars(320, 180));
    let mut pipeline = Pipeline::new(Settings::for_mode(Mode::Colon));
    let mut router = Router::default();
    let mut surveyed = Vec::new();
    for now in (0..=300).step_by(20) {
        let frame = Frame::from(if now < 240 { &large } else { &small });
        let route = router.route(&pipeline.routing(), at(now), frame.layout);
        assert_eq!(route.target.is_ok(), (20..240).contains(&now));
        if route.needs_survey {
            pipeline.on_thumbnail(at(now), &Thumbnail::of(&frame));
            surveyed.push(now);
        }
    }
    // Without a picture, surveys come three times as often.
    assert_eq!(surveyed, [0, 100, 200, 240, 280]);
}
