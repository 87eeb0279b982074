//! What waits for the recorder's disk thread. It stays within bounds however long the disk blocks or fails.

use std::sync::Arc;

use crate::daemon::study::outbox::MAX_UNSAVED;
use crate::procedure::gate::Cleared;
use crate::procedure::record::Record;
use crate::record::{AreaPicture, NewPicture};

/// More would only put the video further behind when the encoder is too slow.
const MAX_FRAMES: usize = 12;
/// Some hundreds of pictures.
const MAX_PICTURE_BYTES: usize = 128 << 20;

/// A record, and those of its pictures that are not on disk yet.
pub struct Unsaved {
    pub record: Record,
    pub pictures: Vec<NewPicture>,
}

#[derive(Default)]
pub struct Inbox {
    pub frames: Vec<(Cleared, Arc<AreaPicture>)>,
    pub unsaved: Vec<Unsaved>,
    /// The daemon awaits a report.
    pub is_save_due: bool,
    /// The daemon has gone.
    pub is_closed: bool,
}

impl Inbox {
    pub fn has_work(&self) -> bool {
        self.is_save_due || self.is_closed || !self.frames.is_empty()
    }

    pub fn add_frame(&mut self, frame: Cleared, picture: Arc<AreaPicture>) {
        if self.frames.len() < MAX_FRAMES {
            self.frames.push((frame, picture));
        }
    }

    /// A later version of a record takes the place of an earlier one, and so does a later picture of a lesion.
    pub fn add(&mut self, mut new: Unsaved) {
        let waiting = self.unsaved.iter().flat_map(|unsaved| &unsaved.pictures);
        if waiting.map(|picture| picture.jpeg.len()).sum::<usize>() > MAX_PICTURE_BYTES {
            new.pictures.clear();
        }
        if let Some(old) = self.unsaved.iter_mut().find(|old| old.record.id == new.record.id) {
            old.pictures.retain(|old| new.pictures.iter().all(|new| new.picture.of != old.picture.of));
            old.pictures.extend(new.pictures);
            old.record = new.record;
        } else if self.unsaved.len() < MAX_UNSAVED {
            self.unsaved.push(new);
        }
    }

    /// Takes back what could not be saved, as being older than all that has come since.
    pub fn put_back(&mut self, failed: Vec<Unsaved>) {
        std::mem::replace(&mut self.unsaved, failed).into_iter().for_each(|newer| self.add(newer));
    }
}
