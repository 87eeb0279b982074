//! Renders the status panel, the attention inset and the set-up page when their state changes. No I/O, no clock.

use std::sync::Arc;
use std::time::Duration;

use super::wording::status_text;
use crate::daemon::analysis::state::AttentionView;
use crate::daemon::observer::Snapshot;
use crate::daemon::video_path::layers::{SetupFacts, StatusLayer};
use crate::overlay::{self, Message, Placement, StatusText, Tone};
use crate::pixels::format::Layout;
use crate::time::{MaxAge, Timestamp};

/// How often the attention inset is redrawn.
const INSET_REFRESH: MaxAge = MaxAge(Duration::from_millis(100));
/// How often a cramped screen is searched for more space, and the set-up page is brought up to date.
const SLOW_REFRESH: MaxAge = MaxAge(Duration::from_secs(1));

#[derive(Default)]
pub struct StatusRenderer {
    layer: StatusLayer,
    placement: Option<Placement>,
    /// What `layer.status` says.
    text: Option<StatusText>,
    last_slow_refresh: Option<Timestamp>,
    last_inset: Option<Timestamp>,
}

impl StatusRenderer {
    /// `is_keyed` is as in [`StatusLayer`].
    pub fn new(is_keyed: bool) -> Self {
        Self { layer: StatusLayer { is_keyed, ..StatusLayer::default() }, ..Self::default() }
    }

    /// `layout` is that of the newest frame. `setup_facts` is called only while the set-up page is open.
    pub fn update(
        &mut self,
        snapshot: &Snapshot,
        layout: Option<Layout>,
        setup_facts: impl FnOnce() -> SetupFacts,
    ) -> StatusLayer {
        let is_slow_due = !SLOW_REFRESH.is_fresh(self.last_slow_refresh, snapshot.now);
        if is_slow_due {
            self.last_slow_refresh = Some(snapshot.now);
        }
        let placement = layout.and_then(|layout| self.place(snapshot, layout, is_slow_due));
        let has_moved = placement != self.placement || !Arc::ptr_eq(&self.layer.style, &snapshot.settings.style);
        self.placement = placement;
        self.layer.style = snapshot.settings.style.clone();
        self.layer.updated = Some(snapshot.now);
        self.layer.markers_on = snapshot.switches.shows_markers();

        if let Some(placement) = placement {
            if has_moved {
                self.render_warnings(&placement);
            }
            let attention = fresh_attention(snapshot);
            self.render_status(status_text(snapshot, inset_note(attention, &placement)), &placement, has_moved);
            self.render_inset(snapshot.now, attention, &placement, has_moved);
        }
        if !snapshot.switches.setup {
            self.layer.setup_facts = None;
            self.layer.setup_page = None;
        } else if is_slow_due || has_moved || self.layer.setup_facts.is_none() {
            self.render_setup_page(setup_facts());
        }
        self.layer.clone()
    }

    /// `None` in the moment between a frame of a new layout and its survey.
    fn place(&self, snapshot: &Snapshot, layout: Layout, may_improve: bool) -> Option<Placement> {
        let Some(survey) = snapshot.analysis.survey.filter(|survey| survey.layout == layout) else {
            let is_survey_coming = snapshot.is_analysis_alive() && snapshot.faults.is_empty();
            return (!is_survey_coming).then(|| Placement::along_the_foot(layout));
        };
        let free_space = &snapshot.analysis.free_space;
        match self.placement {
            Some(kept) if kept.holds(layout, survey.area, free_space) && !(may_improve && kept.is_cramped()) => {
                Some(kept)
            }
            _ => Some(Placement::find(layout, survey.area, free_space)),
        }
    }

    /// What the display thread draws by its own decision.
    fn render_warnings(&mut self, placement: &Placement) {
        let style = &self.layer.style;
        let stale = StatusText::new(Message::AnalysisOff, Tone::Warning, [style.message(Message::StatusStale).into()]);
        self.layer.stale_status = Arc::new(overlay::status(style, &stale, placement));
        self.layer.video_delayed = Arc::new(if self.layer.is_keyed {
            overlay::notice_beside(
                style,
                placement.layout,
                Some(*placement),
                Message::AnalysisOff,
                Message::InputDelayed,
            )
        } else {
            overlay::banner(style, Message::VideoDelayed, placement)
        });
        self.layer.placement = Some(*placement);
    }

    fn render_status(&mut self, text: StatusText, placement: &Placement, has_moved: bool) {
        if has_moved || self.text.as_ref() != Some(&text) {
            self.layer.status = Arc::new(overlay::status(&self.layer.style, &text, placement));
            self.text = Some(text);
        }
    }

    fn render_inset(&mut self, now: Timestamp, view: Option<&AttentionView>, placement: &Placement, has_moved: bool) {
        let Some(AttentionView { luma_thumbnail, map: Some(map), .. }) = view else {
            self.layer.attention_inset = None;
            return;
        };
        if has_moved || self.layer.attention_inset.is_none() || !INSET_REFRESH.is_fresh(self.last_inset, now) {
            let inset = overlay::inset(&self.layer.style, placement, luma_thumbnail, map);
            self.layer.attention_inset = Some(Arc::new(inset));
            self.last_inset = Some(now);
        }
    }

    fn render_setup_page(&mut self, facts: SetupFacts) {
        let render = |placement: Placement| {
            Arc::new(overlay::setup_page(&self.layer.style, placement.layout, placement.picture, &facts))
        };
        self.layer.setup_page = self.placement.map(render);
        self.layer.setup_facts = Some(Arc::new(facts));
    }
}

fn fresh_attention(snapshot: &Snapshot) -> Option<&AttentionView> {
    let view = snapshot.analysis.attention.as_deref()?;
    let is_fresh = snapshot.analysis.health.off_after().is_fresh(view.captured, snapshot.now);
    // The map points at lesions as markers do, so it goes when they do.
    let may_mark = snapshot.switches.shows_markers() && !snapshot.analysis.is_outside;
    (snapshot.switches.attention && may_mark && is_fresh).then_some(view)
}

fn inset_note(attention: Option<&AttentionView>, placement: &Placement) -> Option<Message> {
    match attention? {
        AttentionView { map: None, .. } => Some(Message::NoAttention),
        _ if placement.inset.is_none() => Some(Message::NoRoom),
        _ => None,
    }
}
