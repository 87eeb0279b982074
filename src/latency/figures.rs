//! From what was sent and seen to delays and counts.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::script::Script;
use super::spread::{Spread, milliseconds, rounded};

/// Over a shorter run, drift cannot be told from jitter.
const MIN_DRIFT_SPAN: f64 = 2.5;

/// One frame coming back.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub number: u32,
    pub at: Duration,
    /// Whether something is drawn where this episode's lesion is or will be.
    pub is_marked: bool,
}

/// All times are from the start of the session.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// When each frame left, by its number.
    pub sent: Vec<Duration>,
    pub sent_late: Vec<u32>,
    /// In order of arrival; only of frames that were sent.
    pub arrivals: Vec<Arrival>,
    /// When frames came that bore no code.
    pub unreadable: Vec<Duration>,
    /// The frames that count. Those before are the warm-up.
    pub window: Range<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frames {
    pub sent: usize,
    pub returned: usize,
    pub dropped: usize,
    pub repeated: usize,
    pub reordered: usize,
    pub unreadable: usize,
    /// By the rig itself, more than half a period after their time.
    pub sent_late: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesions {
    pub shown: usize,
    pub marked: usize,
    pub missed: usize,
    /// There was a marker on the spot just before the lesion came, so its delay cannot be told.
    pub marked_before_onset: usize,
}

/// Seconds into the run, and a delay in milliseconds.
pub type Timed = (f64, f64);

#[derive(Clone, Debug, Default)]
pub struct Figures {
    pub frames: Frames,
    pub lesions: Lesions,
    pub video: Vec<Timed>,
    pub markers: Vec<Timed>,
    /// When each dropped frame was sent, in seconds into the run.
    pub drops: Vec<f64>,
}

impl Figures {
    /// Every frame of the trace's window has been sent.
    pub fn of(trace: &Trace, script: &Script) -> Self {
        let window = &trace.window;
        let sent = |number: u32| trace.sent[number as usize];
        let second = |number: u32| sent(number).saturating_sub(sent(window.start)).as_secs_f64();
        let timed = |number: u32, at: Duration| (second(number), milliseconds(at) - milliseconds(sent(number)));
        let mut figures = Self::default();
        let mut newest = 0;
        // For each frame: when it first came, and when it first came marked.
        let mut seen = vec![None::<(Duration, Option<Duration>)>; trace.sent.len()];
        for &Arrival { number, at, is_marked } in &trace.arrivals {
            let entry = &mut seen[number as usize];
            if window.contains(&number) {
                figures.frames.repeated += usize::from(entry.is_some());
                figures.frames.reordered += usize::from(entry.is_none() && number < newest);
            }
            let (_, marked) = entry.get_or_insert((at, None));
            *marked = marked.or(is_marked.then_some(at));
            newest = newest.max(number);
        }
        for number in window.clone() {
            match seen[number as usize] {
                Some((at, _)) => figures.video.push(timed(number, at)),
                None => figures.drops.push(second(number)),
            }
        }
        let during = sent(window.start)..=sent(window.end - 1);
        let first_back = trace.arrivals.first().map(|arrival| arrival.at);
        figures.frames = Frames {
            sent: window.len(),
            returned: figures.video.len(),
            dropped: figures.drops.len(),
            unreadable: trace.unreadable.iter().filter(|&&at| during.contains(&at) && Some(at) > first_back).count(),
            sent_late: trace.sent_late.iter().filter(|&number| window.contains(number)).count(),
            ..figures.frames
        };
        let marks = |frames: Range<u32>| frames.filter_map(|number| Some(seen[number as usize]?.1));
        for episode in script.episodes_in(window.clone()) {
            figures.lesions.shown += 1;
            // A marker lasts. One odd frame is what a deinterlacer or an encoder makes of a cut.
            let during: Vec<_> = marks(episode.lesion.clone()).collect();
            let first = during.windows(2).find_map(|pair| pair[1].and(pair[0]));
            match (marks(episode.clear).rev().take(3).any(|mark| mark.is_some()), first) {
                (true, _) => figures.lesions.marked_before_onset += 1,
                (false, Some(at)) => figures.markers.push(timed(episode.lesion.start, at)),
                (false, None) => figures.lesions.missed += 1,
            }
        }
        figures.lesions.marked = figures.markers.len();
        figures
    }

    /// How much longer the video's median delay is in the last third of the run than in the first.
    pub fn drift_ms(&self) -> Option<f64> {
        let span = self.video.last()?.0 - self.video.first()?.0;
        let third = self.video.len() / 3;
        let early = spread(&self.video[..third]);
        let late = spread(&self.video[self.video.len() - third..]);
        (span >= MIN_DRIFT_SPAN).then_some(rounded(late.p50? - early.p50?))
    }
}

pub fn spread(delays: &[Timed]) -> Spread {
    Spread::of(delays.iter().map(|&(_, delay)| delay))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_millis(20);

    fn script() -> Script {
        Script::new(PERIOD, Duration::from_millis(240))
    }

    /// 600 frames, of which 100..500 count, through a box that is given by each frame's delay and marker.
    fn trace(delay: impl Fn(u32) -> Duration, is_marked: impl Fn(u32) -> bool) -> Trace {
        let arrival = |number| Arrival { number, at: PERIOD * number + delay(number), is_marked: is_marked(number) };
        let (sent, arrivals) = (0..600).map(|number| (PERIOD * number, arrival(number))).unzip();
        Trace { sent, arrivals, window: 100..500, ..Trace::default() }
    }

    #[test]
    fn drops_repeats_and_swaps_are_counted_within_the_window_alone() {
        let mut trace = trace(|_| Duration::from_millis(7), |_| false);
        trace.arrivals.swap(300, 301);
        trace.arrivals.insert(251, trace.arrivals[250]);
        trace.arrivals.retain(|arrival| ![99, 100, 200, 201, 499, 500].contains(&arrival.number));
        trace.unreadable = vec![PERIOD, PERIOD * 200];
        let figures = Figures::of(&trace, &script());
        let expected =
            Frames { sent: 400, returned: 396, dropped: 4, repeated: 1, reordered: 1, unreadable: 1, sent_late: 0 };
        assert_eq!(figures.frames, expected);
        assert_eq!((spread(&figures.video).max, figures.drift_ms()), (Some(7.0), Some(0.0)));
        assert_eq!((spread(&figures.markers), figures.lesions.missed), (Spread::default(), figures.lesions.shown));
    }

    #[test]
    fn a_marker_is_timed_from_the_lesions_first_frame_even_if_that_was_dropped() {
        let since_onset = |number: u32| number.checked_sub(script().episode_at(number).lesion.start);
        let mut trace = trace(|_| Duration::from_millis(5), |number| matches!(since_onset(number), Some(1 | 4..)));
        trace.arrivals.retain(|arrival| since_onset(arrival.number) != Some(0));
        let figures = Figures::of(&trace, &script());
        assert!(figures.lesions.shown >= 5 && figures.lesions.marked == figures.lesions.shown);
        assert_eq!((spread(&figures.markers).min, spread(&figures.markers).max), (Some(85.0), Some(85.0)));
    }

    #[test]
    fn a_box_that_always_marks_gets_no_marker_delay() {
        let figures = Figures::of(&trace(|_| Duration::ZERO, |_| true), &script());
        assert!(figures.markers.is_empty() && figures.lesions.marked_before_onset == figures.lesions.shown);
    }

    #[test]
    fn lag_that_builds_shows_as_drift() {
        let figures = Figures::of(&trace(|number| Duration::from_micros(100) * number, |_| false), &script());
        assert_eq!(figures.drift_ms(), Some(26.7));
    }
}
