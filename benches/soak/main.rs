//! Long runs and timings of the real daemon: `make soak RUN="recovery reconnects"`. See `docs/signals.md`.

mod delay;
#[path = "../../tests/kit/mod.rs"]
mod kit;
mod leaks;
mod recovery;
mod watched;

use anyhow::bail;

const ALL: [&str; 5] = ["recovery", "reconnects", "kills", "log", "drift"];

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` starts benchmarks too, without this flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let named: Vec<_> = arguments.iter().map(String::as_str).filter(|run| !run.starts_with('-')).collect();
    for run in if named.is_empty() { &ALL[..] } else { &named } {
        let (name, amount) = run.split_once('=').map_or((*run, None), |(name, amount)| (name, Some(amount.parse())));
        let amount = amount.transpose()?;
        println!("{name}:");
        match name {
            "recovery" => recovery::run(amount.unwrap_or(20))?,
            "reconnects" => leaks::reconnects(amount.unwrap_or(1000))?,
            "kills" => leaks::kills(amount.unwrap_or(200))?,
            "log" => delay::blocked_log(amount.unwrap_or(60))?,
            "drift" => delay::drift(amount.unwrap_or(30))?,
            _ => bail!("there is no run called {name}; they are {}", ALL.join(", ")),
        }
    }
    Ok(())
}
