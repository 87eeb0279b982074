use endocart::pixels::colour::{Colour, Matrix};
use endocart::pixels::format::{Layout, PixelFormat};
use endocart::pixels::frame::{Frame, FrameMut};
use endocart::pixels::geometry::Rect;
use endocart::pixels::input::ModelInput;
use endocart::scene::area::AreaTracker;
use endocart::scene::thumbnail::Thumbnail;
use endocart::time::Timestamp;
use fastrand::Rng;

/// A frame of any format and size, with padded rows.
pub struct Padded {
    layout: Layout,
    planes: [Vec<u8>; 3],
    strides: [usize; 3],
}

impl Padded {
    pub fn noise(rng: &mut Rng) -> Self {
        let format = rng.choice(PixelFormat::ALL).unwrap();
        let colour = match format {
            PixelFormat::Bgrx | PixelFormat::Rgb => Colour::RGB,
            _ => Colour { matrix: rng.choice([Matrix::Bt601, Matrix::Bt709]).unwrap(), full_range: rng.bool() },
        };
        let layout = Layout { format, colour, width: rng.u32(200..420), height: rng.u32(150..300) };
        let mut frame = Self { layout, planes: Default::default(), strides: [0; 3] };
        for (index, plane) in format.planes().iter().enumerate() {
            frame.strides[index] = plane.row_bytes(layout.width) + rng.usize(..20);
            frame.planes[index] = (0..frame.strides[index] * plane.rows(layout.height)).map(|_| rng.u8(..)).collect();
        }
        frame
    }

    pub fn pixels(&mut self) -> FrameMut<'_> {
        FrameMut { layout: self.layout, planes: self.planes.each_mut().map(Vec::as_mut_slice), strides: self.strides }
    }
}

pub fn random_area(rng: &mut Rng, layout: Layout) -> Rect {
    let (x, y) = (rng.u32(..30) * 2, rng.u32(..20) * 2);
    euclid::rect(x, y, rng.u32(100..=layout.width - x), rng.u32(100..=layout.height - y))
}

#[test]
fn the_models_input_is_the_areas_colour_in_any_format_and_nothing_from_beside_it() {
    let mut rng = Rng::with_seed(10);
    for _ in 0..60 {
        let (mut frame, rgb) = (Padded::noise(&mut rng), [rng.u8(..), rng.u8(..), rng.u8(..)]);
        let mut pixels = frame.pixels();
        let area = random_area(&mut rng, pixels.layout);
        let mut part = FrameMut {
            layout: Layout { width: area.width(), height: area.height(), ..pixels.layout },
            planes: [&mut [], &mut [], &mut []],
            strides: pixels.strides,
        };
        for (index, (plane, bytes)) in pixels.layout.format.planes().iter().zip(&mut pixels.planes).enumerate() {
            part.planes[index] = &mut bytes[plane.offset(area.min_x(), area.min_y(), part.strides[index])..];
        }
        part.fill(rgb);
        let mut tensor = vec![0.0; 3 * 32 * 24];
        ModelInput::new(32, 24).write(&pixels.view().crop(area), &mut tensor);
        for (channel, expected) in tensor.chunks(32 * 24).zip(rgb) {
            assert!(
                channel.iter().all(|value| (value * 255.0 - f32::from(expected)).abs() < 2.0),
                "{:?}",
                pixels.layout
            );
        }
    }
}

#[test]
fn a_packed_copy_and_a_thumbnail_hold_the_frames_pixels() {
    let mut rng = Rng::with_seed(11);
    for _ in 0..30 {
        let mut frame = Padded::noise(&mut rng);
        let pixels = frame.pixels();
        let (whole, area) = (pixels.view().to_rgb(), random_area(&mut rng, pixels.layout));
        let part = pixels.view().crop(area);
        let mut bytes = vec![0; part.layout.packed_len()];
        FrameMut::packed(part.layout, &mut bytes).copy_from(&part);
        assert!(Frame::packed(part.layout, &bytes).to_rgb() == Frame::from(&whole).crop(area).to_rgb());
        assert!(Thumbnail::of(&pixels.view()).to_rgb() == Thumbnail::of(&(&whole).into()).to_rgb());
    }
}

#[test]
fn the_area_holds_through_a_dark_scene_and_follows_a_new_scope() {
    let (mut finder, layout) = (AreaTracker::default(), Layout::rgb(1920, 1080));
    let (wide, narrow) = (euclid::rect(550, 0, 1350, 1080), euclid::rect(716, 14, 1022, 1048));
    let mut observe = |tenths: u32, found| {
        finder.observe(Timestamp::from_millis(100 * u64::from(tenths)), layout, found, |_, _| true)
    };
    assert_eq!(observe(0, Some(wide)), Some(wide));
    for tenths in 1..100 {
        let lit = (tenths % 7 > 0).then(|| euclid::rect(550, 0, 600 + tenths % 5 * 150, 1080));
        assert_eq!(observe(tenths, lit), Some(wide));
    }
    assert_eq!((100..140).find(|&tenths| observe(tenths, Some(narrow)) == Some(narrow)), Some(130));
    assert_eq!(observe(140, Some(wide)), Some(wide));
}
