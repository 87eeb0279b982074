//! How far a place in the picture has moved between two frames, by matching small grey copies of them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::pixels::format::Byte;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Point, Rect, Shift};

/// Cells along each side of a luma thumbnail, whatever the picture's shape.
pub const SIDE: usize = 96;
/// Cells to one cell of the coarse level.
const COARSENESS: usize = 3;
const COARSE_SIDE: usize = SIDE / COARSENESS;
/// How far each level searches, in its own cells. The coarse one covers 28% of the picture's side.
const COARSE_REACH: i32 = 9;
const FINE_REACH: i32 = 2;
/// Backdrop and unlit lumen are this dark. The backdrop's edge stays put, so it must not count as detail.
const DARK: u8 = 32;
/// Detail is clipped to this, or highlights, which move with the light, would outvote the mucosa.
const STRONGEST: i32 = 12;
/// Correlations under both of these are no match. Unrelated pictures seldom reach them.
const COARSE_MATCH: f32 = 0.48;
const FINE_MATCH: f32 = 0.26;
/// A picture whose cells differ by less than this on average is the same scene, even if it is too plain to match.
const SAME_SCENE: f32 = 18.0;

/// The brightness of a picture, small enough to take from every frame and to send with every result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct LumaThumbnail(pub [[u8; SIDE]; SIDE]);

impl LumaThumbnail {
    /// Four samples to a cell. Green stands in for the luma of RGB.
    pub fn of(picture: &Frame) -> Self {
        // The analysis process has only these rows, and its luma thumbnail of a still must equal the display's.
        let picture = &crate::pixels::input::thinned(picture);
        let (layout, plane) = (picture.layout, &picture.layout.format.planes()[0]);
        let place = |sample: usize, length: u32| (2 * sample as u32 + 1) * length / (4 * SIDE as u32);
        let columns: [[usize; 2]; SIDE] = std::array::from_fn(|cell| {
            [0, 1].map(|half| {
                let x = place(2 * cell + half, layout.width);
                let byte = [Byte::Luma(x % plane.width), Byte::All(1)]
                    .into_iter()
                    .find_map(|wanted| plane.bytes.iter().position(|&byte| byte == wanted));
                plane.offset(x, 0, 0) + byte.unwrap_or(0)
            })
        });
        let mut luma_thumbnail = Self([[0; SIDE]; SIDE]);
        for (y, cells) in luma_thumbnail.0.iter_mut().enumerate() {
            let row =
                |half: usize| &picture.planes[0][place(2 * y + half, layout.height) as usize * picture.strides[0]..];
            let (upper, lower) = (row(0), row(1));
            for (cell, &[left, right]) in cells.iter_mut().zip(&columns) {
                let pair = |row: &[u8]| u16::from(row[left]) + u16::from(row[right]);
                *cell = ((pair(upper) + pair(lower)) / 4) as u8;
            }
        }
        luma_thumbnail
    }
}

impl From<LumaThumbnail> for String {
    fn from(luma_thumbnail: LumaThumbnail) -> Self {
        BASE64_STANDARD.encode(luma_thumbnail.0.as_flattened())
    }
}

impl TryFrom<String> for LumaThumbnail {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).ok().filter(|bytes| bytes.len() == SIDE * SIDE);
        Ok(Self(bytes.ok_or("not a glimpse")?.as_chunks().0.try_into().expect("the length was checked")))
    }
}

/// What is left of a luma thumbnail without its lighting, at two scales. It holds no heap memory.
#[derive(Clone, Debug)]
pub struct Texture {
    /// Where the picture lies in its frame.
    pub area: Rect,
    brightness: [[u8; COARSE_SIDE]; COARSE_SIDE],
    coarse: Detail<{ COARSE_SIDE + 24 }>,
    fine: Detail<{ SIDE + 64 }>,
}

impl Texture {
    pub fn new(luma_thumbnail: &LumaThumbnail, area: Rect) -> Self {
        let mut brightness = [[0; COARSE_SIDE]; COARSE_SIDE];
        for (cells, rows) in brightness.iter_mut().zip(luma_thumbnail.0.as_chunks::<COARSENESS>().0) {
            let mut columns = [0_u16; SIDE];
            for row in rows {
                columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u16::from(value));
            }
            for (cell, sums) in cells.iter_mut().zip(columns.as_chunks::<COARSENESS>().0) {
                *cell = (sums.iter().sum::<u16>() / (COARSENESS * COARSENESS) as u16) as u8;
            }
        }
        Self { area, coarse: Detail::of(&brightness), fine: Detail::of(&luma_thumbnail.0), brightness }
    }

    pub fn of(frame: &Frame, area: Rect) -> Self {
        Self::new(&LumaThumbnail::of(&frame.crop(area)), area)
    }

    /// How far what lay round `place` has moved in `later`; `None` if that shows another scene.
    pub fn shift(&self, later: &Self, place: Point) -> Option<Shift> {
        let cell = self.area.size.to_f32() / SIDE as f32;
        let within = place - self.area.origin.to_f32();
        let centre = [within.x / cell.width, within.y / cell.height];
        let (rough, coarse) =
            self.coarse.search::<16>(&later.coarse, centre.map(|c| c / COARSENESS as f32), [0; 2], COARSE_REACH);
        let start = rough.map(|cells| (cells * COARSENESS as f32).round() as i32);
        let ([x, y], fine) = self.fine.search::<32>(&later.fine, centre, start, FINE_REACH);
        let change = self.change(later);
        // The more the whole picture has changed, the better a match must be to be believed.
        let doubt = (change - 2.0 * SAME_SCENE).max(0.0) / 200.0;
        if coarse >= COARSE_MATCH + doubt || fine >= FINE_MATCH + doubt {
            Some(Shift::new(x * cell.width, y * cell.height))
        } else {
            (change < SAME_SCENE).then_some(Shift::zero())
        }
    }

    fn change(&self, later: &Self) -> f32 {
        let pairs = self.brightness.as_flattened().iter().zip(later.brightness.as_flattened());
        pairs.map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>() as f32 / (COARSE_SIDE * COARSE_SIDE) as f32
    }
}

/// Each cell less the mean of its surroundings, in a margin of zeros that no search can reach past.
#[derive(Clone, Debug)]
struct Detail<const PADDED: usize> {
    cells: [[i16; PADDED]; PADDED],
    margin: usize,
}

impl<const PADDED: usize> Detail<PADDED> {
    fn of<const N: usize>(grey: &[[u8; N]; N]) -> Self {
        const RADIUS: usize = 2;
        const SPAN: usize = 2 * RADIUS + 1;
        // One sum gives both the brightness round a cell and, in its high half, whether any of that is dark.
        const HAS_DARK: i32 = 1 << 16;
        let (mut cells, margin) = ([[0; PADDED]; PADDED], (PADDED - N) / 2);
        for (y, rows) in (RADIUS..).zip(grey.windows(SPAN)) {
            let mut columns = [0; N];
            for row in rows {
                for (sum, &value) in columns.iter_mut().zip(row) {
                    *sum += i32::from(value) + i32::from(value < DARK) * HAS_DARK;
                }
            }
            let row = &mut cells[margin + y][margin..][..N];
            for x in RADIUS..N - RADIUS {
                let sum: i32 = (0..SPAN).map(|step| columns[x - RADIUS + step]).sum();
                // Doubled, so that faint mucosa keeps some resolution.
                let detail =
                    2 * i32::from(grey[y][x]) - ((sum & 0xffff) * (2048 / (SPAN * SPAN) as i32 + 1) + 512) / 1024;
                row[x] = if sum < HAS_DARK { detail.clamp(-STRONGEST, STRONGEST) as i16 } else { 0 };
            }
        }
        Self { cells, margin }
    }

    /// The shift within `reach` of `start` at which a square of side `SIZE` round `centre` fits best, to a
    /// fraction of a cell, and the correlation there.
    fn search<const SIZE: usize>(
        &self,
        later: &Self,
        centre: [f32; 2],
        start: [i32; 2],
        reach: i32,
    ) -> ([f32; 2], f32) {
        let last = (PADDED - self.margin - SIZE) as i32;
        let corner = centre.map(|c| (c as i32 + self.margin as i32 - SIZE as i32 / 2).clamp(self.margin as i32, last));
        let own = self.products::<SIZE>(corner, self, corner).1;
        let correlation = |[dx, dy]: [i32; 2]| {
            let (shared, theirs) = self.products::<SIZE>(corner, later, [corner[0] + dx, corner[1] + dy]);
            // The floors keep a blank square, or one that is mostly out of view, from matching by chance.
            shared / (own * theirs.max(own / 3.0)).sqrt().max((SIZE * SIZE) as f32)
        };
        let shifts = (-reach..=reach).flat_map(|dy| (-reach..=reach).map(move |dx| [start[0] + dx, start[1] + dy]));
        // Along a straight fold every shift fits as well as the next; the shortest then wins.
        let merit = |shift: [i32; 2]| correlation(shift) - 0.004 * (shift[0].abs() + shift[1].abs()) as f32;
        let best = shifts.map(|shift| (shift, merit(shift))).max_by(|a, b| a.1.total_cmp(&b.1));
        let [x, y] = best.map_or(start, |(shift, _)| shift);
        let peak = correlation([x, y]);
        let vertex = |before: f32, after: f32| {
            (0.5 * (after - before) / (2.0 * peak - before - after).max(1e-3)).clamp(-0.5, 0.5)
        };
        // A still picture matches itself exactly, and its markers must not creep.
        let fraction = |before, after| if peak > 0.999 { 0.0 } else { vertex(correlation(before), correlation(after)) };
        ([x as f32 + fraction([x - 1, y], [x + 1, y]), y as f32 + fraction([x, y - 1], [x, y + 1])], peak)
    }

    /// Over two squares given by their corners: the sum of ours times theirs, and of theirs squared.
    fn products<const SIZE: usize>(&self, ours: [i32; 2], other: &Self, theirs: [i32; 2]) -> (f32, f32) {
        // With detail clipped, a column's sums fit 16 bits, which gives eight lanes on SSE2 and NEON alike.
        let (mut shared, mut squared) = ([0_i16; SIZE], [0_i16; SIZE]);
        for (a, b) in self.cells[ours[1] as usize..][..SIZE].iter().zip(&other.cells[theirs[1] as usize..]) {
            let (a, b) = (&a[ours[0] as usize..][..SIZE], &b[theirs[0] as usize..][..SIZE]);
            // Without this the compiler vectorises down the columns, gathering each lane by itself.
            std::hint::black_box(());
            for x in 0..SIZE {
                shared[x] += a[x] * b[x];
                squared[x] += b[x] * b[x];
            }
        }
        let total = |sums: [i16; SIZE]| sums.into_iter().map(i32::from).sum::<i32>() as f32;
        (total(shared), total(squared))
    }
}
