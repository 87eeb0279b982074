//! Ultrasound or optical.

use crate::*;

#[test]
fn a_scan_is_ultrasound_in_any_tint_and_under_doppler_and_a_cursor() {
    for seed in 0..16 {
        let scan = phantom::eus::still(seed).image;
        for (name, tint) in TINTS {
            let mut image = recoloured(&scan, tint);
            assert_eq!(kind(&image), Some(Mode::Eus), "seed {seed}, {name}");
            let flow = |x: u32, y: u32| {
                Rgb(if (x / 25 + y / 20).is_multiple_of(2) { [220, 30 + x as u8, 0] } else { [0, y as u8, 230] })
            };
            replace(&mut image, &RgbImage::from_fn(130, 110, flow), 120, 60);
            replace(&mut image, &RgbImage::from_pixel(400, 3, Rgb([40, 240, 60])), 0, 200);
            assert_eq!(kind(&image), Some(Mode::Eus), "seed {seed}, {name}, with Doppler");
        }
    }
}

#[test]
fn a_dark_scan_with_the_cast_of_a_capture_device_is_ultrasound() {
    let casts: [Recolouring; 3] = [
        |[_, g, _]| [g / 2.0, g / 2.0 + 2.0, g / 2.0],
        |[_, g, _]| [g / 2.0 + 3.0, g / 2.0, g / 2.0 + 1.0],
        |[_, g, _]| [g, g + 2.0, g + 3.0],
    ];
    for (seed, cast) in (0..18).zip(casts.into_iter().cycle()) {
        assert_eq!(kind(&recoloured(&phantom::eus::still(seed).image, cast)), Some(Mode::Eus), "seed {seed}");
    }
}

#[test]
fn a_blurred_scan_is_not_taken_for_mucosa() {
    for seed in 0..24 {
        let blurred = image::imageops::fast_blur(&phantom::eus::still(seed).image, 2.0);
        assert_ne!(kind(&blurred), Some(Mode::Colon), "seed {seed}");
        let grey = on_screen(&recoloured(&blurred, |[_, g, _]| [g; 3])).0;
        assert_eq!(kind(&grey), Some(Mode::Eus), "seed {seed}, grey");
    }
}

#[test]
fn mucosa_is_optical_in_any_light_and_beside_an_ultrasound_inset() {
    for seed in 0..8 {
        let picture = phantom::colon::still(seed).image;
        for (name, light) in LIGHTS {
            assert_eq!(kind(&recoloured(&picture, light)), Some(Mode::Colon), "seed {seed}, {name}");
        }
        let mut screen = on_screen(&picture).0;
        inset(&mut screen, &phantom::eus::still(seed).image);
        assert_eq!(kind(&screen), Some(Mode::Colon), "seed {seed}");
    }
}

#[test]
fn text_noise_and_tiny_frames_are_no_kind_of_picture() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = RgbImage::from_fn(720, 576, |_, _| Rgb([rng.u8(12..20); 3]));
    let grey = RgbImage::from_pixel(640, 480, Rgb([128; 3]));
    for image in [on_screen(&RgbImage::new(8, 8)).0, noise, grey, RgbImage::new(3, 2)] {
        assert_eq!(kind(&image), None);
    }
}

#[test]
fn the_kind_switches_on_the_second_look_and_the_area_with_it() {
    let (optical, optical_area) = on_screen(&phantom::colon::still(1).image);
    let mut scan = RgbImage::new(SCREEN.0, SCREEN.1);
    replace(&mut scan, &phantom::eus::Live::new(3, 480, 480).picture(2.0).image, 700, 100);
    let [optical, scan, black] = [optical, scan, RgbImage::new(SCREEN.0, SCREEN.1)].map(|image| thumbnail(&image));
    let looks = [&optical, &scan, &optical, &scan, &black, &scan, &scan, &black, &optical, &scan, &optical, &optical];
    let mut surveyor = Surveyor::default();
    for (look, thumbnail) in (0..).zip(looks) {
        let (mode, area) = target(&surveyor.observe(survey_time(look), thumbnail)).unwrap();
        let expected = match look {
            6..11 => (Mode::Eus, euclid::rect(700, 100, 480, 480)),
            _ => (Mode::Colon, optical_area),
        };
        assert!(mode == expected.0 && overlap(area, expected.1) > 0.9, "look {look}: {mode} in {area:?}");
    }
}

#[test]
fn no_real_optical_image_is_taken_for_ultrasound() {
    let Some(data) = data(".") else { return };
    let mut mistaken = Vec::new();
    for (index, path) in OPTICAL_SETS.iter().flat_map(|set| images(&data.join(set))).enumerate() {
        let image = still::open(&path).unwrap();
        if kind(&image) != Some(Mode::Colon) {
            mistaken.push((path.clone(), "as it is"));
        }
        let (name, light) = LIGHTS[1 + index % (LIGHTS.len() - 1)];
        if kind(&recoloured(&image, light)) == Some(Mode::Eus) {
            mistaken.push((path, name));
        }
    }
    assert_eq!(mistaken, []);
}

#[test]
fn real_ultrasound_is_recognised() {
    let Some(data) = data(".") else { return };
    let mut missed = Vec::new();
    for (index, path) in images(&data.join("breast")).enumerate() {
        let image = still::open(&path).unwrap();
        assert_eq!(kind(&image), Some(Mode::Eus), "{path:?}");
        let (name, tint) = TINTS[index % TINTS.len()];
        if kind(&on_screen(&recoloured(&image, tint)).0) != Some(Mode::Eus) {
            missed.push((path, name));
        }
    }
    // An unusually smooth scan in a strong tint passes for mucosa, which is the safer way to err.
    assert!(missed.len() <= 5 && missed.iter().all(|(_, tint)| ["sepia", "blue"].contains(tint)), "{missed:?}");
}

/// Lays an elastogram or a large Doppler signal over a box that covers `share` of each side.
fn coloured_over(scan: &RgbImage, share: f32, is_doppler: bool, rng: &mut fastrand::Rng) -> RgbImage {
    let (width, height) = ((scan.width() as f32 * share) as u32, (scan.height() as f32 * share) as u32);
    let field = image::GrayImage::from_fn(10, 10, |_, _| image::Luma([rng.u8(..)]));
    let mut scan = scan.clone();
    let (left, top) = ((scan.width() - width) / 2, (scan.height() - height) / 2);
    for (x, y, level) in resize(&field, width, height, FilterType::CatmullRom).enumerate_pixels() {
        let level = f32::from(level[0]) / 255.0;
        let jet = [3.0, 2.0, 1.0].map(|peak: f32| 255.0 * (1.5 - (4.0 * level - peak).abs()).clamp(0.0, 1.0));
        let (colour, opacity) = match level {
            _ if !is_doppler => (jet, 0.5),
            0.55.. => ([230.0, 200.0 * (level - 0.55), 0.0], 1.0),
            ..0.45 => ([0.0, 400.0 * level, 230.0], 1.0),
            _ => continue,
        };
        let pixel = scan.get_pixel_mut(left + x, top + y);
        pixel.0 = [0, 1, 2].map(|c| (opacity * colour[c] + (1.0 - opacity) * f32::from(pixel[c])) as u8);
    }
    scan
}

#[test]
fn a_scan_under_an_elastogram_or_wide_doppler_is_ultrasound_and_keeps_its_area() {
    let mut rng = fastrand::Rng::with_seed(3);
    let real = data("breast").into_iter().flat_map(|set| images(&set).step_by(12));
    let scans = (0..12).map(|seed| phantom::eus::still(seed).image).chain(real.map(|path| still::open(&path).unwrap()));
    let mut wrong = Vec::new();
    for (number, scan) in scans.filter(|scan| scan.width() * 640 / scan.height() < 900).enumerate() {
        let (bare, place) = on_screen(&scan);
        let area = area::find(&thumbnail(&bare)).unwrap();
        for (share, is_doppler) in [(0.5, false), (0.8, false), (0.95, false), (0.5, true), (0.7, true)] {
            let screen = on_screen(&coloured_over(&scan, share, is_doppler, &mut rng)).0;
            // So wide a signal can cover all the speckle of a dim scan, as docs/eus.md says.
            if is_doppler && share > 0.5 && is_dim(&scan) {
                continue;
            }
            let found = target(&Survey::of(&thumbnail(&screen)));
            if !found.is_some_and(|(mode, found)| {
                mode == Mode::Eus && overlap(found, area).max(overlap(found, place)) > 0.85
            }) {
                wrong.push((number, share, is_doppler, found));
            }
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn mucosa_in_any_light_is_seldom_paused_even_if_its_fine_detail_is_made_four_times_as_strong() {
    let Some(data) = data(".") else { return };
    let paths = ["other-gut", "bkai", "kvasir", "polypgen"].iter().flat_map(|set| images(&data.join(set)).step_by(8));
    let (mut paused, mut count) = (Vec::new(), 0);
    for (index, path) in paths.enumerate() {
        let (name, light) = LIGHTS[index % LIGHTS.len()];
        let image = sharpened(&recoloured(&still::open(&path).unwrap(), light), 3.0);
        let survey = Survey::of(&thumbnail(&image));
        count += 1;
        if let Err(pause) = routing::decide(&survey, &Settings::for_mode(Mode::Colon)) {
            paused.push((path, name, pause));
        }
    }
    assert!(50 * paused.len() <= count, "{} of {count}: {paused:?}", paused.len());
}

#[test]
fn a_moment_in_which_mucosa_looks_like_a_tinted_scan_does_not_change_the_mode() {
    let optical = on_screen(&phantom::colon::Live::new(2, 640, 640).picture(0.0).image).0;
    let grainy = on_screen(&recoloured(&phantom::eus::Live::new(3, 640, 640).picture(2.0).image, TINTS[1].1)).0;
    let [optical, grainy] = [optical, grainy].map(|screen| thumbnail(&screen));
    let mut surveyor = Surveyor::default();
    let modes = (0..60).map(|look| {
        let shown = if (5..15).contains(&look) || look >= 20 { &grainy } else { &optical };
        surveyor.observe(survey_time(look), shown).modality.unwrap()
    });
    assert_eq!(modes.take_while(|&mode| mode == Mode::Colon).count(), 40);
}
