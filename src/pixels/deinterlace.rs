//! A motion-adaptive deinterlacer. It makes a whole frame of each field with no delay, from past fields only.
//!
//! A missing row is the mean of its neighbours, held to within the local motion of what the last field had there.
//! So what stands still, such as text or a frozen picture, keeps all its rows and does not flicker, and what moves
//! shows no comb. Bytes are treated alike whatever they hold, which suits every native format.

use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameMut};

/// The newest field and the three before it tell the motion of both sets of rows.
const KEPT: usize = 4;

/// Where one field's rows lie.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    /// In every other row of a whole frame.
    Woven(&'a Frame<'a>),
    /// In a picture of their own.
    Alone(&'a Frame<'a>),
}

pub struct Deinterlacer {
    layout: Layout,
    /// Newest first, each as its planes. They are copies, since frames are drawn on afterwards.
    fields: [[Vec<u8>; 3]; KEPT],
    /// How many of them came in unbroken alternation.
    run: usize,
    /// 0 if the newest has the top row, and otherwise 1.
    parity: usize,
}

impl Deinterlacer {
    pub fn new(layout: Layout) -> Self {
        let plane = |index: usize| {
            let plane = layout.format.planes().get(index);
            vec![0; plane.map_or(0, |plane| plane.row_bytes(layout.width) * plane.rows(layout.height).div_ceil(2))]
        };
        Self { layout, fields: std::array::from_fn(|_| std::array::from_fn(plane)), run: 0, parity: 0 }
    }

    /// The next field does not follow on from the last.
    pub fn forget(&mut self) {
        self.run = 0;
    }

    pub fn take(&mut self, field: Field, is_top: bool) {
        let parity = usize::from(!is_top);
        self.run = if parity == self.parity { 1 } else { KEPT.min(self.run + 1) };
        self.parity = parity;
        self.fields.rotate_right(1);
        let (frame, first, step) = match field {
            Field::Woven(frame) => (frame, parity, 2),
            Field::Alone(frame) => (frame, 0, 1),
        };
        for (index, plane) in self.layout.format.planes().iter().enumerate() {
            let kept = self.fields[0][index].chunks_exact_mut(plane.row_bytes(self.layout.width));
            kept.zip(frame.rows(index, first).step_by(step)).for_each(|(to, from)| to.copy_from_slice(from));
        }
    }

    /// The frame at the time of the newest field, whose own rows it has bit for bit.
    pub fn paint(&self, frame: &mut FrameMut) {
        for (index, plane) in self.layout.format.planes().iter().enumerate() {
            let length = plane.row_bytes(self.layout.width);
            let rows = plane.rows(self.layout.height);
            let row = |age: usize, y: usize| &self.fields[age][index][y / 2 * length..][..length];
            for (y, to) in frame.planes[index].chunks_mut(frame.strides[index]).take(rows).enumerate() {
                let to = &mut to[..length];
                if y % 2 == self.parity || rows == 1 {
                    to.copy_from_slice(row(0, y));
                    continue;
                }
                let above = y.checked_sub(1).unwrap_or(1);
                let below = if y + 1 < rows { y + 1 } else { y - 1 };
                if self.run < KEPT {
                    to.iter_mut().zip(row(0, above)).zip(row(0, below)).for_each(|((to, a), b)| *to = mean(*a, *b));
                } else {
                    let then_and_now = |age, y| [row(age + 2, y), row(age, y)];
                    fill(to, then_and_now(0, above), then_and_now(1, y), then_and_now(0, below));
                }
            }
        }
    }
}

fn mean(a: u8, b: u8) -> u8 {
    (u16::from(a) + u16::from(b)).div_ceil(2) as u8
}

/// Each pair is one row a frame apart. Indexed, after slicing to one length, since that is what vectorises.
fn fill(to: &mut [u8], above: [&[u8]; 2], here: [&[u8]; 2], below: [&[u8]; 2]) {
    let length = to.len();
    let a0 = &above[0][..length];
    let a = &above[1][..length];
    let h0 = &here[0][..length];
    let h = &here[1][..length];
    let b0 = &below[0][..length];
    let b = &below[1][..length];
    for x in 0..length {
        let motion = a0[x].abs_diff(a[x]).max(h0[x].abs_diff(h[x])).max(b0[x].abs_diff(b[x]));
        to[x] = mean(a[x], b[x]).max(h[x].saturating_sub(motion)).min(h[x].saturating_add(motion));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::format::PixelFormat;

    fn painted(deinterlacer: &Deinterlacer) -> Vec<u8> {
        let mut bytes = vec![0; deinterlacer.layout.packed_len()];
        deinterlacer.paint(&mut FrameMut::packed(deinterlacer.layout, &mut bytes));
        bytes
    }

    #[test]
    fn a_still_picture_of_any_format_and_size_comes_out_bit_for_bit() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let format = rng.choice(PixelFormat::ALL).unwrap();
            let layout = Layout { format, ..Layout::rgb(rng.u32(1..40), rng.u32(3..20)) };
            let bytes: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(layout.packed_len()).collect();
            let (mut deinterlacer, first) = (Deinterlacer::new(layout), rng.usize(..2));
            for number in 0..6 {
                deinterlacer.take(Field::Woven(&Frame::packed(layout, &bytes)), number % 2 == first);
                assert!(painted(&deinterlacer) == bytes || number < 3, "{layout:?}");
            }
        }
    }

    #[test]
    fn a_moving_bar_is_whole_and_where_the_newest_field_has_it_even_when_fields_are_lost() {
        let (layout, mut rng) = (Layout::rgb(64, 8), fastrand::Rng::with_seed(6));
        let bar = |time: usize, rows: usize| -> Vec<u8> {
            (0..64 * rows).flat_map(|at| [if (at + time * 5) % 64 < 12 { 220 } else { 30 }; 3]).collect()
        };
        let mut deinterlacer = Deinterlacer::new(layout);
        for time in (0..400).filter(|_| rng.u8(..10) > 0) {
            deinterlacer.take(Field::Alone(&Frame::packed(Layout::rgb(64, 4), &bar(time, 4))), time % 2 == 0);
            assert_eq!(painted(&deinterlacer), bar(time, 8), "field {time}");
        }
    }
}
