//! How well a lesion is seen: whether it is sharp, near enough, and in a light that the model knows.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::F32;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use serde::{Deserialize, Serialize};

use super::light::Light;
use super::{Finding, NoClass};
use crate::model::card::{Card, InputSize};
use crate::pixels::geometry::{Bounds, Cells, Rect};
use crate::scene::tiles::Tint;

// Levels are those of 8-bit RGB. The thresholds were set on the training images of BKAI-IGH NeoPolyp.

/// Cells along each side of a preview. Finer detail is mostly a sensor's noise and a processor's sharpening.
const SIDE: u32 = 112;
/// A lesion's box covers at least this share of the picture if it is near enough for a class, as 97% of those do.
const MIN_NEAR_SHARE: f32 = 0.005;
/// Sharpness is measured on the lesion's box, widened by this share on each side and to at least this many cells.
const SURROUND_SHARE: f32 = 0.1;
const MIN_SURROUND_CELLS: f32 = 24.0;
/// It sets second differences over one cell against those over this many, which blur weakens less.
const COARSE_STEP: isize = 3;
/// Added to the coarse ones, so that noise on a featureless surface does not pass for detail.
const NOISE_LEVELS: f32 = 10.0;
/// 98% of those polyps reach this, and none after a Gaussian blur of 0.7% of the picture's side.
const MIN_SHARPNESS: f32 = 0.22;
/// Stool has less red and less blue than mucosa. Under 1% of those polyps lack this much tint of the two together.
const STOOL_YELLOWNESS: f32 = 0.45;
/// A darker cell is a masked corner or deep lumen, and a brighter one is glare.
const LIT_LEVELS: std::ops::Range<f32> = 20.0..240.0;

/// What a finding looks like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub is_blurred: bool,
    /// Of the middle of the lesion.
    pub tint: Tint,
}

/// A small colour copy of the model's input.
pub struct Preview {
    width: u32,
    height: u32,
    resizer: Resizer,
    /// Planar RGB in 0..1.
    planes: Vec<f32>,
}

impl Preview {
    pub fn new(input: InputSize) -> Self {
        let (width, height) = (input.width.min(SIDE), input.height.min(SIDE));
        Self { width, height, resizer: Resizer::new(), planes: vec![0.0; (3 * width * height) as usize] }
    }

    /// `tensor` is planar RGB of the size `input`.
    pub fn take(&mut self, input: InputSize, tensor: &[f32]) {
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Box));
        let sources = tensor.chunks((input.width * input.height) as usize);
        for (source, target) in sources.zip(self.planes.chunks_mut((self.width * self.height) as usize)) {
            let source = TypedImageRef::<F32>::from_buffer(input.width, input.height, bytemuck::cast_slice(source));
            let target = TypedImage::<F32>::from_buffer(self.width, self.height, bytemuck::cast_slice_mut(target));
            let (source, mut target) = (source.expect("one plane"), target.expect("one plane"));
            self.resizer.resize_typed(&source, &mut target, &options).expect("nothing is cropped");
        }
    }

    /// Gives a finding in this picture, which filled `area`, its view. Withholds its class if that is poor.
    pub fn judge(&self, card: &Card, area: Rect, finding: &mut Finding) {
        let bounds = finding.bounds();
        let (scale_x, scale_y) = (self.width as f32 / area.width() as f32, self.height as f32 / area.height() as f32);
        let lesion = bounds.translate(-area.origin.to_f32().to_vector()).scale(scale_x, scale_y);
        let margin = |length: f32| (SURROUND_SHARE * length).max((MIN_SURROUND_CELLS - length) / 2.0);
        let surround = self.cells(lesion.inflate(margin(lesion.width()), margin(lesion.height())));
        let middle = self.cells(lesion.inflate(-lesion.width() / 4.0, -lesion.height() / 4.0));
        let whole = Cells::from_size(euclid::size2(self.width as usize, self.height as usize));
        finding.view =
            View { is_blurred: self.sharpness(surround) < MIN_SHARPNESS, tint: Tint::median(&self.tints(middle, 1)) };
        let picture = self.tints(whole, 4);
        let light = Light::of(&picture, &self.tints(surround, 2));
        let (mucosa, own) = (Tint::median(&picture), finding.view.tint);
        let yellowness = (mucosa.red - own.red) + (mucosa.blue - own.blue);
        if !light.is_listed(&card.provenance.light) {
            finding.withhold(NoClass::OtherLight);
        } else if bounds.area() < MIN_NEAR_SHARE * area.area() as f32 {
            finding.withhold(NoClass::Distant);
        } else if finding.view.is_blurred {
            finding.withhold(NoClass::Blurred);
        } else if yellowness > STOOL_YELLOWNESS {
            finding.withhold(NoClass::Yellow);
        }
    }

    fn cells(&self, bounds: Bounds) -> Cells {
        let limit = euclid::point2(self.width as f32, self.height as f32);
        let Bounds { min, max } = bounds.round_out();
        let [min, max] = [min, max].map(|corner| corner.clamp(euclid::point2(0.0, 0.0), limit).to_usize().cast_unit());
        Cells::new(min, max)
    }

    fn level(&self, channel: usize, x: usize, y: usize) -> f32 {
        255.0 * self.planes[(channel * self.height as usize + y) * self.width as usize + x]
    }

    /// Of every `step`-th lit cell in each direction.
    fn tints(&self, cells: Cells, step: usize) -> Vec<Tint> {
        let places = cells.y_range().step_by(step).flat_map(|y| cells.x_range().step_by(step).map(move |x| (x, y)));
        let colours = places.map(|(x, y)| [0, 1, 2].map(|channel| self.level(channel, x, y)));
        colours.filter(|[_, green, _]| LIT_LEVELS.contains(green)).map(Tint::of).collect()
    }

    /// Fine detail as a share of coarse detail, in the direction that has least. Motion blurs only one direction.
    fn sharpness(&self, cells: Cells) -> f32 {
        let reach = COARSE_STEP as usize;
        let inner = Cells::new([reach; 2].into(), [self.width as usize - reach, self.height as usize - reach].into());
        let cells = cells.intersection_unchecked(&inner);
        let along = |(dx, dy): (isize, isize)| {
            let (mut fine, mut coarse, mut count) = (0.0, 0.0, 0.0_f32);
            for (x, y) in cells.y_range().flat_map(|y| cells.x_range().map(move |x| (x, y))) {
                // Green shows vessels and pits best.
                let green =
                    |step: isize| self.level(1, x.wrapping_add_signed(step * dx), y.wrapping_add_signed(step * dy));
                let second_difference = |step: isize| green(step) + green(-step) - 2.0 * green(0);
                if green(0).min(green(COARSE_STEP)).min(green(-COARSE_STEP)) > LIT_LEVELS.start {
                    fine += second_difference(1).powi(2);
                    coarse += second_difference(COARSE_STEP).powi(2);
                    count += 1.0;
                }
            }
            let root_mean = |squares: f32| (squares / count.max(1.0)).sqrt();
            root_mean(fine) / (root_mean(coarse) + NOISE_LEVELS)
        };
        [(1, 0), (0, 1), (1, 1), (1, -1)].into_iter().map(along).fold(f32::MAX, f32::min)
    }
}
