//! What pauses analysis, and what is tagged as a still.

use endocart::scene::content::Content;

use crate::*;

fn content(image: &RgbImage) -> Content {
    Survey::of(&thumbnail(image)).content
}

fn bars(level: u8) -> RgbImage {
    RgbImage::from_fn(800, 640, |x, _| Rgb([2, 4, 1].map(|bit| level * u8::from((7 - x / 100) & bit != 0))))
}

/// Lit from one side, as the wall is when the lens touches it.
fn red_out() -> RgbImage {
    RgbImage::from_fn(800, 640, |x, y| {
        Rgb([230.0, 70.0, 45.0]
            .map(|value| (value * (1.0 - (x as f32 - 300.0).hypot(y as f32 - 250.0) / 1100.0)) as u8))
    })
}

#[test]
fn bars_blank_screens_noise_and_red_out_are_told_from_a_picture() {
    let mut rng = fastrand::Rng::with_seed(1);
    let flat = |colour| RgbImage::from_pixel(800, 640, Rgb(colour));
    let snow = RgbImage::from_fn(800, 640, |_, _| Rgb([rng.u8(..); 3]));
    let faults = [
        (bars(191), Content::Bars),
        (bars(255), Content::Bars),
        (image::imageops::crop_imm(&bars(191), 0, 0, 700, 640).to_image(), Content::Bars),
        (flat([0; 3]), Content::Blank),
        (flat([0, 0, 255]), Content::Blank),
        (flat([20, 40, 90]), Content::Blank),
        (flat([0, 135, 0]), Content::Blank),
        (flat([128; 3]), Content::Blank),
        (snow, Content::Noise),
        (noisy(&flat([128; 3]), 127, &mut rng), Content::Noise),
        (red_out(), Content::RedOut),
    ];
    for (index, (image, expected)) in faults.into_iter().enumerate() {
        for image in [noisy(&image, 5, &mut rng), on_screen(&image).0, image] {
            assert_eq!(content(&image), expected, "fault {index} in {:?}", image.dimensions());
        }
    }
    let text = on_screen(&RgbImage::new(8, 8)).0;
    let card = recoloured(&text, |pixel| pixel.map(|value| value.max(128.0)));
    let page =
        RgbImage::from_fn(SCREEN.0, SCREEN.1, |x, y| *text.get_pixel(20 + x % 252, 40 + y % 14 + y / 14 % 8 * 30));
    let steps = RgbImage::from_fn(800, 640, |x, _| Rgb([(30 + x / 100 * 30) as u8; 3]));
    assert_eq!([card, steps].map(|image| content(&image)), [Content::Blank; 2]);
    assert_ne!(kind(&page), Some(Mode::Eus));
    for seed in 0..12 {
        for still in [phantom::colon::still(seed), phantom::eus::still(seed)] {
            assert_eq!(content(&still.image), Content::Picture, "seed {seed}");
        }
    }
}

#[test]
fn no_real_lesion_is_gated_even_when_blurred_or_dim() {
    let Some(data) = data(".") else { return };
    for (index, path) in ["kvasir", "clinicdb", "bkai", "polypgen-polyp", "breast"]
        .iter()
        .flat_map(|set| images(&data.join(set)))
        .enumerate()
    {
        let image = still::open(&path).unwrap();
        let image = match index % 8 {
            0 => image::imageops::fast_blur(&image, 3.0),
            1 => recoloured(&image, |pixel| pixel.map(|value| value * 0.5)),
            _ => image,
        };
        assert_eq!(content(&image), Content::Picture, "{path:?}");
    }
}

#[test]
fn a_brush_with_the_wall_does_not_pause_but_bars_do_at_once_and_neither_moves_the_area() {
    let (picture, area) = on_screen(&phantom::colon::Live::new(2, 800, 640).picture(0.0).image);
    let [picture, wall, bars] =
        [picture, on_screen(&red_out()).0, resize(&bars(191), SCREEN.0, SCREEN.1, FilterType::Nearest)]
            .map(|image| thumbnail(&image));
    let script = [(&picture, 3), (&wall, 5), (&picture, 1), (&wall, 10), (&picture, 1), (&bars, 3), (&picture, 1)];
    let mut surveyor = Surveyor::default();
    let seen = (0..).zip(script.into_iter().flat_map(|(shown, looks)| std::iter::repeat_n(shown, looks))).map(
        |(look, shown)| {
            let survey = surveyor.observe(survey_time(look), shown);
            assert!(
                overlap(survey.area.unwrap(), area) > 0.95
                    && target(&survey).is_some() == (survey.content == Content::Picture)
            );
            format!("{:?}", survey.content).remove(0)
        },
    );
    assert_eq!(seen.collect::<String>(), "PPPPPPPPPPPPPPPRRRRPBBBP");
}

#[test]
fn a_frozen_picture_is_tagged_through_noise_and_a_slow_scene_is_not() {
    let mut rng = fastrand::Rng::with_seed(2);
    let scenes: [Box<dyn Scene>; 2] =
        [Box::new(phantom::colon::Live::new(2, 400, 320)), Box::new(phantom::eus::Live::new(2, 320, 320))];
    for mut scene in scenes {
        let mut surveyor = Surveyor::default();
        for look in 0..40_u8 {
            let time = f32::from(if (15..30).contains(&look) { 15 } else { look }) / 10.0;
            let picture = noisy(&scene.picture(time).image, 3, &mut rng);
            let survey = surveyor.observe(survey_time(look.into()), &thumbnail(&picture));
            assert_eq!((survey.is_frozen, target(&survey).is_some()), ((22..30).contains(&look), true), "look {look}");
        }
    }
}
