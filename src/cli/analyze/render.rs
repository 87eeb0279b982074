//! Draws markers and the status on a frame, for `analyze --render`.

use crate::overlay::{self, Message, Placement, StatusPatches, StatusText, Style, Tone};
use crate::pipeline::Outcome;
use crate::pipeline::analyser::Analyser;
use crate::pixels::frame::FrameMut;
use crate::scene::free_space::FreeSpace;

#[derive(Default)]
pub struct Renderer {
    /// The status of the frame before, which is rendered again only when it changes.
    status: Option<(StatusText, Placement, StatusPatches)>,
}

impl Renderer {
    /// `analyser` is the one that saw the frame, if any did.
    pub fn draw(
        &mut self,
        style: &Style,
        outcome: &Outcome,
        analyser: Option<&Analyser>,
        free_space: &FreeSpace,
        frame: &mut FrameMut,
    ) {
        let survey = &outcome.survey;
        let mut text = match analyser {
            Some(Analyser { card, choice, .. }) => {
                overlay::markers(style, card, &outcome.reading, survey.layout, survey.area_or_frame()).apply(frame);
                StatusText::active(style, card, choice)
            }
            None => {
                let reason = outcome.target.err().map(|pause| style.message(pause.into()).to_owned());
                StatusText::new(Message::NotAnalysed, Tone::Waiting, reason)
            }
        };
        if survey.is_frozen {
            text.tags.push(Message::Still);
        }
        self.status.take_if(|(drawn, placement, _)| {
            *drawn != text || !placement.holds(survey.layout, survey.area, free_space)
        });
        let (.., patches) = self.status.get_or_insert_with(|| {
            let placement = Placement::find(survey.layout, survey.area, free_space);
            let patches = overlay::status(style, &text, &placement);
            (text, placement, patches)
        });
        patches.apply(frame);
    }
}
