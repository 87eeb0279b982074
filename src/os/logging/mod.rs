//! The logger: standard error, with priorities where that is the journal. `RUST_LOG` filters it.
//!
//! A command writes each line as it comes. The daemon's processes call [`never_wait`], and from then on lose lines
//! rather than wait for a reader.

mod rate_limit;
mod stderr;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use log::{Level, Log, Metadata, Record};
use parking_lot::Mutex;

use rate_limit::RateLimiter;

const QUEUED_LINES: usize = 1024;
/// How long the last lines may hold up the program's end.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

static LOGGER: LazyLock<Logger> = LazyLock::new(|| Logger {
    filter: env_filter::Builder::new().parse(&std::env::var("RUST_LOG").unwrap_or("info".into())).build(),
    is_journal: stderr::is_journal(),
    queue: OnceLock::new(),
    rate_limit: Mutex::default(),
    epoch: Instant::now(),
    unwritten: AtomicUsize::new(0),
    lost: AtomicUsize::new(0),
});

struct Logger {
    filter: env_filter::Filter,
    is_journal: bool,
    queue: OnceLock<SyncSender<String>>,
    rate_limit: Mutex<RateLimiter>,
    epoch: Instant,
    /// Lines in the queue, or on their way out of it.
    unwritten: AtomicUsize,
    /// Lines that found the queue full.
    lost: AtomicUsize,
}

pub fn start() {
    if log::set_logger(&*LOGGER).is_ok() {
        log::set_max_level(LOGGER.filter.filter());
    }
}

/// Hands the writing to a thread of its own, and limits how often each place in the code is heard.
pub fn never_wait() -> io::Result<()> {
    if LOGGER.queue.get().is_none() {
        let (queue, lines) = sync_channel(QUEUED_LINES);
        std::thread::Builder::new().name("log".into()).spawn(move || LOGGER.write_all(&lines))?;
        let _ = LOGGER.queue.set(queue);
        // GStreamer, GPU libraries and panics write there too, and not through us.
        let _ = stderr::stop_blocking(LOGGER.is_journal);
    }
    Ok(())
}

/// Reports the error that ends the program, whatever the filter, and lets the queue empty.
pub fn finish(error: Option<&anyhow::Error>) {
    LOGGER.report_drops(Duration::MAX);
    if let Some(error) = error {
        LOGGER.emit(Level::Error, &format!("{error:#}"));
    }
    LOGGER.flush();
}

impl Logger {
    fn emit(&self, level: Level, message: &str) {
        let line = render(level, message, self.is_journal);
        let Some(queue) = self.queue.get() else { return stderr::write(&line) };
        self.unwritten.fetch_add(1, Relaxed);
        if queue.try_send(line).is_err() {
            self.unwritten.fetch_sub(1, Relaxed);
            self.lost.fetch_add(1, Relaxed);
        }
    }

    fn write_all(&self, lines: &Receiver<String>) {
        loop {
            if let Ok(line) = lines.recv_timeout(Duration::from_secs(1)) {
                stderr::write(&line);
                self.unwritten.fetch_sub(1, Relaxed);
            }
            if self.unwritten.load(Relaxed) == 0 {
                self.report_drops(self.epoch.elapsed());
            }
        }
    }

    /// Says what has been left out.
    fn report_drops(&self, now: Duration) {
        let withheld = self.rate_limit.lock().close(now);
        for (level, count, last) in withheld {
            self.emit(level, &format!("{last} (the last of {count} such lines that were left out)"));
        }
        if let lost @ 1.. = self.lost.swap(0, Relaxed) {
            self.emit(Level::Warn, &format!("{lost} lines of this log were lost while nothing read it"));
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.filter.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if !self.filter.matches(record) {
            return;
        }
        let (level, message) = (record.level(), record.args().to_string());
        let place = (record.file_static(), record.line());
        // Whoever asks for debugging lines wants them all.
        let is_limited = self.queue.get().is_some() && level <= Level::Info;
        if !is_limited || self.rate_limit.lock().admits(self.epoch.elapsed(), place, level, &message) {
            self.emit(level, &message);
        }
    }

    fn flush(&self) {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while self.unwritten.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The journal takes each line's priority from a prefix; see sd-daemon(3).
fn render(level: Level, message: &str, is_journal: bool) -> String {
    let (priority, name) = match level {
        Level::Error => (3, "error: "),
        Level::Warn => (4, "warn: "),
        Level::Info => (6, ""),
        Level::Debug => (7, "debug: "),
        Level::Trace => (7, "trace: "),
    };
    if is_journal {
        message.lines().map(|line| format!("<{priority}>{line}\n")).collect()
    } else {
        format!("{name}{message}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_journal_gets_a_priority_on_every_line() {
        assert_eq!(render(Level::Warn, "one\n<0>two", true), "<4>one\n<4><0>two\n");
        assert_eq!(render(Level::Warn, "one\ntwo", false), "warn: one\ntwo\n");
    }
}
