//! Where the picture is.

use crate::*;

#[test]
fn the_area_of_a_scan_keeps_the_tumour_and_the_wall() {
    for seed in 0..40 {
        let still = phantom::eus::still(seed);
        let area = area::find(&thumbnail(&still.image)).unwrap();
        for mask in [&still.lesion, still.wall.as_ref().unwrap()] {
            let marked = || mask.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] > 0);
            let lost = marked().filter(|&(x, y, _)| !area.contains([x, y].into())).count();
            assert!(lost * 50 <= marked().count(), "seed {seed} loses {lost} pixels to {area:?}");
        }
    }
}

#[test]
fn the_area_of_a_moving_scan_holds_still() {
    let (mut scene, mut surveyor) = (phantom::eus::Live::new(3, 480, 480), Surveyor::default());
    let mut screen = RgbImage::new(960, 540);
    let mut areas: Vec<_> = (0..40)
        .map(|look| {
            let now = Timestamp::from_millis(250 * look);
            phantom::screen(&scene.picture(now.since_start().as_secs_f32()).image, &mut screen);
            surveyor.observe(now, &thumbnail(&screen)).area.unwrap()
        })
        .collect();
    areas.dedup();
    assert!(areas.len() <= 2, "{areas:?}");
}

/// A screen and its picture area, mirrored, rescaled and moved at random onto a screen of a usual size.
fn rearranged(screen: &RgbImage, area: Rect, rng: &mut fastrand::Rng) -> (RgbImage, Rect) {
    let (mut screen, mut area) = (screen.clone(), area.to_f32());
    if rng.bool() {
        image::imageops::flip_horizontal_in_place(&mut screen);
        area.origin.x = screen.width() as f32 - area.max_x();
    }
    let (width, height) = rng.choice([(720, 576), (1280, 720), (1280, 1024), (1920, 1080)]).unwrap();
    let fit = (width as f32 / screen.width() as f32).min(height as f32 / screen.height() as f32);
    let scale = fit * (0.65 + 0.35 * rng.f32());
    let (across, down) = ((screen.width() as f32 * scale) as u32, (screen.height() as f32 * scale) as u32);
    let (mut moved, corner) =
        (RgbImage::new(width, height), euclid::vec2(rng.u32(..=width - across), rng.u32(..=height - down)));
    replace(&mut moved, &image::imageops::thumbnail(&screen, across, down), corner.x.into(), corner.y.into());
    (moved, area.scale(scale, scale).round().to_u32().translate(corner))
}

/// The least IoU over a screen as it is and `count` rearrangements.
fn worst_overlap(name: &str, screen: RgbImage, area: Rect, kind: Mode, count: usize) -> f32 {
    let mut rng = fastrand::Rng::with_seed(name.bytes().map(u64::from).sum());
    let others: Vec<_> = (0..count).map(|_| rearranged(&screen, area, &mut rng)).collect();
    let overlaps = [(screen, area)].into_iter().chain(others).map(|(screen, area)| {
        let survey = Survey::of(&thumbnail(&screen));
        let overlap = survey.area.filter(|_| survey.modality == Some(kind)).map_or(0.0, |found| overlap(found, area));
        if overlap < 0.95 {
            println!(
                "{name}: {overlap:.3} {:?} in {:?} for {area:?}, {:?}",
                survey.area,
                screen.dimensions(),
                survey.modality
            );
        }
        overlap
    });
    overlaps.fold(1.0, f32::min)
}

#[test]
fn the_area_of_real_screens_is_found_wherever_it_lies() {
    let Some(folder) = data("screens") else { return };
    let mut table = csv::Reader::from_path(folder.join("areas.csv")).unwrap();
    let rows = table.deserialize::<(String, u32, u32, u32, u32)>().map(Result::unwrap);
    let overlaps = rows.map(|(name, x, y, width, height)| {
        worst_overlap(
            &name,
            still::open(&folder.join(&name)).unwrap(),
            euclid::rect(x, y, width, height),
            Mode::Colon,
            8,
        )
    });
    let worst = overlaps.reduce(f32::min).unwrap();
    println!("least IoU {worst:.3}");
    assert!(worst >= 0.95);
}

/// On a screen with text and an optical inset. The scan's area is the longest run of rows, and of columns, that are a
/// tenth lit, which leaves out depth marks.
fn scan_overlap(name: &str, scan: &RgbImage) -> f32 {
    let (mut screen, place) = on_screen(scan);
    let is_lit = |x: u32, y: u32| screen.get_pixel(x, y).0 != [0; 3];
    let columns =
        place.x_range().filter(|&x| 10 * place.y_range().filter(|&y| is_lit(x, y)).count() > place.height() as usize);
    let rows =
        place.y_range().filter(|&y| 10 * place.x_range().filter(|&x| is_lit(x, y)).count() > place.width() as usize);
    let [columns, rows] = [columns.collect::<Vec<_>>(), rows.collect()]
        .map(|lines| lines.chunk_by(|a, b| a + 1 == *b).max_by_key(|run| run.len()).unwrap().to_vec());
    let area = euclid::rect(columns[0], rows[0], columns.len() as u32, rows.len() as u32);
    inset(&mut screen, &phantom::colon::Live::new(1, 100, 80).picture(0.0).image);
    worst_overlap(name, screen, area, Mode::Eus, 2)
}

#[test]
fn the_area_of_a_phantom_scan_is_found_beside_text_and_an_inset() {
    let worst =
        (0..24).map(|seed| scan_overlap(&format!("seed{seed}"), &phantom::eus::still(seed).image)).fold(1.0, f32::min);
    println!("least IoU {worst:.3}");
    assert!(worst >= 0.95);
}

#[test]
fn the_area_of_a_real_scan_is_found_beside_text_and_an_inset() {
    let Some(data) = data(".") else { return };
    let scans = images(&data.join("breast")).step_by(8).map(|path| (still::open(&path).unwrap(), path));
    let narrow = scans.filter(|(scan, _)| scan.width() * 640 / scan.height() < 900);
    let worst = narrow
        .map(|(scan, path)| scan_overlap(path.file_stem().unwrap().to_str().unwrap(), &scan))
        .reduce(f32::min)
        .unwrap();
    println!("least IoU {worst:.3}");
    assert!(worst >= 0.95);
}

#[test]
fn the_area_holds_through_a_dark_scene_and_follows_a_new_scope() {
    let picture = phantom::colon::Live::new(2, 800, 640).picture(0.0).image;
    let mut dark = picture.clone();
    for (x, _, pixel) in dark.enumerate_pixels_mut() {
        pixel.0 = pixel.0.map(|value| (f32::from(value) * (1.0 - x as f32 / 480.0).max(0.0)) as u8);
    }
    let small = resize(&picture, 560, 448, FilterType::Triangle);
    let (mut surveyor, mut now, mut screen) =
        (Surveyor::default(), Timestamp::START, RgbImage::new(SCREEN.0, SCREEN.1));
    let place = |picture: &RgbImage| {
        Rect::new(phantom::screen_corner(picture.dimensions(), SCREEN).into(), picture.dimensions().into())
    };
    let black = RgbImage::new(800, 640);
    for (shown, expected) in
        [(&picture, &picture), (&dark, &picture), (&black, &picture), (&small, &small), (&picture, &picture)]
    {
        phantom::screen(shown, &mut screen);
        let areas = (0..10).map(|_| {
            now += Duration::from_millis(500);
            surveyor.observe(now, &thumbnail(&screen)).area.unwrap()
        });
        let area = areas.last().unwrap();
        assert!(overlap(area, place(expected)) > 0.95, "{area:?} at {now:?}");
    }
}

#[test]
fn a_painted_ground_and_a_title_bar_are_no_part_of_the_picture() {
    let (screen, area) = on_screen(&phantom::colon::still(1).image);
    for paint in [[14, 16, 24], [15, 25, 60], [56; 3], [0, 60, 60]] {
        let painted = RgbImage::from_fn(SCREEN.0, SCREEN.1, |x, y| match screen.get_pixel(x, y).0 {
            _ if y < 30 => Rgb([110; 3]),
            [0, 0, 0] => Rgb(paint),
            pixel => Rgb(pixel),
        });
        let found = area::find(&thumbnail(&painted)).unwrap();
        assert!(overlap(found, area) > 0.95, "{paint:?}: {found:?}");
    }
}

#[test]
fn a_wide_scan_is_not_heightened_into_the_text_above_it() {
    let (mut screen, scan) =
        (on_screen(&RgbImage::new(8, 8)).0, phantom::eus::Live::new(3, 900, 400).picture(2.0).image);
    replace(&mut screen, &scan, 10, 300);
    assert!(area::find(&thumbnail(&screen)).unwrap().min_y() > 264);
}

#[test]
fn text_typed_on_a_black_screen_takes_its_room_and_a_blue_screen_takes_none() {
    let (blue, black) = (RgbImage::from_pixel(SCREEN.0, SCREEN.1, Rgb([0, 0, 255])), RgbImage::new(SCREEN.0, SCREEN.1));
    let mut surveyor = Surveyor::default();
    for (look, screen) in (0..).zip([&blue, &black, &on_screen(&RgbImage::new(8, 8)).0, &blue]) {
        surveyor.observe(survey_time(look), &thumbnail(screen));
    }
    assert!(
        !surveyor.free_space().is_free(euclid::rect(100, 100, 60, 60))
            && surveyor.free_space().is_free(euclid::rect(20, 400, 300, 200))
    );
}

fn assert_area(screen: &RgbImage, area: Rect, modality: Mode, name: &str) {
    let found = target(&Survey::of(&thumbnail(screen)));
    assert!(found.is_some_and(|found| found.0 == modality && overlap(found.1, area) > 0.93), "{name}: {found:?}");
}

/// Some real pictures too, where they are at hand.
fn optical_pictures() -> Vec<RgbImage> {
    let real = data("bkai").into_iter().flat_map(|set| images(&set).step_by(60));
    (0..4).map(|seed| phantom::colon::still(seed).image).chain(real.map(|path| still::open(&path).unwrap())).collect()
}

#[test]
fn dye_and_narrow_band_light_are_part_of_the_picture() {
    for (number, picture) in optical_pictures().iter().enumerate() {
        let area = area::find(&thumbnail(&on_screen(picture).0)).unwrap();
        let changes = [dyed(picture, 0.0), dyed(picture, 0.5), recoloured(picture, LIGHTS[2].1)];
        for (change, changed) in changes.iter().enumerate() {
            assert_area(&on_screen(changed).0, area, Mode::Colon, &format!("picture {number}, change {change}"));
        }
    }
}

#[test]
fn no_ground_is_part_of_the_picture_whatever_its_colour_and_through_noise() {
    let mut rng = fastrand::Rng::with_seed(4);
    let pictures = optical_pictures().into_iter().map(|picture| (picture, Mode::Colon));
    for (picture, modality) in pictures.chain((0..4).map(|seed| (phantom::eus::still(seed).image, Mode::Eus))) {
        let (screen, place) = on_screen(&picture);
        let area = area::find(&thumbnail(&screen)).unwrap();
        let any = [(); 3].map(|()| rng.u8(..));
        let grounds = [[20, 13, 10], [60, 20, 20], [215; 3], [255; 3], [235, 220, 190], any].map(|colour| [colour; 2]);
        for [top, bottom] in grounds.into_iter().chain([[[10, 20, 70], [60, 110, 190]]]) {
            let painted = RgbImage::from_fn(SCREEN.0, SCREEN.1, |x, y| {
                let mix = |c: usize| (u32::from(top[c]) * (SCREEN.1 - y) + u32::from(bottom[c]) * y) / SCREEN.1;
                let ground = [0, 1, 2].map(|channel| mix(channel) as u8);
                match screen.get_pixel(x, y).0 {
                    pixel if place.contains([x, y].into()) => Rgb(pixel),
                    [0, 0, 0] => Rgb(ground),
                    _ => Rgb(ground.map(|level| level ^ 128)),
                }
            });
            let amount = rng.i16(0..=3);
            assert_area(&noisy(&painted, amount, &mut rng), area, modality, &format!("{top:?} with noise {amount}"));
        }
    }
}

#[test]
fn a_scope_guide_that_touches_the_picture_is_no_part_of_it_through_noise() {
    let (mut screen, area) = on_screen(&phantom::colon::still(2).image);
    replace(&mut screen, &RgbImage::from_pixel(300, 240, Rgb([40, 185, 145])), i64::from(area.min_x()) - 300, 400);
    for amount in [0, 3, 5] {
        let screen = noisy(&screen, amount, &mut fastrand::Rng::with_seed(1));
        assert_area(&screen, area, Mode::Colon, &format!("noise {amount}"));
    }
}

#[test]
fn a_light_or_warm_ground_within_black_bars_or_a_text_panel_is_no_part_of_the_picture() {
    let (screen, area) = on_screen(&phantom::colon::still(1).image);
    let pillarboxed: Rect = euclid::rect(60, 0, SCREEN.0 - 70, SCREEN.1);
    let panel = euclid::rect(10, 30, area.min_x() - 10, 400);
    for (place, colour) in [pillarboxed, around(area, 25), panel]
        .into_iter()
        .flat_map(|place| [[215; 3], [255; 3], [24, 14, 10]].map(|colour| (place, colour)))
    {
        let painted = RgbImage::from_fn(SCREEN.0, SCREEN.1, |x, y| match screen.get_pixel(x, y).0 {
            [0, 0, 0] if place.contains([x, y].into()) && !area.contains([x, y].into()) => Rgb(colour),
            [230, 230, 230] => Rgb([110; 3]),
            pixel => Rgb(pixel),
        });
        assert_area(&painted, area, Mode::Colon, &format!("{colour:?} in {place:?}"));
    }
}
