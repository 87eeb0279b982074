//! Whether faults leave anything behind in the daemon.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::kit::{Cart, Screen, Setup};

const STAGES: u32 = 10;
/// The allocator's own ebb and flow. Over 900 reconnects it is a leak of 2 kB each.
const MEMORY_SLACK_KB: usize = 2048;

#[derive(Clone, Copy, Debug)]
struct Usage {
    memory_kb: usize,
    descriptors: usize,
    threads: usize,
}

fn start(source: &str) -> Cart {
    let settings = format!("capture.pipeline = '{source}'\ndisplay.pipeline = 'fakesink'");
    Setup::new(&settings).screen(&Screen::polyp().image).log_to(Stdio::null()).start()
}

pub fn reconnects(count: u32) -> anyhow::Result<()> {
    // A live stream that ends has failed, so every second frame is a reconnect.
    let cart =
        start("videotestsrc is-live=true num-buffers=2 ! video/x-raw,format=NV16,width=720,height=576,framerate=60/1");
    stays_flat(&cart, count, |done| {
        cart.until_status(|status| status.frames.captured >= 2 * done);
        Ok(())
    })
}

pub fn kills(count: u32) -> anyhow::Result<()> {
    let cart = start("filesrc location=screen.png ! pngdec ! imagefreeze is-live=true ! video/x-raw,framerate=15/1");
    stays_flat(&cart, count, |done| {
        let mut status = cart.status();
        while status.results.restarts < done {
            // Every twentieth dies at work, and the rest while they load, which takes far less time.
            let needed = status.results.results + u64::from(done % 20 == 1);
            let working = cart.until_status(|later| later.analysis_pid.is_some() && later.results.results >= needed);
            if let Some(process) = working.analysis_pid.and_then(|id| Pid::from_raw(id as i32)) {
                // It may just have made way for another.
                let _ = kill_process(process, Signal::KILL);
            }
            status = cart.until_status(|later| later.analysis_pid != working.analysis_pid);
        }
        // A change of mode ends the back-off, which would otherwise grow to half a minute for each.
        let order = ["mode colon", "mode auto"][done as usize % 2];
        ensure!(cart.ctl(order).status.success(), "the mode did not change");
        Ok(())
    })
}

/// Compares the last tenth of the faults with the second; the first fills pools and caches.
fn stays_flat(cart: &Cart, count: u32, mut fault: impl FnMut(u64) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut stages = vec![];
    ensure!(count >= STAGES, "at least {STAGES} faults are needed");
    for done in 1..=count {
        fault(done.into())?;
        if done % (count / STAGES) == 0 {
            let usage = usage(cart.daemon.id())?;
            println!("  after {done:4}: {usage:?}");
            stages.push(usage);
        }
    }
    let (early, late) = (stages[1], stages[stages.len() - 1]);
    ensure!(
        late.memory_kb <= early.memory_kb + MEMORY_SLACK_KB
            && late.descriptors <= early.descriptors + 2
            && late.threads <= early.threads + 2,
        "the daemon grows"
    );
    Ok(())
}

/// The least of several looks, since a source or a child may be half open in any one.
fn usage(process: u32) -> anyhow::Result<Usage> {
    let mut least = Usage { memory_kb: usize::MAX, descriptors: usize::MAX, threads: usize::MAX };
    for _ in 0..100 {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let field = |name| {
            let value =
                status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
            value.context("the daemon has ended")
        };
        least = Usage {
            memory_kb: least.memory_kb.min(field("RssAnon:")?),
            descriptors: least.descriptors.min(fs::read_dir(format!("/proc/{process}/fd"))?.count()),
            threads: least.threads.min(field("Threads:")?),
        };
        std::thread::sleep(Duration::from_millis(3));
    }
    Ok(least)
}
