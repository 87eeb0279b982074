//! The analysis process: pictures come in through shared memory, and reports go out through a socket.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;

use super::protocol::{Job, LoadedModel, Report, Request};
use crate::daemon::exchange::Reader;
use crate::daemon::picture_ring::PictureRing;
use crate::daemon::process::{self, Reporter};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::select::{self, EngineId};
use crate::model::card::Mode;
use crate::pipeline::analyser::{Analyser, Untimed};
use crate::procedure::gate::Sampler;

/// How much the model gives way to video when both want a core.
const NICENESS: i32 = 10;
/// A trial gives way to the running model too.
const TRIAL_NICENESS: i32 = 15;

pub fn run(request: &str) -> anyhow::Result<()> {
    let request: Request = serde_json::from_str(request)?;
    let niceness = if matches!(request, Request::Trial(_)) { TRIAL_NICENESS } else { NICENESS };
    let (memory, mut daemon) = process::set_up_child(c"endocart-model", niceness)?;
    match request {
        Request::Analyse { job, unreliable } => analyse(&job, &unreliable, &memory, &mut daemon),
        Request::Trial(job) => try_models(&job, &mut daemon),
    }
}

/// Returns on a fault, or if no model loads.
fn analyse(job: &Job, unreliable: &[EngineId], memory: &File, daemon: &mut Reporter) -> anyhow::Result<()> {
    let mut pictures = Reader::new(memory)?;
    let mut ring = PictureRing::open(memory)?;
    let mut sampler = Sampler::default();
    let mut analysers = Vec::new();
    for &mode in &job.modes {
        match load(job, mode, unreliable, daemon) {
            Ok(analyser) => {
                let model = LoadedModel { card: analyser.card.clone(), choice: analyser.choice.clone() };
                daemon.send(&Report::Ready(mode, Box::new(model)))?;
                analysers.push(analyser);
            }
            Err(error) => daemon.send(&Report::Failed(mode, format!("{error:#}")))?,
        }
    }
    while !analysers.is_empty() {
        let (info, picture) = pictures.newest();
        if let Ok(analyser) = Analyser::for_mode(&mut analysers, info.target.mode) {
            let observation = analyser.observe(&picture, info.target, &mut Untimed)?;
            let is_kept =
                ring.is_wanted().load(Relaxed) && sampler.takes(info.time, &analyser.card, &observation.reading);
            daemon.send(&Report::Result(info, Box::new(observation)))?;
            if is_kept {
                ring.write(info.time, &picture, info.target.area);
            }
        }
    }
    Ok(())
}

fn load(job: &Job, mode: Mode, unreliable: &[EngineId], daemon: &mut Reporter) -> anyhow::Result<Analyser> {
    let models = open(job, mode)?;
    // A broken socket shows at the next report.
    let mut report_stage = |stage| drop(daemon.send(&Report::Busy(mode, stage)));
    let (engine, choice) = select::load(&models, &job.inference, unreliable, &mut report_stage)?;
    Ok(Analyser::new(&models, engine, choice))
}

fn try_models(job: &Job, daemon: &mut Reporter) -> anyhow::Result<()> {
    for &mode in &job.modes {
        let tried = open(job, mode).and_then(|models| {
            select::check_backend(&job.inference)?;
            select::check_model(&models, &job.inference)
        });
        if let Err(error) = tried {
            daemon.send(&Report::Failed(mode, format!("{error:#}")))?;
        }
    }
    Ok(daemon.send(&Report::Tried)?)
}

fn open(job: &Job, mode: Mode) -> anyhow::Result<ModelsByBackend> {
    job.models.open_for(mode, job.from_device)?.context("it is switched off")
}
