use endocart::findings::Reading;
use endocart::model::card::{Card, MarkerShape, Mode};
use endocart::overlay::{self, MarkerStyle, Message, Placement, StatusText, Style, Tone};
use endocart::pixels::format::Layout;
use endocart::pixels::frame::FrameBuf;
use endocart::pixels::geometry::Shift;
use endocart::scene::free_space::FreeSpace;
use fastrand::Rng;
use image::RgbImage;

use crate::pixels::{Padded, random_area};
use crate::{card, round_finding};

#[test]
fn on_a_full_screen_nothing_is_drawn_outside_the_picture_area_however_markers_move() {
    let mut rng = Rng::with_seed(12);
    let eus = Card {
        mode: Mode::Eus,
        marker: MarkerShape::Box,
        classes: ["MM", "SM", "PM"].map(String::from).into(),
        ..card()
    };
    for card in [card(), eus].iter().cycle().take(60) {
        let mut frame = Padded::noise(&mut rng);
        let mut pixels = frame.pixels();
        let (layout, before) = (pixels.layout, pixels.view().to_rgb());
        let area = random_area(&mut rng, layout);
        let mut anywhere = || round_finding(rng.f32() * 420.0, rng.f32() * 300.0, rng.f32() * 200.0, &[0.0, 1.0, 0.0]);
        let reading = Reading {
            findings: [anywhere(), anywhere()].into_iter().collect(),
            wall: [anywhere().outline].into_iter().collect(),
            ..Reading::default()
        };
        let mut style = Style::default();
        style.marker = rng.choice([MarkerStyle::Auto, MarkerStyle::Brackets]).unwrap();
        let mut text = StatusText::new(Message::AnalysisOff, Tone::Warning, ["long ✓ ".repeat(rng.usize(..40))]);
        text.tags.extend([Message::Still, Message::MarkersOff]);
        let placement = Placement::find(layout, Some(area), &FreeSpace::default());
        let shifts = [(); 2].map(|()| Some(Shift::new(rng.f32() - 0.5, rng.f32() - 0.5) * 600.0));
        overlay::markers(&style, card, &reading, layout, area).apply_at(&shifts, &mut pixels);
        let status = overlay::status(&style, &text, &placement);
        for patch in [
            &status.text,
            &status.corners,
            &status.spinner[3],
            &overlay::banner(&style, Message::VideoDelayed, &placement),
        ] {
            patch.apply(&mut pixels);
        }
        let after = pixels.view().to_rgb();
        let changed: Vec<_> =
            after.enumerate_pixels().filter(|&(x, y, pixel)| pixel != before.get_pixel(x, y)).collect();
        assert!(
            !changed.is_empty() && changed.iter().all(|&(x, y, _)| area.contains(euclid::point2(x, y))),
            "{layout:?}"
        );
    }
}

#[test]
fn an_outline_is_a_green_line_clear_of_the_lesion_in_every_format() {
    let (card, mut rng) = (card(), Rng::with_seed(13));
    for _ in 0..30 {
        let mut frame = Padded::noise(&mut rng);
        let mut pixels = frame.pixels();
        pixels.fill([200, 90, 70]);
        let (layout, before) = (pixels.layout, pixels.view().to_rgb());
        let mut finding = round_finding(100.0, 75.0, 50.0, &[]);
        if rng.bool() {
            finding.outline.reverse();
        }
        let reading = Reading { findings: [finding].into_iter().collect(), ..Reading::default() };
        let shift = Shift::new(rng.i8(-4..=4).into(), rng.i8(-4..=4).into()) * 2.0;
        overlay::markers(&Style::default(), &card, &reading, layout, layout.rect())
            .apply_at(&[Some(shift)], &mut pixels);
        let mut green = 0;
        for (x, y, pixel) in
            pixels.view().to_rgb().enumerate_pixels().filter(|&(x, y, pixel)| pixel != before.get_pixel(x, y))
        {
            let distance = (x as f32 - 99.5 - shift.x).hypot(y as f32 - 74.5 - shift.y);
            assert!((50.0..60.0).contains(&distance), "{layout:?}: a pixel {distance} from the centre");
            green += usize::from(pixel[1] > pixel[0].saturating_add(40));
        }
        assert!(green > 250, "{layout:?}: {green}");
    }
}

#[test]
fn a_wall_without_a_tumour_and_a_patch_for_another_layout_draw_nothing() {
    let (finding, layout) = (round_finding(50.0, 50.0, 30.0, &[]), Layout::rgb(200, 200));
    let wall = Reading { wall: [finding.outline.clone()].into_iter().collect(), ..Reading::default() };
    assert!(overlay::markers(&Style::default(), &card(), &wall, layout, layout.rect()).is_empty());
    let mut smaller = RgbImage::new(60, 60);
    overlay::markers(
        &Style::default(),
        &card(),
        &Reading { findings: [finding].into_iter().collect(), ..wall },
        layout,
        layout.rect(),
    )
    .apply(&mut (&mut smaller).into());
    assert!(smaller.iter().all(|&value| value == 0));
}

#[test]
fn drawing_band_by_band_gives_what_drawing_the_whole_frame_does() {
    let (card, mut rng) = (card(), Rng::with_seed(14));
    for _ in 0..60 {
        let mut frame = Padded::noise(&mut rng);
        let mut banded = frame.pixels();
        let (layout, mut whole) = (banded.layout, FrameBuf::copy_of(&banded.view()));
        let finding = round_finding(rng.f32() * 200.0, rng.f32() * 150.0, 20.0 + rng.f32() * 60.0, &[0.0, 1.0]);
        let reading = Reading { findings: [finding].into_iter().collect(), ..Reading::default() };
        let markers = overlay::markers(&Style::default(), &card, &reading, layout, random_area(&mut rng, layout));
        let shifts = [Some(Shift::new(rng.f32() - 0.5, rng.f32() - 0.5) * 80.0)];
        markers.apply_at(&shifts, &mut whole.view_mut());
        for mut band in banded.bands(2 * rng.u32(1..12)) {
            for (patch, shift) in markers.patches_at(&shifts) {
                if patch.touches_shifted(band.rows(), shift) {
                    patch.draw_shifted(&mut band, shift);
                }
            }
        }
        assert!(banded.view().to_rgb() == whole.view().to_rgb(), "{layout:?}");
    }
}

#[test]
fn a_layers_probability_is_shown_only_if_it_was_learned_from_patients() {
    let drawn = |simulated: bool, probabilities: [f32; 3]| {
        let classes = ["MM", "SM", "PM"].map(String::from).into();
        let card = Card { mode: Mode::Eus, marker: MarkerShape::Box, classes, simulated, ..card() };
        let findings = [round_finding(320.0, 240.0, 60.0, &probabilities)].into_iter().collect();
        let mut image = RgbImage::new(640, 480);
        let mut frame = endocart::pixels::frame::FrameMut::from(&mut image);
        let (reading, layout) = (Reading { findings, ..Reading::default() }, frame.layout);
        overlay::markers(&Style::default(), &card, &reading, layout, layout.rect()).apply(&mut frame);
        image
    };
    let [sure, fairly_sure, other] = [[0.0, 1.0, 0.0], [0.06, 0.88, 0.06], [1.0, 0.0, 0.0]];
    assert!(drawn(false, sure) != drawn(false, fairly_sure));
    assert!(drawn(true, sure) == drawn(true, fairly_sure) && drawn(true, sure) != drawn(true, other));
}
