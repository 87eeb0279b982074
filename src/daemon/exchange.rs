//! Hands pictures to the analysis process through shared memory. The newest wins and the writer never waits.
//!
//! Of three slots, one may be with the reader and one may be ready, which always leaves one to write. A single
//! word says which is which, so a reader can die at any point and its successor finds all in order.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::thread::futex;
use serde::{Deserialize, Serialize};

use crate::pipeline::routing::Target;
use crate::pixels::format::{Layout, MAX_HEIGHT, MAX_WIDTH};
use crate::pixels::frame::{Frame, FrameMut};
use crate::pixels::input::{row_step, thinned};
use crate::time::Timestamp;

const PAGE: usize = 4096;
/// A page for the `FrameInfo`, then the largest picture. Pages that are never written cost nothing.
const SLOT: usize = PAGE + (MAX_WIDTH * MAX_HEIGHT * 4) as usize;
pub const SIZE: usize = PAGE + 3 * SLOT;

/// The word: two bits for the reader's slot, two for the ready slot, and whether that is unread.
const FRESH: u32 = 1 << 4;

fn reading(word: u32) -> u32 {
    word & 3
}

fn ready(word: u32) -> u32 {
    (word >> 2) & 3
}

/// Says which frame a picture was cut from. It travels back with the result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameInfo {
    /// On the daemon's clock. It decides whether the result is fresh.
    pub captured: Timestamp,
    /// The time by which it is tracked: the same, or for a recording its place in the file.
    pub time: Timestamp,
    /// From one frame of the source to the next, if that is known.
    pub period: Option<Duration>,
    /// Of the whole frame.
    pub layout: Layout,
    pub target: Target,
}

impl FrameInfo {
    fn picture_layout(&self) -> Layout {
        Layout {
            width: self.target.area.width(),
            height: self.target.area.height() / row_step(self.target.area.height()),
            ..self.layout
        }
    }
}

struct Memory(MmapRaw);

impl Memory {
    fn map(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() < SIZE as u64 {
            return Err(io::Error::other("this is not the daemon's shared memory"));
        }
        MmapOptions::new().len(SIZE).map_raw(file).map(Self)
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the mapping is page-aligned and outlives the borrow, and its first word is only used atomically.
        unsafe { AtomicU32::from_ptr(self.0.as_mut_ptr().cast()) }
    }

    /// The places of a slot's `FrameInfo` and of its pixels.
    fn slot(&self, slot: u32) -> (*mut FrameInfo, *mut u8) {
        let start = self.0.as_mut_ptr().wrapping_add(PAGE + slot.min(2) as usize * SLOT);
        (start.cast(), start.wrapping_add(PAGE))
    }
}

pub struct Writer {
    file: File,
    memory: Memory,
}

impl Writer {
    pub fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("endocart-pictures", MemfdFlags::CLOEXEC)?);
        file.set_len(SIZE as u64)?;
        Ok(Self { memory: Memory::map(&file)?, file })
    }

    /// For the reader's process.
    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Copies what a model needs of the target area out of `frame`, and nothing else of it.
    pub fn write(&mut self, info: FrameInfo, frame: &Frame) {
        let word = self.memory.word();
        let layout = info.picture_layout();
        assert!(layout.packed_len() <= SLOT - PAGE, "capture refuses larger frames");
        let now = word.load(Ordering::Acquire);
        let slot =
            (0..3).find(|&slot| slot != reading(now) && slot != ready(now)).expect("two slots at most are taken");
        let (header, pixels) = self.memory.slot(slot);
        // SAFETY: both lie within the slot. The reader can move only to the ready slot, which this is not
        // until the update below.
        let pixels = unsafe {
            header.write(info);
            std::slice::from_raw_parts_mut(pixels, layout.packed_len())
        };
        FrameMut::packed(layout, pixels).copy_from(&thinned(&frame.crop(info.target.area)));
        let _ = word.fetch_update(Ordering::AcqRel, Ordering::Acquire, |now| Some(reading(now) | (slot << 2) | FRESH));
        let _ = futex::wake(word, futex::Flags::empty(), 1);
    }
}

pub struct Reader(Memory);

impl Reader {
    pub fn new(file: &File) -> io::Result<Self> {
        Memory::map(file).map(Self)
    }

    /// Waits for a picture that has not been read yet.
    pub fn newest(&mut self) -> (FrameInfo, Frame<'_>) {
        let word = self.0.word();
        let take = |now: u32| (now & FRESH != 0).then_some(ready(now) | (ready(now) << 2));
        let slot = loop {
            match word.fetch_update(Ordering::AcqRel, Ordering::Acquire, take) {
                Ok(before) => break ready(before),
                Err(now) => drop(futex::wait(word, futex::Flags::empty(), now, None)),
            }
        };
        let (header, pixels) = self.0.slot(slot);
        // SAFETY: the writer, which is this same program, filled the slot and leaves it alone until we take
        // another, which the borrow of `self` prevents.
        let (info, pixels) = unsafe {
            let info = header.read();
            (info, std::slice::from_raw_parts(pixels, info.picture_layout().packed_len()))
        };
        (info, Frame::packed(info.picture_layout(), pixels))
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::model::card::Mode;
    use crate::pixels::geometry::Rect;

    fn send(writer: &mut Writer, number: u64) {
        let area: Rect = euclid::rect(8, 4, 40, 30);
        let inside = |x, y| area.contains(euclid::point2(x, y));
        let image = RgbImage::from_fn(64, 48, |x, y| Rgb([if inside(x, y) { (number % 200) as u8 } else { 255 }; 3]));
        let time = Timestamp::from_millis(1000 * number);
        let target = Target::new(Mode::Colon, area);
        let info = FrameInfo { captured: time, time, period: None, layout: Layout::rgb(64, 48), target };
        writer.write(info, &(&image).into());
    }

    fn read(reader: &mut Reader) -> u64 {
        let (info, picture) = reader.newest();
        let number = info.captured.since_start().as_secs();
        std::thread::yield_now();
        assert!(picture.to_rgb().iter().all(|&value| u64::from(value) == number % 200), "picture {number} is torn");
        number
    }

    #[test]
    fn the_newest_picture_wins_also_for_a_new_reader() {
        let mut writer = Writer::new().unwrap();
        for round in 0..4 {
            let mut reader = Reader::new(&writer.file().unwrap()).unwrap();
            (1..=5).for_each(|number| send(&mut writer, 10 * round + number));
            assert_eq!(read(&mut reader), 10 * round + 5);
        }
    }

    #[test]
    fn a_racing_reader_sees_only_whole_pictures_in_order() {
        let mut writer = Writer::new().unwrap();
        let mut reader = Reader::new(&writer.file().unwrap()).unwrap();
        let writing = std::thread::spawn(move || (1..=5000).for_each(|number| send(&mut writer, number)));
        let mut last = 0;
        while last < 5000 {
            let number = read(&mut reader);
            assert!(number > last);
            last = number;
        }
        writing.join().unwrap();
    }
}
