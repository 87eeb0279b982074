//! The analysis process: pictures in through shared memory, reports out through a socket.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

use anyhow::Context;

use super::exchange::Reader;
use super::protocol::{Job, Report};
use crate::model::card::Mode;
use crate::os::privacy;
use crate::os::scheduling::{self, TimeSlice};
use crate::pipeline::analyser::Analyser;
use crate::scene::motion::LumaThumbnail;

/// How much the model gives way to video when both want a core.
const NICENESS: i32 = 10;

/// Standard input is the shared memory, and standard output the socket. Returns on a fault, or if no model loads.
pub fn run(job: &str) -> anyhow::Result<()> {
    let mut job: Job = serde_json::from_str(job)?;
    job.settings.crashes.clone_from(&job.crashes);
    let _ = rustix::thread::set_name(c"endocart-model");
    let _ = rustix::process::nice(NICENESS);
    scheduling::request(TimeSlice::Long);
    crate::os::logging::never_wait()?;
    privacy::keep_pixels_off_disk();
    let mut pictures = Reader::new(&File::from(std::io::stdin().as_fd().try_clone_to_owned()?))?;
    let mut socket = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    // Whatever a vendor's library prints must not end up among the reports.
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    let mut send = |report: Report| {
        let mut line = serde_json::to_vec(&report)?;
        line.push(b'\n');
        socket.write_all(&line)
    };

    let mut analysers = Vec::new();
    for &mode in &job.modes {
        match load(&job, mode, &mut send) {
            Ok(analyser) => {
                send(Report::Ready(mode, Box::new((analyser.card.clone(), analyser.choice.clone()))))?;
                analysers.push(analyser);
            }
            Err(error) => send(Report::Failed(mode, format!("{error:#}")))?,
        }
    }
    while !analysers.is_empty() {
        let (offer, picture) = pictures.newest();
        if let Some(analyser) = analysers.iter_mut().find(|analyser| analyser.card.mode == offer.mode) {
            let luma_thumbnail = Box::new(LumaThumbnail::of(&picture));
            send(Report::Result(offer, Box::new(analyser.analyse(&picture, offer.area)?), luma_thumbnail))?;
        }
    }
    Ok(())
}

fn load(job: &Job, mode: Mode, send: &mut impl FnMut(Report) -> std::io::Result<()>) -> anyhow::Result<Analyser> {
    let by_backend = job.models.open_for(mode, job.from_device);
    // A broken socket shows at the next report.
    Analyser::load(by_backend?.context("it is switched off")?, &job.settings, &mut |stage| {
        drop(send(Report::Busy(mode, stage)))
    })
}
