//! What the analysis thread publishes for the status on screen, `endocart status` and the metrics.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::health::Health;
use crate::findings::attention::Attention;
use crate::pipeline::location::Presence;
use crate::scene::free_space::FreeSpace;
use crate::scene::motion::LumaThumbnail;
use crate::scene::survey::Survey;
use crate::time::Timestamp;

pub type StateHandle = Arc<ArcSwap<AnalysisState>>;

#[derive(Clone, Debug)]
pub struct AnalysisState {
    /// When the thread published it. A reader does not believe a stale one.
    pub updated: Timestamp,
    pub health: Health,
    pub survey: Option<Survey>,
    pub free_space: Arc<FreeSpace>,
    /// Whether the model says that the scope is outside the body.
    pub is_outside: bool,
    pub is_in_patient: bool,
    pub presence: Presence,
    /// Only while the attention inset is switched on.
    pub attention: Option<Arc<AttentionView>>,
}

/// What the attention inset shows.
#[derive(Debug)]
pub struct AttentionView {
    pub captured: Timestamp,
    pub luma_thumbnail: LumaThumbnail,
    /// `None` for a model without an attention map.
    pub map: Option<Attention>,
}

impl AnalysisState {
    pub fn new(now: Timestamp, health: Health) -> Self {
        Self {
            updated: now,
            health,
            survey: None,
            free_space: Arc::default(),
            is_outside: false,
            is_in_patient: false,
            presence: Presence::Outside,
            attention: None,
        }
    }
}
