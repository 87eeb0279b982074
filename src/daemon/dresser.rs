//! Keeps everything on screen but the markers true.

use std::sync::Arc;
use std::time::Duration;

use super::health::Demand;
use super::marker::Explanation;
use super::settings::Settings;
use super::setup;
use super::shared::Shared;
use super::status::Signal;
use super::switches::Switches;
use crate::overlay::{self, Message, Patch, Placement, StatusPatches, StatusText};
use crate::scene::survey::Survey;

const INSET_INTERVAL: Duration = Duration::from_millis(100);
/// How often a cramped screen is searched for more room, and the set-up page is brought up to date.
const SLOW_INTERVAL: Duration = Duration::from_secs(1);

/// What is drawn whatever the findings.
#[derive(Clone, Default)]
pub struct Dressing {
    pub status: Arc<StatusPatches>,
    /// For a frame that comes too late.
    pub delayed: Arc<Patch>,
    pub inset: Option<Arc<Patch>>,
    pub setup: Option<Arc<Patch>>,
}

/// Redraws what has changed, away from the display thread.
#[derive(Default)]
pub struct Dresser {
    dressing: Dressing,
    placement: Option<Placement>,
    drawn: Option<(StatusText, Placement, Arc<Settings>)>,
    last_slow: Duration,
    last_inset: Duration,
}

impl Dresser {
    /// `None` if nothing has changed.
    pub fn update(&mut self, shared: &Shared) -> Option<Dressing> {
        let (now, settings) = (shared.now(), shared.settings());
        let (is_live, survey, free_space) = {
            let video = shared.video.lock();
            (video.signal(now) == Signal::Live, video.survey, video.free_space.clone())
        };
        let live = survey.filter(|_| is_live);
        shared.switches.lock().tick(now, live.is_some_and(|survey| survey.is_tissue), &settings.config);
        let switches = shared.switches();
        let demand = match live {
            Some(survey) => survey
                .target(switches.mode.fixed())
                .map_or(Demand::Pause(Message::for_pause(&survey)), |(mode, _)| Demand::Analyse(mode)),
            None => Demand::Pause(if is_live { Message::NoPicture } else { Message::NoSignal }),
        };
        let health = {
            let mut health = shared.health.lock();
            health.demand_is(shared.now(), demand);
            health.summary(shared.now())
        };

        let Survey { layout, area, is_frozen, .. } = survey?;
        let is_slow_due = now.saturating_sub(self.last_slow) >= SLOW_INTERVAL;
        self.last_slow = if is_slow_due { now } else { self.last_slow };
        let kept = self
            .placement
            .filter(|placement| placement.holds(layout, area, &free_space) && !(is_slow_due && placement.is_cramped()));
        let placement = *self.placement.insert(kept.unwrap_or_else(|| Placement::find(layout, area, &free_space)));
        let explanation = shared.explanation.lock().clone().filter(|explanation| {
            switches.attention && now.saturating_sub(explanation.captured) <= 2 * shared.config.latency.max_result_age()
        });

        let mut text = health.text(&settings.style);
        let (is_bad_config, note) =
            (shared.runs_on_last_good_config(), note(switches, &placement, explanation.as_deref()));
        let tags = [
            (!switches.markers, Message::MarkersOff),
            (is_frozen, Message::Still),
            (is_bad_config, Message::LastGoodConfig),
        ];
        text.tags.extend(tags.into_iter().filter_map(|(holds, tag)| holds.then_some(tag)));
        let is_muted = !switches.sound && settings.config.sound.enabled;
        let notes =
            [is_bad_config.then_some(Message::LastGoodConfigAdvice), note, is_muted.then_some(Message::SoundOff)];
        text.details.extend(notes.into_iter().flatten().map(|word| settings.style.message(word).to_owned()));

        let mut has_changed = self.draw_status(text, placement, &settings);
        let shown = explanation
            .as_ref()
            .and_then(|explanation| Some((&explanation.luma_thumbnail, explanation.attention.as_ref()?)));
        if has_changed
            || shown.is_some() != self.dressing.inset.is_some()
            || now.saturating_sub(self.last_inset) >= INSET_INTERVAL
        {
            let inset = shown.map(|(luma_thumbnail, attention)| {
                Arc::new(overlay::inset(&settings.style, &placement, luma_thumbnail, attention))
            });
            has_changed |= std::mem::replace(&mut self.dressing.inset, inset).is_some() || shown.is_some();
            self.last_inset = now;
        }
        if switches.setup != self.dressing.setup.is_some() || (switches.setup && is_slow_due) {
            self.dressing.setup = switches.setup.then(|| Arc::new(setup::page(shared, layout, area)));
            has_changed = true;
        }
        has_changed.then(|| self.dressing.clone())
    }

    fn draw_status(&mut self, text: StatusText, placement: Placement, settings: &Arc<Settings>) -> bool {
        if self
            .drawn
            .as_ref()
            .is_some_and(|drawn| (&drawn.0, drawn.1) == (&text, placement) && Arc::ptr_eq(&drawn.2, settings))
        {
            return false;
        }
        self.dressing.status = Arc::new(overlay::status(&settings.style, &text, &placement));
        self.dressing.delayed = Arc::new(overlay::banner(&settings.style, Message::VideoDelayed, &placement));
        self.drawn = Some((text, placement, settings.clone()));
        true
    }
}

/// Why there is no inset though one was asked for.
fn note(switches: Switches, placement: &Placement, explanation: Option<&Explanation>) -> Option<Message> {
    match explanation.filter(|_| switches.attention)? {
        Explanation { attention: None, .. } => Some(Message::NoAttention),
        _ => placement.inset.is_none().then_some(Message::NoRoom),
    }
}
