//! A recipe's `[augment]`: the random changes to training images.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    /// The smallest crop, as a share of the picture's side.
    pub min_crop: f32,
    /// The chance of cropping beside the lesion, which makes a normal image from the same source.
    pub beside_lesion: f32,
    /// The chance of a free rotation and a zoom out. Flips are always on.
    pub rotate: f32,
    /// Whether up and down may change places, which they may not in linear ultrasound.
    pub any_way_up: bool,
    pub blur: f32,
    /// The chance of dark corners or a blanked inset.
    pub borders: f32,
    /// The strength of changes in brightness, contrast and gamma, from 0 to 1.
    pub tone: f32,
    /// The strength of changes in hue and saturation, from 0 to 1.
    pub colour: f32,
    /// The chance that a rotation comes with a smooth distortion.
    pub warp: f32,
    /// The chance each of uneven gain, of a blurred region and of added grain, as in ultrasound.
    pub uneven: f32,
    /// The chance of interlacing or compression.
    pub video: f32,
    /// The chance that a normal image gets the lesion of another image in its batch.
    pub paste: f32,
    pub pairs: Option<Pairs>,
    /// The chance that a lesion is covered with its own picture's mucosa, and the chance that another place is.
    pub erase: f32,
    /// The chance of pasted stool, bubbles or a tool.
    pub distractors: f32,
    /// The chance that a lesion is made dark red. Another place is at half that chance.
    pub redden: f32,
    /// The chance that the picture is shrunk, so that its lesion is small.
    pub distant: f32,
    /// The chance of strong over- or underexposure.
    pub exposure: f32,
    /// The chance of edge enhancement.
    pub sharpen: f32,
    /// The chance of a strong blur.
    pub defocus: f32,
    /// The chance of the colours of narrow-band light or of dye.
    pub other_light: f32,
}

/// A second lesion, pasted beside an image's own and classed by itself.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pairs {
    pub chance: f32,
    /// Counted from 0.
    #[serde(default)]
    pub from_epoch: usize,
}

impl Default for Augment {
    fn default() -> Self {
        Self {
            min_crop: 0.6,
            beside_lesion: 0.1,
            rotate: 0.5,
            any_way_up: true,
            blur: 0.3,
            borders: 0.3,
            tone: 1.0,
            colour: 1.0,
            warp: 0.0,
            uneven: 0.0,
            video: 0.0,
            paste: 0.0,
            pairs: None,
            erase: 0.0,
            distractors: 0.0,
            redden: 0.0,
            distant: 0.0,
            exposure: 0.0,
            sharpen: 0.0,
            defocus: 0.0,
            other_light: 0.0,
        }
    }
}
