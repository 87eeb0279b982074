//! Tells damage from FFmpeg's log, since FFmpeg reads on through a damaged file and still exits with 0.
//!
//! Every error counts, except those that whole files are known to cause. So a change in FFmpeg's wording can refuse a
//! sound file, but does not let a damaged one pass.

use std::io::BufRead;
use std::process::ExitStatus;

use crate::files::Problem;

/// A stream that was trimmed or joined between two key frames lacks what its first packets refer to.
const MISSING_START: [&str; 7] = [
    "non-existing PPS",
    "non-existing SPS",
    "PPS id out of range",
    "Invalid frame dimensions 0x0",
    "decode_slice_header error",
    "no frame!",
    "Could not find ref with POC",
];
/// Said of any packet that gave no frame, after the decoder's own reason if it has one.
const NO_FRAME: [&str; 4] =
    ["Error while decoding stream", "Error submitting packet", "Decoding error", "Error parsing NAL unit"];
/// Open groups of pictures at a cut, a clock that restarts, and makers' private data.
const HARMLESS: [&str; 9] = [
    "mmco: unref short failure",
    "Missing reference picture",
    "reference picture missing during reorder",
    "co located POCs unavailable",
    "illegal short term buffer state",
    "number of reference frames",
    "non monotonically increasing dts",
    "unable to decode APP fields",
    "SEI type",
];
/// Damage that FFmpeg does not log as an error.
const ALSO_DAMAGE: [&str; 3] = ["concealing ", "corrupt decoded frame", "PES packet size mismatch"];
const CORRUPT_PACKET: &str = "Packet corrupt";

#[derive(Debug, Default)]
pub struct Complaints {
    damage: Option<String>,
    no_frame: Option<String>,
    lacks_start: bool,
    /// A packet was short or out of sequence. In a transport stream, a join causes that too.
    pub has_corrupt_packet: bool,
    last_error: Option<String>,
}

/// A line of the log: `[h264 @ 0x5581] [error] no frame!`
pub struct LogLine<'a> {
    /// Whether a demuxer, a decoder or a filter wrote it, and not the program itself.
    pub is_from_library: bool,
    pub is_error: bool,
    pub message: &'a str,
}

impl<'a> LogLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let levels =
            [("[panic] ", true), ("[fatal] ", true), ("[error] ", true), ("[warning] ", false), ("[info] ", false)];
        let found = levels.into_iter().filter_map(|(tag, is_error)| Some((line.find(tag)?, tag, is_error)));
        let (start, tag, is_error) = found.min()?;
        let message = &line[start + tag.len()..];
        // The name under which FFmpeg knows the file would mean nothing to the user.
        let message = message
            .strip_prefix("file:/dev/fd/")
            .and_then(|rest| rest.split_once(": "))
            .map_or(message, |(_, rest)| rest);
        Some(Self { is_from_library: start > 0, is_error, message: message.trim_end() })
    }
}

impl Complaints {
    /// Reads a log to its end.
    pub fn read(log: impl BufRead) -> Self {
        let mut complaints = Self::default();
        for line in log.split(b'\n').map_while(Result::ok) {
            if let Some(line) = LogLine::parse(&String::from_utf8_lossy(&line)) {
                complaints.note(&line);
            }
        }
        complaints
    }

    fn note(&mut self, line: &LogLine) {
        let message = line.message;
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        // A file's own tags are logged too, but indented.
        self.has_corrupt_packet |= message.starts_with(CORRUPT_PACKET);
        let is_damage = ALSO_DAMAGE.iter().any(|phrase| message.starts_with(phrase));
        if line.is_error {
            self.last_error = Some(message.into());
        }
        if !(line.is_error || is_damage) || says(&HARMLESS) {
            return;
        }
        if says(&MISSING_START) {
            self.lacks_start = true;
        } else if says(&NO_FRAME) {
            self.no_frame.get_or_insert_with(|| message.into());
        } else {
            self.damage.get_or_insert_with(|| message.into());
        }
    }

    /// For a program that has ended with `status`.
    pub fn verdict(&self, status: ExitStatus) -> Result<(), Problem> {
        let unexplained = self.no_frame.as_ref().filter(|_| !self.lacks_start);
        let fatal = self.last_error.as_ref().filter(|_| !status.success());
        match self.damage.as_ref().or(unexplained).or(fatal) {
            Some(message) => Err(Problem::Damaged(format!("FFmpeg says \"{message}\""))),
            None if status.success() => Ok(()),
            None => Err(std::io::Error::other(format!("FFmpeg ended with {status}")).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_damage(log: &str) -> bool {
        Complaints::read(log.as_bytes()).verdict(ExitStatus::default()).is_err()
    }

    #[test]
    fn unknown_errors_are_damage_and_a_files_own_tags_are_not() {
        assert!(is_damage("[vp9 @ 0x1] [error] words never seen before\n"));
        assert!(is_damage("[warning] file:/dev/fd/5: corrupt decoded frame in stream 0\n"));
        assert!(!is_damage("[info]     title           : [error] concealing a polyp\n"));
    }

    #[test]
    fn packets_without_frames_are_damage_unless_the_stream_starts_between_key_frames() {
        let lost = "[error] Error while decoding stream #0:0: Invalid data found when processing input\n";
        assert!(is_damage(lost));
        assert!(!is_damage(&format!("[h264 @ 0x1] [error] non-existing PPS 0 referenced\n{lost}")));
    }
}
