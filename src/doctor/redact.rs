//! A second line of defence for the support bundle, by pattern.
//!
//! Our own messages withhold names at their source, by [type](crate::os::withhold). But the journal also holds lines
//! from GStreamer, from other libraries and from earlier releases. A name may hold spaces, so nothing says where it
//! ends: the rest of the line goes with it.

use crate::config::SYSTEM_CONFIG;
use crate::os::withhold::WITHHELD;

/// Paths that only the system and the daemon name.
const SAFE: [&str; 9] = [
    "/dev/",
    "/sys/",
    "/proc/",
    "/usr/",
    "/etc/sysctl.d/",
    "/run/endocart",
    "/var/cache/endocart",
    "/var/lib/endocart",
    SYSTEM_CONFIG,
];
/// What follows these is the user's own text.
const LEADS: [&str; 7] = ["\"", "pipeline `", "cannot play ", "file: ", "location=", "uri=", "unknown key `"];

pub fn redact(text: &str) -> String {
    let cut = |line: &str| first_risk(line).map_or(line.to_owned(), |start| format!("{}{WITHHELD}", &line[..start]));
    text.lines().map(|line| cut(line) + "\n").collect()
}

fn first_risk(line: &str) -> Option<usize> {
    let leads = LEADS.iter().filter_map(|lead| Some(line.find(lead)? + lead.len()));
    // A line of the configuration, as a mistake quotes it.
    let is_quoted = |(start, _): &(usize, &str)| line[..*start].ends_with(|letter: char| letter.is_ascii_digit());
    let quoted = line.match_indices(" | ").find(is_quoted).map(|(start, bar)| start + bar.len());
    let mut words = line.split_inclusive([' ', '`', '\'', '=', '(']).scan(0, |end, word| {
        *end += word.len();
        Some((*end - word.len(), word))
    });
    let path = words.find(|(_, word)| is_foreign_path(word)).map(|(start, _)| start);
    leads.chain(quoted).chain(path).min()
}

fn is_foreign_path(word: &str) -> bool {
    let is_path = word.starts_with(['/', '~']) || word.contains("./") || word.contains("://");
    let is_safe = SAFE.iter().any(|safe| word.starts_with(safe)) && !word.starts_with("/dev/shm/");
    is_path && !is_safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_goes_however_it_got_into_the_log() {
        for line in [
            "cannot play Jane Roe 1961.mp4: no such file",
            "no video from /srv/cases/Jane Roe/a.mp4, and trying again",
            "/etc/endocart/cart.toml, line 4: [capture] file: /etc/endocart/Roe.mp4 does not exist",
            "2027-01-02 cart endocart[9]:     4 | file = 'Roe.mp4",
            "cannot build the pipeline `filesrc name=Roe ! x`: no element",
            "Could not open rtsp://Roe:secret@scope/live",
            "No such file \"Jane Roe.mkv\"",
            "cannot read /dev/shm/Roe",
        ] {
            assert!(!redact(line).contains("Roe"), "{}", redact(line));
        }
    }

    #[test]
    fn what_support_needs_stays() {
        let text = "no video from /dev/v4l/by-id/usb-Grabber-video-index0, and trying again: 30000/1001 is refused\n\
                    /etc/endocart/cart.toml, line 4: [latency] max_video_ms must be from 1 to 10000, not 0\n";
        assert_eq!(redact(text), text);
    }
}
