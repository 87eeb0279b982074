//! What other threads prepare for the display thread to draw. Each layer carries its time, and expires.

use std::sync::Arc;

use crate::overlay::{MarkerSet, Patch, Placement, StatusPatches, Style};
use crate::scene::motion::Texture;
use crate::time::Timestamp;

/// The markers for one analysed frame. The analysis thread makes it.
#[derive(Clone)]
pub struct MarkerLayer {
    /// When the analysed frame was captured.
    pub captured: Timestamp,
    pub texture: Texture,
    pub markers: MarkerSet,
    /// `[markers] follow_motion`
    pub follow_motion: bool,
}

/// Everything on screen but the markers. The status thread makes it.
#[derive(Clone, Default)]
pub struct StatusLayer {
    /// When the status thread last confirmed it.
    pub updated: Option<Timestamp>,
    /// The switch, which travels with the tag MARKERS OFF so that the two always agree.
    pub markers_on: bool,
    pub status: Arc<StatusPatches>,
    /// Replaces `status` when the layer is stale.
    pub stale_status: Arc<StatusPatches>,
    /// A banner across the picture or, for a keyer, a status that says so.
    pub video_delayed: Arc<Patch>,
    /// Whether a keyer lays the overlay over the processor's own picture, which the cart does not delay.
    pub is_keyed: bool,
    pub attention_inset: Option<Arc<Patch>>,
    pub setup_page: Option<Arc<Patch>>,
    /// The display thread draws a notice itself, since only it knows the format. These three are for that.
    pub placement: Option<Placement>,
    pub style: Arc<Style>,
    pub setup_facts: Option<Arc<SetupFacts>>,
}

/// The names and values on the set-up page.
pub type SetupFacts = Vec<(&'static str, String)>;
