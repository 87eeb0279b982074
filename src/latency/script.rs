//! What each frame shows, as a function of its number alone, so that the sensor needs no word from the stimulus.

use std::ops::Range;
use std::time::Duration;

/// A lesion is followed by at least this long without one, so that a box has forgotten it by the next and must
/// confirm that afresh. An endocart remembers a lesion for 800 ms.
const REST: Duration = Duration::from_millis(1000);
/// The lengths of the rests repeat after this many episodes.
const EPISODES: usize = 12;

/// A spell without a lesion, then one with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Episode {
    /// Counts from 0.
    pub index: usize,
    pub clear: Range<u32>,
    pub lesion: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Script {
    /// Where each episode of the first round ends.
    ends: [u32; EPISODES],
    hold: u32,
}

impl Script {
    /// Each lesion stays for `hold`. Onsets are uneven, lest they keep step with a box that skips frames.
    pub fn new(period: Duration, hold: Duration) -> Self {
        let frames = |time: Duration| (time.div_duration_f64(period).round() as u32).max(3);
        let hold = frames(hold);
        let mut end = 0;
        let mut rng = fastrand::Rng::with_seed(0);
        let ends = std::array::from_fn(|_| {
            end += frames(REST) + rng.u32(0..=frames(REST / 6)) + hold;
            end
        });
        Self { ends, hold }
    }

    pub fn episode_at(&self, number: u32) -> Episode {
        let round = self.ends[EPISODES - 1];
        let rounds = number / round;
        let within = number % round;
        let place = self.ends.partition_point(|&end| end <= within);
        let start = rounds * round + place.checked_sub(1).map_or(0, |before| self.ends[before]);
        let end = rounds * round + self.ends[place];
        let onset = end - self.hold;
        Episode { index: rounds as usize * EPISODES + place, clear: start..onset, lesion: onset..end }
    }

    /// The episodes whose lesion is shown wholly within `frames`.
    pub fn episodes_in(&self, frames: Range<u32>) -> impl Iterator<Item = Episode> {
        std::iter::successors(Some(self.episode_at(frames.start)), |last| Some(self.episode_at(last.lesion.end)))
            .skip_while(move |episode| episode.lesion.start < frames.start)
            .take_while(move |episode| episode.lesion.end <= frames.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn episodes_follow_each_other_without_a_gap() {
        let script = Script::new(Duration::from_millis(20), Duration::from_millis(500));
        let mut next = 0;
        for (index, episode) in script.episodes_in(0..5000).enumerate() {
            assert_eq!((episode.index, episode.clear.start, episode.lesion.len()), (index, next, 25));
            assert!((next..episode.lesion.end).all(|number| script.episode_at(number) == episode));
            next = episode.lesion.end;
        }
        assert!(next > 4900);
    }
}
