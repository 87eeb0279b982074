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
        assert_eq!(kind(&image), Some(Mode::Colon), "{path:?}");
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
