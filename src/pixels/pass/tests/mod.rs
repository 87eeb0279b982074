//! The pass against plain floating-point arithmetic. These are unit tests, so that they also run on arm64.

use image::{Rgb, RgbImage};

use super::*;
use crate::pixels::band::NoOverlay;
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::frame::FrameBuf;

const MAGENTA: [u8; 3] = [255, 0, 255];

fn any_layout(rng: &mut fastrand::Rng, width: u32, height: u32) -> Layout {
    let format = rng.choice(PixelFormat::ALL).unwrap();
    let matrix = rng.choice([Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020]).unwrap();
    let is_rgb = matches!(format, PixelFormat::Bgrx | PixelFormat::Rgb);
    Layout {
        format,
        colour: if is_rgb { Colour::RGB } else { Colour { matrix, full_range: rng.bool() } },
        width,
        height,
    }
}

fn any_plan(rng: &mut fastrand::Rng, key_colour: Option<[u8; 3]>) -> Plan {
    let [width, height, target_width, target_height] = [(); 4].map(|()| rng.u32(1..150));
    let stretch = rng.choice([1.0, 16.0 / 15.0, 0.5]).unwrap();
    Plan::fitted(any_layout(rng, width, height), Layout::bgrx(target_width, target_height), stretch, key_colour)
}

fn frame_of(layout: Layout, mut colour: impl FnMut(u32, u32) -> [u8; 3]) -> FrameBuf {
    let mut frame = FrameBuf::new(layout);
    frame.view_mut().encode(&RgbImage::from_fn(layout.width, layout.height, |x, y| Rgb(colour(x, y))));
    frame
}

fn run(plan: Plan, source: &FrameBuf, overlay: &dyn Overlay) -> FrameBuf {
    let mut workers = Workers::with_helpers(1);
    let mut target = frame_of(plan.target, |_, _| [1, 99, 2]);
    Pass::new(plan, &workers).run(&source.view(), overlay, &mut target.view_mut(), &mut workers);
    target
}

fn furthest(a: &RgbImage, b: &RgbImage) -> u8 {
    a.iter().zip(b.iter()).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// Paints these rows grey. They start and end on even ones.
struct Stripe(Range<u32>);

impl Overlay for Stripe {
    fn touches(&self, rows: Range<u32>) -> bool {
        rows.start < self.0.end && self.0.start < rows.end
    }

    fn draw(&self, band: &mut Band) {
        let rows = band.top.max(self.0.start)..band.rows().end.min(self.0.end);
        if !rows.is_empty() {
            let rect = euclid::rect(0, rows.start - band.top, band.frame.width, rows.len() as u32);
            band.pixels.crop_mut(rect).fill([200; 3]);
        }
    }
}

fn any_stripe(rng: &mut fastrand::Rng, height: u32) -> Stripe {
    let top = rng.u32(..height) & !1;
    Stripe(top..top + 2 * rng.u32(1..20))
}

#[test]
fn colours_are_within_two_levels_in_every_format_matrix_and_range() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (width, height) = (rng.u32(1..200), rng.u32(1..40));
        let layout = any_layout(&mut rng, width, height);
        // Many are at full strength, where a coefficient's error counts most.
        let source = frame_of(layout, |_, _| [(); 3].map(|()| rng.i16(-60..316).clamp(0, 255) as u8));
        let mut target = Layout::bgrx(width, height);
        target.colour.full_range = rng.u8(..4) > 0;
        let shown = run(Plan::fitted(layout, target, 1.0, None), &source, &NoOverlay);
        let error = furthest(&shown.view().to_rgb(), &source.view().to_rgb());
        assert!(error <= 2, "{layout:?} to {:?} is off by {error}", target.colour);
    }
}

#[test]
fn a_copy_is_bit_for_bit_outside_the_overlay() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let (width, height) = (rng.u32(1..70), rng.u32(1..70));
        let layout = any_layout(&mut rng, width, height);
        let mut source = frame_of(layout, |_, _| [(); 3].map(|()| rng.u8(..)));
        let stripe = any_stripe(&mut rng, height);
        let shown = run(Plan::fitted(layout, layout, 1.0, None), &source, &stripe);
        stripe.draw(&mut Band::whole(&mut source.view_mut()));
        let planes = 0..layout.format.planes().len();
        assert!(planes.into_iter().all(|plane| shown.view().rows(plane, 0).eq(source.view().rows(plane, 0))));
    }
}

#[test]
fn any_picture_keeps_its_shape_and_its_colour_between_black_borders() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let plan = any_plan(&mut rng, None);
        let Plan { source, target, picture, .. } = plan;
        assert!(target.rect().contains_rect(&picture), "{plan:?}");
        assert!(picture.width() == target.width || picture.height() == target.height, "{plan:?}");
        let colour = [(); 3].map(|()| rng.u8(..));
        let frame = frame_of(source, |_, _| colour);
        let stored = *frame.view().to_rgb().get_pixel(0, 0);
        let inside = |x, y| picture.contains(euclid::point2(x, y));
        let expected =
            RgbImage::from_fn(target.width, target.height, |x, y| if inside(x, y) { stored } else { Rgb(BLACK) });
        assert!(furthest(&run(plan, &frame, &NoOverlay).view().to_rgb(), &expected) <= 2, "{plan:?}");
    }
    let fitted = |width, height, stretch| {
        Plan::fitted(Layout::bgrx(width, height), Layout::bgrx(1280, 1024), stretch, None).picture
    };
    assert_eq!(fitted(1920, 1080, 1.0), euclid::rect(0, 152, 1280, 720));
    assert_eq!(fitted(720, 576, 16.0 / 15.0), euclid::rect(0, 32, 1280, 960));
}

#[test]
fn a_scaled_ramp_stays_where_it_is() {
    let mut rng = fastrand::Rng::with_seed(4);
    let ramp = |width: u32, height: u32| {
        let level = |at: u32, side: u32| (40.0 + 160.0 * (at as f32 + 0.5) / side as f32).round() as u8;
        move |x, y| [level(x, width), 120, level(y, height)]
    };
    for _ in 0..100 {
        let [width, height, target_width, target_height] = [(); 4].map(|()| rng.u32(100..420));
        let (source, target) = (any_layout(&mut rng, width, height), Layout::bgrx(target_width / 2, target_height / 2));
        let plan = Plan { source, target, picture: target.rect(), key_colour: None };
        let shown = run(plan, &frame_of(source, ramp(width, height)), &NoOverlay).view().to_rgb();
        let expected = frame_of(target, ramp(target.width, target.height)).view().to_rgb();
        assert!(furthest(&shown, &expected) <= 4, "{plan:?}");
    }
}

#[test]
fn drawing_in_bands_equals_drawing_first() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let plan = any_plan(&mut rng, None);
        let mut source = frame_of(plan.source, |_, _| [(); 3].map(|()| rng.u8(..)));
        let stripe = any_stripe(&mut rng, plan.source.height);
        let banded = run(plan, &source, &stripe);
        stripe.draw(&mut Band::whole(&mut source.view_mut()));
        assert!(banded.view().to_rgb() == run(plan, &source, &NoOverlay).view().to_rgb(), "{plan:?}");
    }
}

/// Picking samples would lose such a stroke at some places and double it at others.
#[test]
fn a_stroke_of_one_pixel_keeps_its_weight_wherever_it_lies_and_fine_stripes_turn_grey() {
    let source = Layout {
        format: PixelFormat::Uyvy,
        colour: Colour { matrix: Matrix::Bt709, full_range: true },
        width: 240,
        height: 240,
    };
    for side in [160, 120, 107, 80, 45] {
        let plan = Plan::fitted(source, Layout::bgrx(side, side), 1.0, None);
        for is_upright in [false, true] {
            let line = |is_lit: &dyn Fn(u32) -> bool| -> Vec<f32> {
                let frame = frame_of(source, |x, y| if is_lit(if is_upright { x } else { y }) { WHITE } else { BLACK });
                let shown = run(plan, &frame, &NoOverlay).view().to_rgb();
                (0..side).map(|at| if is_upright { shown[(at, 9)][1] } else { shown[(9, at)][1] }.into()).collect()
            };
            for place in 100..109 {
                let weight = line(&|at| at == place).iter().sum::<f32>() / 255.0 * 240.0 / side as f32;
                assert!((0.85..1.15).contains(&weight), "{side}: {weight}");
            }
            let stripes = line(&|at| at % 2 == 0);
            assert!(
                stripes[2..side as usize - 2].iter().all(|level| (level - 127.5).abs() < 20.0),
                "{side}: {stripes:?}"
            );
        }
    }
}

#[test]
fn a_key_has_none_of_the_picture_and_no_blend_of_its_colour() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..200 {
        let plan = any_plan(&mut rng, Some(MAGENTA));
        let source = frame_of(plan.source, |_, _| [200, 60, 40]);
        let shown = run(plan, &source, &any_stripe(&mut rng, plan.source.height)).view().to_rgb();
        let is_grey = |[r, g, b]: [u8; 3]| r.abs_diff(g) <= 2 && b.abs_diff(g) <= 2;
        assert!(shown.pixels().all(|pixel| pixel.0 == MAGENTA || is_grey(pixel.0)), "{plan:?}");
        let covered = run(plan, &source, &Stripe(0..200)).view().to_rgb();
        assert_eq!(covered.pixels().filter(|pixel| is_grey(pixel.0)).count() as u32, plan.picture.area(), "{plan:?}");
    }
}
