//! The logger: standard error, with priorities where that is the journal. `RUST_LOG` filters it.
//!
//! A command writes each line as it comes. The daemon's processes call [`never_wait`], and from then on lose lines
//! rather than wait for a reader. Logging then takes no lock, so a video thread may do it.
//!
//! [Private](super::withhold) values are withheld from the journal, which a support bundle copies.

mod rate_limit;
mod stderr;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{LazyLock, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use log::{Level, Log, Metadata, Record};
use parking_lot::Mutex;

use self::rate_limit::{CallSite, RateLimiter};
use super::{fault_injection, withhold};
use crate::time::budgets::FIRST_BACK_OFF;
use crate::time::{Clock, Timestamp};

const QUEUED_LINES: usize = 1024;
/// How long the last lines may hold up the program's end.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
/// How often an idle writer looks for dropped lines to report.
const IDLE_TICK: Duration = Duration::from_secs(1);

static LOGGER: LazyLock<Logger> = LazyLock::new(|| Logger {
    filter: env_filter::Builder::new().parse(&std::env::var("RUST_LOG").unwrap_or("info".into())).build(),
    is_journal: stderr::is_journal(),
    writer: OnceLock::new(),
    rate_limiter: Mutex::default(),
    clock: Clock::start(),
    unwritten: AtomicUsize::new(0),
    lost: AtomicUsize::new(0),
});

struct Logger {
    filter: env_filter::Filter,
    is_journal: bool,
    writer: OnceLock<(SyncSender<Line>, Thread)>,
    /// Locked only by the writer thread, and at the program's end.
    rate_limiter: Mutex<RateLimiter>,
    clock: Clock,
    /// Lines in the queue, or on their way out of it.
    unwritten: AtomicUsize,
    /// Lines that found the queue full.
    lost: AtomicUsize,
}

struct Line {
    level: Level,
    message: String,
    /// `None` for a line that is not rate-limited.
    call_site: Option<CallSite>,
}

pub fn start() {
    if log::set_logger(&*LOGGER).is_ok() {
        log::set_max_level(LOGGER.filter.filter());
    }
}

/// Hands the writing to a thread of its own, and limits how often each call site is logged.
pub fn never_wait() -> io::Result<()> {
    if LOGGER.writer.get().is_none() {
        let (queue, lines) = sync_channel(QUEUED_LINES);
        let writer = std::thread::Builder::new().name("log".into()).spawn(move || LOGGER.keep_writing(&lines))?;
        let _ = LOGGER.writer.set((queue, writer.thread().clone()));
        // GStreamer, GPU libraries and panics write there too, and not through us.
        let _ = stderr::stop_blocking(LOGGER.is_journal);
    }
    Ok(())
}

/// Reports the error that ends the program, whatever the filter, and lets the queue empty.
pub fn finish(error: Option<&anyhow::Error>) {
    LOGGER.report_drops(Timestamp::NEVER);
    if let Some(error) = error {
        LOGGER.emit(Level::Error, format_args!("{error:#}"), None);
    }
    LOGGER.flush();
}

impl Logger {
    fn emit(&self, level: Level, message: impl std::fmt::Display, call_site: Option<CallSite>) {
        let message = if self.is_journal { withhold::withholding(|| message.to_string()) } else { message.to_string() };
        let Some((queue, writer)) = self.writer.get() else {
            return stderr::write(&render(level, &message, self.is_journal));
        };
        self.unwritten.fetch_add(1, Relaxed);
        if queue.try_send(Line { level, message, call_site }).is_err() {
            self.unwritten.fetch_sub(1, Relaxed);
            self.lost.fetch_add(1, Relaxed);
        }
        writer.unpark();
    }

    /// The writer is started again after a panic, or every later fault would go unrecorded.
    fn keep_writing(&self, lines: &Receiver<Line>) {
        while catch_unwind(AssertUnwindSafe(|| self.write_all(lines))).is_err() {
            std::thread::sleep(FIRST_BACK_OFF);
        }
    }

    /// It parks and does not wait on the channel, since waking a channel's waiter would take a lock.
    fn write_all(&self, lines: &Receiver<Line>) {
        loop {
            fault_injection::checkpoint("log");
            for Line { level, message, call_site } in lines.try_iter() {
                let is_admitted = |site| self.rate_limiter.lock().admits(self.clock.now(), site, level, &message);
                if call_site.is_none_or(is_admitted) {
                    stderr::write(&render(level, &message, self.is_journal));
                }
                self.unwritten.fetch_sub(1, Relaxed);
            }
            self.report_drops(self.clock.now());
            std::thread::park_timeout(IDLE_TICK);
        }
    }

    fn report_drops(&self, now: Timestamp) {
        let dropped = self.rate_limiter.lock().close(now);
        for (level, count, last) in dropped {
            self.emit(level, format_args!("{last} (the last of {count} such lines that were left out)"), None);
        }
        if let lost @ 1.. = self.lost.swap(0, Relaxed) {
            self.emit(Level::Warn, format_args!("{lost} lines of this log were lost while nothing read it"), None);
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.filter.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if self.filter.matches(record) {
            // Whoever asks for debugging lines wants them all.
            let call_site = (record.level() <= Level::Info).then(|| (record.file_static(), record.line()));
            self.emit(record.level(), record.args(), call_site);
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
