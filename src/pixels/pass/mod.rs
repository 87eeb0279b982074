//! The one pass from a captured frame to the display's buffer: draw, scale, convert.
//!
//! It goes band by band, and the bands are shared out over the cores. One that the overlay touches is copied and
//! drawn on while it is in the cache. The source is only read, and the target is only written, each row once and
//! from left to right, since a display's memory can be very slow to read.

mod across;
mod converter;
mod filter;
mod key;
mod rows;

use std::ops::Range;

use self::converter::{BGRX_BYTES, Converter, Workspace};
use super::band::{Band, Overlay};
use super::format::{Layout, PixelFormat};
use super::frame::{Frame, FrameMut};
use super::geometry::Rect;
use crate::os::workers::Workers;

/// Of the target. Few enough that a band of 4K stays in a core's own cache, and even for the sake of chroma.
const BAND_ROWS: u32 = 16;
const BLACK: [u8; 3] = [0; 3];
const WHITE: [u8; 3] = [u8::MAX; 3];

/// What a pass is to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub source: Layout,
    /// BGRx, or the source's own layout.
    pub target: Layout,
    /// Where in the target the source goes. The rest is border.
    pub picture: Rect,
    /// Takes the place of the source's pixels and of the borders. It needs a BGRx target.
    pub key_colour: Option<[u8; 3]>,
}

impl Plan {
    /// Makes the picture as large as the target lets it be, in its own shape.
    /// `stretch` is how much wider a pixel of the source is than one of the target, if they were as high.
    pub fn fitted(source: Layout, target: Layout, stretch: f64, key_colour: Option<[u8; 3]>) -> Self {
        let shape = f64::from(source.width) * stretch / f64::from(source.height);
        let side = |wanted: f64, room: u32| (wanted.round() as u32).clamp(1, room);
        let width = side(f64::from(target.height) * shape, target.width);
        let height = side(f64::from(target.width) / shape, target.height);
        // The left edge is even for the sake of chroma that is subsampled further on.
        let picture = euclid::rect((target.width - width) / 4 * 2, (target.height - height) / 2, width, height);
        Self { source, target, picture, key_colour }
    }

    pub fn border_colour(&self) -> [u8; 3] {
        self.key_colour.unwrap_or(BLACK)
    }

    fn is_a_copy(&self) -> bool {
        self.source == self.target && self.picture == self.target.rect() && self.key_colour.is_none()
    }
}

/// Running it allocates nothing.
pub struct Pass {
    plan: Plan,
    converter: Converter,
    /// One for each worker.
    scratches: Vec<Scratch>,
}

#[derive(Clone)]
struct Scratch {
    /// Bands of the source that are drawn on. Only a key needs the second.
    canvases: [Vec<u8>; 2],
    /// Rows of BGRx that are not final yet.
    unfinished: [Vec<u8>; 3],
    workspace: Workspace,
}

/// Rows of the source's layout, with the overlay on them.
enum Drawn<'a> {
    Picture(Frame<'a>),
    Key {
        over_black: Frame<'a>,
        over_white: Frame<'a>,
    },
    /// Nothing but the border's colour.
    Blank,
}

impl Pass {
    pub fn new(plan: Plan, workers: &Workers) -> Self {
        assert!(plan.is_a_copy() || plan.target.format == PixelFormat::Bgrx, "a pass converts only to BGRx");
        let converter = Converter::new(plan.source, plan.picture.width(), plan.picture.height());
        let bands = (0..plan.target.height).step_by(BAND_ROWS as usize);
        let heights = bands.map(|top| converter.rows_needed(plan.picture_rows(top..top + BAND_ROWS)).len());
        let canvas = Layout { height: heights.max().unwrap_or(0) as u32, ..plan.source };
        let scratch = Scratch {
            canvases: std::array::from_fn(|_| vec![0; canvas.packed_len()]),
            unfinished: std::array::from_fn(|_| vec![0; BGRX_BYTES * plan.target.width as usize]),
            workspace: converter.workspace(),
        };
        Self { plan, converter, scratches: vec![scratch; workers.count()] }
    }

    /// The frames have the plan's layouts. Every pixel of `target` is written.
    pub fn run(&mut self, source: &Frame, overlay: &dyn Overlay, target: &mut FrameMut, workers: &mut Workers) {
        let Self { plan, converter, scratches } = self;
        assert_eq!((source.layout, target.layout), (plan.source, plan.target));
        workers.for_each(target.bands(BAND_ROWS), scratches, |mut band, scratch| {
            let needed = converter.rows_needed(plan.picture_rows(band.rows()));
            let Scratch { canvases, unfinished, workspace } = scratch;
            let drawn = plan.draw(source, needed.clone(), overlay, canvases);
            if let (Drawn::Picture(rows), true) = (&drawn, plan.is_a_copy()) {
                return band.pixels.copy_from(rows);
            }
            for (y, row) in band.rows().zip(band.pixels.rows_mut(0)) {
                let [over_black, over_white, full_range] = unfinished;
                let is_limited = !plan.target.colour.full_range;
                let mut convert = |from: &Frame, to: &mut [u8]| {
                    converter.convert_row(from, needed.start, y - plan.picture.min_y(), to, workspace);
                };
                let to = if is_limited { &mut full_range[..] } else { &mut *row };
                plan.write_row(y, &drawn, to, [over_black, over_white], &mut convert);
                if is_limited {
                    rows::limit_range(row, full_range);
                }
            }
        });
    }
}

impl Plan {
    /// Those of the target's `rows` that show the picture, counted from its top.
    fn picture_rows(&self, rows: Range<u32>) -> Range<u32> {
        let within = |y: u32| y.saturating_sub(self.picture.min_y()).min(self.picture.height());
        within(rows.start)..within(rows.end)
    }

    fn draw<'a>(
        &self,
        source: &Frame<'a>,
        rows: Range<u32>,
        overlay: &dyn Overlay,
        [first, second]: &'a mut [Vec<u8>; 2],
    ) -> Drawn<'a> {
        if rows.is_empty() {
            return Drawn::Blank;
        }
        let captured = source.crop(euclid::rect(0, rows.start, self.source.width, rows.len() as u32));
        let draw_over = |canvas: &'a mut [u8], background: &dyn Fn(&mut FrameMut)| {
            let mut band =
                Band { frame: self.source, top: rows.start, pixels: FrameMut::packed(captured.layout, canvas) };
            background(&mut band.pixels);
            overlay.draw(&mut band);
            Frame::packed(captured.layout, canvas)
        };
        match (self.key_colour, overlay.touches(rows.clone())) {
            (None, false) => Drawn::Picture(captured),
            (None, true) => Drawn::Picture(draw_over(first, &|canvas| canvas.copy_from(&captured))),
            (Some(_), false) => Drawn::Blank,
            (Some(_), true) => Drawn::Key {
                over_black: draw_over(first, &|canvas| canvas.fill(BLACK)),
                over_white: draw_over(second, &|canvas| canvas.fill(WHITE)),
            },
        }
    }

    /// Row `y` of the target, as full-range BGRx. `convert` makes the picture's part of it from rows of the source.
    fn write_row(
        &self,
        y: u32,
        drawn: &Drawn,
        row: &mut [u8],
        [black_row, white_row]: [&mut [u8]; 2],
        convert: &mut impl FnMut(&Frame, &mut [u8]),
    ) {
        let [red, green, blue] = self.border_colour();
        let border = [blue, green, red, u8::MAX];
        let fill = |pixels: &mut [u8]| pixels.as_chunks_mut().0.fill(border);
        let (left, rest) = row.split_at_mut(BGRX_BYTES * self.picture.min_x() as usize);
        let (picture, right) = rest.split_at_mut(BGRX_BYTES * self.picture.width() as usize);
        fill(left);
        match if self.picture.y_range().contains(&y) { drawn } else { &Drawn::Blank } {
            Drawn::Picture(rows) => convert(rows, picture),
            Drawn::Key { over_black, over_white } => {
                let [black_row, white_row] = [black_row, white_row].map(|row| &mut row[..picture.len()]);
                convert(over_black, black_row);
                convert(over_white, white_row);
                key::cut(picture, black_row, white_row, border);
            }
            Drawn::Blank => fill(picture),
        }
        fill(right);
    }
}

#[cfg(test)]
mod tests;
