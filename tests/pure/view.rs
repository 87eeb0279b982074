//! Which views are good enough for a class.

use endocart::findings::NoClass;
use endocart::findings::view::Preview;
use endocart::model::card::InputSize;
use endocart::pixels::input::ModelInput;
use image::imageops::fast_blur;
use image::{Rgb, RgbImage};

use crate::{card, round_finding};

const SIDE: u32 = 448;

/// Fine vessels on an even ground.
fn mucosa(colour: [f32; 3]) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(1);
    let pattern = RgbImage::from_fn(SIDE / 5, SIDE / 5, |_, _| {
        let light = 0.8 + 0.3 * rng.f32();
        Rgb(colour.map(|level| (level * light) as u8))
    });
    image::imageops::resize(&pattern, SIDE, SIDE, image::imageops::FilterType::Triangle)
}

fn verdict(picture: &RgbImage, radius: f32, light: &[&str], input: u32) -> Option<NoClass> {
    let mut card = card();
    card.provenance.light = light.iter().map(|&name| name.into()).collect();
    let size = InputSize { width: input, height: input };
    let mut tensor = vec![0.0; (3 * input * input) as usize];
    ModelInput::new(input, input).write(&picture.into(), &mut tensor);
    let mut preview = Preview::new(size);
    preview.take(size, &tensor);
    let mut finding = round_finding(300.0, 200.0, radius, &[]);
    preview.judge(&card, euclid::rect(100, 0, SIDE, SIDE), &mut finding);
    finding.no_class
}

#[test]
fn a_view_must_be_sharp_and_near_at_any_input_size() {
    let sharp = mucosa([210.0, 130.0, 110.0]);
    let smeared = RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let mean = |c: usize| (0..24).map(|back| u32::from(sharp[(x.saturating_sub(back), y)][c])).sum::<u32>() / 24;
        Rgb([0, 1, 2].map(|channel| mean(channel) as u8))
    });
    for input in [224, 352] {
        let verdict = |picture: &RgbImage, radius| verdict(picture, radius, &["white light"], input);
        assert_eq!([verdict(&sharp, 40.0), verdict(&sharp, 900.0)], [None; 2]);
        assert_eq!(verdict(&sharp, 12.0), Some(NoClass::Distant));
        assert_eq!(
            [fast_blur(&sharp, 4.0), smeared.clone()].map(|image| verdict(&image, 40.0)),
            [Some(NoClass::Blurred); 2]
        );
    }
    assert_eq!(verdict(&sharp, 0.1, &[], 16), Some(NoClass::Distant));
}

#[test]
fn a_class_is_named_only_in_a_light_that_the_card_lists() {
    let lights = [[210.0, 130.0, 110.0], [130.0, 135.0, 100.0], [60.0, 130.0, 190.0]].map(mucosa);
    let allowed = |list: &[&str]| lights.each_ref().map(|picture| verdict(picture, 40.0, list, 224).is_none());
    assert_eq!(allowed(&["white light"]), [true, false, false]);
    assert_eq!(allowed(&["WLI", "Narrow-band imaging (NBI)"]), [true, true, false]);
    assert_eq!(allowed(&["indigo carmine"]), [false, false, true]);
    assert_eq!([allowed(&[]), allowed(&["Weißlicht"])], [[true; 3]; 2]);
}

#[test]
fn what_is_as_yellow_as_stool_gets_no_class_but_a_pale_or_a_red_polyp_does() {
    let verdict = |colour: [f32; 3]| {
        let mut picture = mucosa([200.0, 120.0, 105.0]);
        image::imageops::replace(&mut picture, &*image::imageops::crop_imm(&mucosa(colour), 0, 0, 90, 90), 155, 155);
        verdict(&picture, 40.0, &["white light"], 224)
    };
    assert_eq!(verdict([215.0, 175.0, 80.0]), Some(NoClass::Yellow));
    assert_eq!([[215.0, 165.0, 150.0], [190.0, 80.0, 70.0]].map(verdict), [None; 2]);
}
