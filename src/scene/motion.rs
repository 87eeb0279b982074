//! How far a place in the picture has moved between two frames: block matching by normalised cross-correlation,
//! coarse to fine, on high-pass filtered luma thumbnails.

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
const COARSE_SEARCH_RADIUS: i32 = 9;
const FINE_SEARCH_RADIUS: i32 = 2;
/// The side of the block that each level matches, in its own cells.
const COARSE_BLOCK: usize = 16;
const FINE_BLOCK: usize = 32;
/// Each level's side with its margins, which no search can reach past.
const COARSE_PADDED: usize = COARSE_SIDE + 24;
const FINE_PADDED: usize = SIDE + 64;
/// Backdrop and unlit lumen are this dark. The backdrop's edge stays put, so it must not count as detail.
const DARK_LEVEL: u8 = 32;
/// Detail is clipped to this, or highlights, which move with the light, would outvote the mucosa.
const MAX_DETAIL: i32 = 12;
/// Correlations under both of these are no match. Unrelated pictures seldom reach them.
const MIN_COARSE_CORRELATION: f32 = 0.48;
const MIN_FINE_CORRELATION: f32 = 0.26;
/// A picture whose cells differ by fewer levels than this on average is the same scene, even if it is too plain to
/// match.
const SAME_SCENE_LEVELS: f32 = 18.0;
/// One that differs by fewer than this has not changed at all.
const UNCHANGED_LEVELS: f32 = 4.0;
/// Beyond twice `SAME_SCENE_LEVELS`, the correlation that is needed rises by 1 for this many levels.
const LEVELS_PER_CORRELATION: f32 = 200.0;
/// What each cell of shift costs in correlation. Along a straight fold every shift fits as well as the next, and the
/// shortest should then win.
const SHIFT_PENALTY: f32 = 0.004;
/// A still picture matches itself better than this. It gets no fraction of a cell, so that its markers do not creep.
const EXACT_CORRELATION: f32 = 0.999;

/// The brightness of a picture, small enough to take from every frame and to send with every result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct LumaThumbnail(pub [[u8; SIDE]; SIDE]);

#[derive(Debug, thiserror::Error)]
#[error("not a luma thumbnail in Base64")]
pub struct NotALumaThumbnail;

impl LumaThumbnail {
    /// Four samples to a cell. Green stands in for the luma of RGB.
    pub fn of(picture: &Frame) -> Self {
        // The analysis process has only these rows, and its luma thumbnail of a still must equal the display's.
        let picture = &crate::pixels::input::thinned(picture);
        let layout = picture.layout;
        let plane = &layout.format.planes()[0];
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
    type Error = NotALumaThumbnail;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).ok().filter(|bytes| bytes.len() == SIDE * SIDE);
        let bytes = bytes.ok_or(NotALumaThumbnail)?;
        let (rows, _) = bytes.as_chunks();
        Ok(Self(rows.try_into().expect("the length was checked")))
    }
}

/// A luma thumbnail, high-pass filtered to take its lighting out, at two scales. It holds no heap memory.
#[derive(Clone, Debug)]
pub struct Texture {
    /// Where the picture lies in its frame.
    pub area: Rect,
    brightness: [[u8; COARSE_SIDE]; COARSE_SIDE],
    coarse: Detail<COARSE_PADDED>,
    fine: Detail<FINE_PADDED>,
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
        self.find(later, place).or_else(|| self.scene_shift(later))
    }

    /// How far the picture as a whole has moved; `None` if `later` shows another scene.
    pub fn scene_shift(&self, later: &Self) -> Option<Shift> {
        let is_same_scene = self.mean_absolute_difference(later) < SAME_SCENE_LEVELS;
        self.find(later, self.area.to_f32().center()).or(is_same_scene.then(Shift::zero))
    }

    /// The mean luma round a place.
    pub fn brightness_at(&self, place: Point) -> u8 {
        let within = place - self.area.origin.to_f32();
        let cell = |at: f32, length: u32| ((at / length as f32 * COARSE_SIDE as f32) as usize).min(COARSE_SIDE - 1);
        self.brightness[cell(within.y, self.area.height())][cell(within.x, self.area.width())]
    }

    /// As [`Self::shift`], but only if that very tissue is recognised in `later`.
    pub fn find(&self, later: &Self, place: Point) -> Option<Shift> {
        let cell = self.area.size.to_f32() / SIDE as f32;
        let within = place - self.area.origin.to_f32();
        let centre = [within.x / cell.width, within.y / cell.height];
        let coarse_centre = centre.map(|cells| cells / COARSENESS as f32);
        let coarse = self.coarse.search::<COARSE_BLOCK>(&later.coarse, coarse_centre, [0; 2], COARSE_SEARCH_RADIUS);
        let start = coarse.shift.map(|cells| (cells * COARSENESS as f32).round() as i32);
        let fine = self.fine.search::<FINE_BLOCK>(&later.fine, centre, start, FINE_SEARCH_RADIUS);
        let difference = self.mean_absolute_difference(later);
        // The more the whole picture has changed, the better a match must be to be believed.
        let extra = (difference - 2.0 * SAME_SCENE_LEVELS).max(0.0) / LEVELS_PER_CORRELATION;
        if coarse.correlation >= MIN_COARSE_CORRELATION + extra || fine.correlation >= MIN_FINE_CORRELATION + extra {
            let [x, y] = fine.shift;
            // The area grows as more of the picture is lit, so the two need not have the same one.
            let later_cell = later.area.size.to_f32() / SIDE as f32;
            let found = Shift::new((centre[0] + x) * later_cell.width, (centre[1] + y) * later_cell.height);
            let is_same_area = self.area == later.area;
            Some(if is_same_area {
                Shift::new(x * cell.width, y * cell.height)
            } else {
                later.area.origin.to_f32() + found - place
            })
        } else if difference < UNCHANGED_LEVELS {
            Some(Shift::zero())
        } else {
            None
        }
    }

    fn mean_absolute_difference(&self, later: &Self) -> f32 {
        let pairs = self.brightness.as_flattened().iter().zip(later.brightness.as_flattened());
        pairs.map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>() as f32 / (COARSE_SIDE * COARSE_SIDE) as f32
    }
}

/// The best fit that a search has found.
struct Match {
    /// In cells, to a fraction of one.
    shift: [f32; 2],
    correlation: f32,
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
        // Twice the mean in fixed point, with ten bits of fraction: a multiplication vectorises, and a division does not.
        const TWICE_THE_MEAN: i32 = 2048 / (SPAN * SPAN) as i32 + 1;
        let mut cells = [[0; PADDED]; PADDED];
        let margin = (PADDED - N) / 2;
        for (y, rows) in (RADIUS..).zip(grey.windows(SPAN)) {
            let mut columns = [0; N];
            for row in rows {
                for (sum, &value) in columns.iter_mut().zip(row) {
                    *sum += i32::from(value) + i32::from(value < DARK_LEVEL) * HAS_DARK;
                }
            }
            let row = &mut cells[margin + y][margin..][..N];
            for x in RADIUS..N - RADIUS {
                let sum: i32 = (0..SPAN).map(|step| columns[x - RADIUS + step]).sum();
                // Doubled, so that faint mucosa keeps some resolution.
                let detail = 2 * i32::from(grey[y][x]) - ((sum & 0xffff) * TWICE_THE_MEAN + 512) / 1024;
                row[x] = if sum < HAS_DARK { detail.clamp(-MAX_DETAIL, MAX_DETAIL) as i16 } else { 0 };
            }
        }
        Self { cells, margin }
    }

    /// The shift within `radius` of `start` at which a block of side `SIZE` round `centre` fits best.
    fn search<const SIZE: usize>(&self, later: &Self, centre: [f32; 2], start: [i32; 2], radius: i32) -> Match {
        let last = (PADDED - self.margin - SIZE) as i32;
        let corner = centre.map(|c| (c as i32 + self.margin as i32 - SIZE as i32 / 2).clamp(self.margin as i32, last));
        let (_, own) = self.products::<SIZE>(corner, self, corner);
        let correlation = |[dx, dy]: [i32; 2]| {
            let (shared, theirs) = self.products::<SIZE>(corner, later, [corner[0] + dx, corner[1] + dy]);
            // The floors keep a blank block, or one that is mostly out of view, from matching by chance.
            shared / (own * theirs.max(own / 3.0)).sqrt().max((SIZE * SIZE) as f32)
        };
        let offsets = || -radius..=radius;
        let shifts = offsets().flat_map(|dy| offsets().map(move |dx| [start[0] + dx, start[1] + dy]));
        let merit = |shift: [i32; 2]| correlation(shift) - SHIFT_PENALTY * (shift[0].abs() + shift[1].abs()) as f32;
        let best = shifts.map(|shift| (shift, merit(shift))).max_by(|a, b| a.1.total_cmp(&b.1));
        let [x, y] = best.map_or(start, |(shift, _)| shift);
        let peak = correlation([x, y]);
        let mut shift = [x as f32, y as f32];
        if peak <= EXACT_CORRELATION {
            shift[0] += parabola_vertex(correlation([x - 1, y]), peak, correlation([x + 1, y]));
            shift[1] += parabola_vertex(correlation([x, y - 1]), peak, correlation([x, y + 1]));
        }
        Match { shift, correlation: peak }
    }

    /// Over two blocks given by their corners: the sum of ours times theirs, and of theirs squared.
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

/// Sub-pixel refinement: where the parabola through three samples at -1, 0 and 1 has its peak.
fn parabola_vertex(before: f32, peak: f32, after: f32) -> f32 {
    let curvature = (2.0 * peak - before - after).max(1e-3);
    (0.5 * (after - before) / curvature).clamp(-0.5, 0.5)
}
