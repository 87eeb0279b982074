//! Keeps the best picture of each lesion and snapshot of the running procedure, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::AreaPicture;
use crate::procedure::gate::{Candidate, Cleared};
use crate::procedure::record::{Picture, Subject};

/// A picture is replaced only by one with this many times its merit, which saves encoding and writing it again.
const MIN_GAIN: f32 = 1.01;

#[derive(Clone, Debug)]
pub struct NewPicture {
    pub picture: Picture,
    pub jpeg: Vec<u8>,
}

#[derive(Default)]
pub struct Album {
    procedure: String,
    best_merit: BTreeMap<Subject, f32>,
    /// Those that have improved since they were last taken.
    new: BTreeMap<Subject, (Picture, Arc<AreaPicture>)>,
}

impl Album {
    /// Whether the frame would be the best picture of anything so far.
    pub fn wants(&self, frame: &Cleared) -> bool {
        frame.candidates.iter().any(|candidate| self.is_best(frame, candidate))
    }

    pub fn offer(&mut self, frame: &Cleared, pixels: &Arc<AreaPicture>) {
        if self.procedure != frame.procedure {
            *self = Self { procedure: frame.procedure.clone(), ..Self::default() };
        }
        for candidate @ &Candidate { of, merit, bounds } in &frame.candidates {
            if self.is_best(frame, candidate) {
                let file = match of {
                    Subject::Lesion(number) => format!("lesion-{number:02}.jpg"),
                    Subject::Snapshot(number) => format!("snapshot-{number:02}.jpg"),
                };
                self.best_merit.insert(of, merit);
                self.new.insert(of, (Picture { of, file, time_s: frame.time_s, bounds, merit }, pixels.clone()));
            }
        }
    }

    /// Encodes those of this procedure's pictures that have changed.
    pub fn take_new(&mut self, procedure: &str) -> Vec<NewPicture> {
        if self.procedure != procedure {
            return Vec::new();
        }
        let encode = |(picture, pixels): (Picture, Arc<AreaPicture>)| NewPicture {
            picture,
            jpeg: pixels.to_jpeg().expect("no frame is too large for JPEG"),
        };
        std::mem::take(&mut self.new).into_values().map(encode).collect()
    }

    fn is_best(&self, frame: &Cleared, candidate: &Candidate) -> bool {
        self.procedure != frame.procedure
            || self.best_merit.get(&candidate.of).is_none_or(|best| candidate.merit > MIN_GAIN * best)
    }
}
