//! What a video chain does to a picture. Lesion sets are mostly chosen stills and normal sets are mostly cut from
//! video, so without this a model can take poor quality to mean "normal".

use fastrand::Rng;
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, RgbImage};

/// Applies interlacing, compression or both.
pub fn degrade(image: &mut RgbImage, rng: &mut Rng) -> anyhow::Result<()> {
    let interlaced = rng.f32() < 0.4;
    if interlaced {
        interlace(image, rng.usize(1..=(image.width() as usize / 80).max(1)));
    }
    if !interlaced || rng.bool() {
        let mut file = Vec::new();
        JpegEncoder::new_with_quality(&mut file, rng.u8(15..60)).encode_image(image)?;
        *image = image::load_from_memory_with_format(&file, ImageFormat::Jpeg)?.into_rgb8();
    }
    Ok(())
}

/// Moves the two fields `shift` pixels each in opposite directions, which leaves a mask where it was.
fn interlace(image: &mut RgbImage, shift: usize) {
    let stride = 3 * image.width() as usize;
    let moved = (3 * shift).min(stride);
    for (y, row) in image.chunks_exact_mut(stride).enumerate() {
        if y % 2 == 0 { row.copy_within(moved.., 0) } else { row.copy_within(..stride - moved, moved) }
    }
}
