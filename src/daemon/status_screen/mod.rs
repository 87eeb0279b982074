//! The status thread. It renders the status panel, the inset and the set-up page, so that the display thread need not.

mod renderer;
mod setup_page;
mod wording;

use std::time::Duration;

pub use renderer::StatusRenderer;
use triple_buffer::{Input, Output};
pub use wording::status_text;

use super::observer::Observer;
use super::threads::Stop;
use super::video_path::layers::StatusLayer;
use crate::os::fault_injection;
use crate::pixels::format::Layout;

const TICK: Duration = Duration::from_millis(20);

pub struct StatusThread {
    pub observer: Observer,
    /// Of the newest frame.
    pub layout: Output<Option<Layout>>,
    pub layer: Input<StatusLayer>,
    pub is_keyed: bool,
}

impl StatusThread {
    pub fn run(&mut self, stop: &Stop) -> anyhow::Result<()> {
        let mut renderer = StatusRenderer::new(self.is_keyed);
        loop {
            fault_injection::checkpoint("status");
            let snapshot = self.observer.snapshot();
            self.observer.switchboard.tick(snapshot.is_analysis_alive() && snapshot.analysis.is_in_patient);
            let layout = *self.layout.read();
            let layer = renderer.update(&snapshot, layout, || setup_page::facts(&snapshot, layout));
            self.layer.write(layer);
            if !stop.sleep(TICK) {
                return Ok(());
            }
        }
    }
}
