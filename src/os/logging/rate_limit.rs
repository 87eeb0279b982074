//! Limits how often each call site is logged, so that a loose cable does not drown out all else. No I/O, no clock.

use std::collections::HashMap;
use std::time::Duration;

use log::Level;

use crate::time::Timestamp;

const LINES: usize = 10;
const WINDOW: Duration = Duration::from_secs(30);

/// A file and a line.
pub type CallSite = (Option<&'static str>, Option<u32>);

#[derive(Default)]
pub struct RateLimiter(HashMap<CallSite, Window>);

struct Window {
    opened: Timestamp,
    lines: usize,
    level: Level,
    last_dropped: String,
}

impl RateLimiter {
    pub fn admits(&mut self, now: Timestamp, call_site: CallSite, level: Level, message: &str) -> bool {
        let window =
            self.0.entry(call_site).or_insert(Window { opened: now, lines: 0, level, last_dropped: String::new() });
        window.lines += 1;
        if window.lines > LINES {
            window.level = level;
            message.clone_into(&mut window.last_dropped);
        }
        window.lines <= LINES
    }

    /// Ends the windows that have run out. For each that dropped lines: their level, their number and the last.
    pub fn close(&mut self, now: Timestamp) -> Vec<(Level, usize, String)> {
        let ended = self.0.extract_if(|_, window| now.since(window.opened) >= WINDOW);
        ended
            .filter(|(_, window)| window.lines > LINES)
            .map(|(_, window)| (window.level, window.lines - LINES, window.last_dropped))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_and_silences_no_other_place() {
        let (mut rate_limit, second) = (RateLimiter::default(), Timestamp::from_millis(1000));
        let (cable, model) = ((Some("a.rs"), Some(1)), (Some("a.rs"), Some(2)));
        let heard = (0..1000).filter(|number| rate_limit.admits(second, cable, Level::Warn, &format!("loss {number}")));
        assert_eq!(heard.count(), LINES);
        assert!(rate_limit.admits(second, model, Level::Error, "the model died"));
        assert_eq!(rate_limit.close(Timestamp::START + WINDOW), []);
        assert_eq!(rate_limit.close(second + WINDOW), [(Level::Warn, 1000 - LINES, "loss 999".into())]);
        assert!(rate_limit.admits(second + WINDOW, cable, Level::Warn, "loss again"));
    }
}
