//! The worst cases, with what was marked and what should have been.

use base64::prelude::{BASE64_STANDARD, Engine};
use endocart::model::card::Card;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{crop_imm, thumbnail};
use image::{Rgb, RgbImage};
use maud::{Markup, html};

use crate::data::example::Example;
use crate::evaluation::case::Case;

const PER_KIND: usize = 8;
/// So that one bad sequence does not fill a row.
const PER_GROUP: usize = 2;
const CAPTION_FOLDERS: usize = 2;
const SIDE: u32 = 280;
const TRUTH: Rgb<u8> = Rgb([0, 255, 90]);

/// How bad a case is in one respect, and what to say of it; `None` if it is not at fault.
type Fault<'a> = &'a dyn Fn(&Case) -> Option<(f64, String)>;

pub fn draw(card: &Card, cases: &[Case]) -> anyhow::Result<Markup> {
    let score = |case: &Case| format!("score {:.2}", case.score);
    let kinds: [(&str, Fault); 4] = [
        ("Missed lesions", &|case| {
            (case.has_lesion()? && !case.is_marked()).then(|| (-f64::from(case.score), score(case)))
        }),
        ("False positives", &|case| {
            (!case.has_lesion()? && case.is_marked()).then(|| (case.score.into(), score(case)))
        }),
        ("Poorest overlaps", &|case| {
            let (name, overlap) = case.dice.map(|dice| ("Dice", dice)).or(case.iou.map(|iou| ("IoU", iou.into())))?;
            case.is_marked().then(|| (-overlap, format!("{name} {overlap:.2}")))
        }),
        ("Wrong classes", &|case| {
            let (truth, shown) = (case.lesion_class()?, case.shown?);
            let confidence = case.probabilities()?[shown];
            let words = format!("{} shown as {} at {confidence:.2}", card.classes[truth], card.classes[shown]);
            (truth != shown).then_some((confidence.into(), words))
        }),
    ];
    Ok(html! { @for (title, fault) in kinds {
        @let worst = worst(cases, fault);
        @if !worst.is_empty() {
            h3 { (title) }
            .row { @for (case, words) in worst { (tile(card, case, &words)?) } }
        }
    }})
}

fn worst<'a>(cases: &'a [Case], fault: Fault) -> Vec<(&'a Case, String)> {
    let mut faulty: Vec<_> = cases.iter().filter_map(|case| Some((case, fault(case)?))).collect();
    faulty.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    let mut worst: Vec<(&Case, String)> = Vec::new();
    for (case, (_, words)) in faulty {
        let of_group = worst.iter().filter(|(other, _)| other.row.group == case.row.group).count();
        if worst.len() < PER_KIND && of_group < PER_GROUP {
            worst.push((case, words));
        }
    }
    worst
}

/// Only the picture area is shown, so that the patient text beside it stays out of the report.
fn tile(card: &Card, case: &Case, words: &str) -> anyhow::Result<Markup> {
    let Example { image, area, lesion, .. } = Example::open(&case.row)?;
    let (x, y, width, height) = (area.min_x(), area.min_y(), area.width(), area.height());
    let shrink = |image: &RgbImage| {
        let scaled = |side: u32| (side * SIDE).div_ceil(width.max(height)).min(side);
        thumbnail(&*crop_imm(image, x, y, width, height), scaled(width), scaled(height))
    };
    let mut picture = shrink(&image);
    if let Some(mask) = lesion.as_ref().map(shrink) {
        let inside = |x: u32, y: u32| mask.get_pixel_checked(x, y).is_some_and(|pixel| pixel[0] > 127);
        for (x, y, pixel) in picture.enumerate_pixels_mut() {
            let around = [(x.wrapping_sub(2), y), (x + 2, y), (x, y.wrapping_sub(2)), (x, y + 2)];
            if inside(x, y) && !around.into_iter().all(|(x, y)| inside(x, y)) {
                *pixel = TRUTH;
            }
        }
    }
    let mut file = Vec::new();
    JpegEncoder::new_with_quality(&mut file, 85).encode_image(&picture)?;
    let name = case.row.name();
    // The folder is often the patient, and the rest of the path only this machine's.
    let name = name.rmatch_indices('/').nth(CAPTION_FOLDERS).map_or(&name[..], |(slash, _)| &name[slash + 1..]);
    Ok(html! { figure.tile {
        svg viewBox=(format!("{x} {y} {width} {height}")) {
            image x=(x) y=(y) width=(width) height=(height) preserveAspectRatio="none"
                href={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(file)) } {}
            @for finding in &case.findings {
                polygon points={ @for point in finding.drawn(card.marker) { (format!("{:.1},{:.1} ", point.x, point.y)) } } {}
            }
        }
        figcaption { (words) br; small { (case.set) ": " (name) } }
    }})
}
