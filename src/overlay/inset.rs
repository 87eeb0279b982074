//! The attention map over a small grey copy of the picture.

use image::GrayImage;
use image::imageops::{FilterType, resize};
use tiny_skia::{FilterQuality, Pixmap, PixmapPaint, Transform};

use super::labels::Message;
use super::patch::Patch;
use super::placement::{CAPTION, Placement};
use super::shape::{AMBER, PALE};
use super::style::{Style, unit};
use crate::findings::attention::Attention;
use crate::scene::motion::{LumaThumbnail, SIDE};

/// Empty where the screen has no room for it.
pub fn inset(style: &Style, placement: &Placement, luma_thumbnail: &LumaThumbnail, attention: &Attention) -> Patch {
    draw(style, placement, luma_thumbnail, attention).unwrap_or_default()
}

fn draw(style: &Style, placement: &Placement, luma_thumbnail: &LumaThumbnail, attention: &Attention) -> Option<Patch> {
    let unit = unit(placement.layout);
    let rect = placement.inset?;
    let side = SIDE as u32;
    let rows = attention.levels.len().checked_div(attention.width)?;
    let heat = GrayImage::from_raw(attention.width as u32, rows as u32, attention.levels.clone())?;
    let heat = resize(&heat, side, side, FilterType::CatmullRom);
    let mut small = Pixmap::new(side, side)?;
    let cells = luma_thumbnail.0.as_flattened().iter().zip(heat.iter());
    // From dim blue-grey to bright amber: lightness and the blue-yellow axis are left to every kind of colour vision.
    for (pixel, (&grey, &heat)) in small.data_mut().as_chunks_mut::<4>().0.iter_mut().zip(cells) {
        let grey = f32::from(grey);
        let heat = f32::from(heat) / 255.0;
        let mix =
            |cold: f32, warm: u8| (grey * cold * (1.0 - heat) + f32::from(warm) * heat * (0.55 + grey / 480.0)) as u8;
        *pixel = [mix(0.55, AMBER[0]), mix(0.62, AMBER[1]), mix(0.8, AMBER[2]), u8::MAX];
    }
    let size = rect.size.to_f32();
    let caption = (CAPTION * unit).round();
    let mut pixmap = Pixmap::new(rect.width() & !1, rect.height() & !1)?;
    let stretch = Transform::from_scale(size.width / side as f32, (size.height - caption) / side as f32);
    let paint = PixmapPaint { quality: FilterQuality::Bilinear, ..PixmapPaint::default() };
    pixmap.draw_pixmap(0, 0, small.as_ref(), &paint, stretch.post_translate(0.0, caption), None);
    let title = style.text(style.message(Message::Attention), 26.0 * unit, size.width);
    title.at([2.0 * unit, 27.0 * unit].into(), PALE)?.paint(&mut pixmap, [0.0; 2].into());
    Some(Patch::of_pixmap(&pixmap, placement.layout, rect))
}
