//! The last second of analysed pictures, in shared memory, for the recorder to take those that may be stored.
//!
//! The analysis process copies a picture here after it has sent its result, so storing costs the video path nothing.
//! The writer never waits. Each slot is a sequence lock: its stamp is the frame's time, and zero while it is written.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use memmap2::{MmapOptions, MmapRaw};

use super::exchange;
use crate::pixels::format::{Layout, MAX_HEIGHT, MAX_WIDTH};
use crate::pixels::frame::{Frame, FrameBuf, FrameMut};
use crate::pixels::geometry::Rect;
use crate::record::AreaPicture;
use crate::time::Timestamp;

/// A multiple of any kernel's page size.
const PAGE: usize = 1 << 16;
/// A second's worth: the gate's margin, and as long again for the recorder to be scheduled.
const SLOTS: usize = 32;
/// A page for the header, then the largest picture. Pages that are never written cost nothing.
const SLOT: usize = PAGE + (MAX_WIDTH * MAX_HEIGHT * 4) as usize;
const SIZE: usize = PAGE + SLOTS * SLOT;
/// It follows the exchange, in the same file.
const START: usize = exchange::SIZE.next_multiple_of(PAGE);

#[repr(C)]
struct Header {
    stamp: AtomicU64,
    layout: Layout,
    area: Rect,
}

pub struct PictureRing {
    memory: MmapRaw,
    next_slot: usize,
}

impl PictureRing {
    /// Makes room for the ring in the exchange's file.
    pub fn create(file: &File) -> io::Result<Self> {
        file.set_len((START + SIZE) as u64)?;
        Self::open(file)
    }

    pub fn open(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() != (START + SIZE) as u64 {
            return Err(io::Error::other("this is not the daemon's shared memory"));
        }
        Ok(Self { memory: MmapOptions::new().offset(START as u64).len(SIZE).map_raw(file)?, next_slot: 0 })
    }

    /// The daemon sets it while pictures may be stored.
    pub fn is_wanted(&self) -> &AtomicBool {
        // SAFETY: the mapping outlives the borrow, and its first byte is only used as this flag.
        unsafe { AtomicBool::from_ptr(self.memory.as_mut_ptr().cast()) }
    }

    /// `picture` holds the model's rows of `area`.
    pub fn write(&mut self, time: Timestamp, picture: &Frame, area: Rect) {
        let length = picture.layout.packed_len();
        assert!(length <= SLOT - PAGE, "capture refuses larger frames");
        let slot = self.next_slot;
        self.next_slot = (slot + 1) % SLOTS;
        let (header, pixels) = self.slot(slot);
        self.stamp(slot).store(0, Ordering::Relaxed);
        fence(Ordering::Release);
        // SAFETY: both lie within the slot, and there is one writer. A reader discards what it copied meanwhile.
        let pixels = unsafe {
            (&raw mut (*header).layout).write(picture.layout);
            (&raw mut (*header).area).write(area);
            std::slice::from_raw_parts_mut(pixels, length)
        };
        FrameMut::packed(picture.layout, pixels).copy_from(picture);
        self.stamp(slot).store(stamp_of(time), Ordering::Release);
    }

    /// `None` if the frame of this time was never written, or has been overwritten.
    pub fn read(&self, time: Timestamp) -> Option<AreaPicture> {
        let slot = (0..SLOTS).find(|&slot| self.stamp(slot).load(Ordering::Acquire) == stamp_of(time))?;
        let is_intact = || {
            fence(Ordering::Acquire);
            self.stamp(slot).load(Ordering::Relaxed) == stamp_of(time)
        };
        let (header, pixels) = self.slot(slot);
        // SAFETY: the header lies within the slot. Its bytes are not taken for a `Header` until they prove whole.
        let copy = unsafe { header.cast::<std::mem::MaybeUninit<Header>>().read_volatile() };
        if !is_intact() {
            return None;
        }
        // SAFETY: the writer, which is this same program, had finished with the header and has not begun again.
        let Header { layout, area, .. } = unsafe { copy.assume_init() };
        // SAFETY: the writer checked that this many bytes fit the slot. If it changes them, the copy is discarded.
        let bytes = unsafe { std::slice::from_raw_parts(pixels, layout.packed_len()) };
        let pixels = FrameBuf::copy_of(&Frame::packed(layout, bytes));
        is_intact().then_some(AreaPicture { pixels, area })
    }

    fn slot(&self, slot: usize) -> (*mut Header, *mut u8) {
        let start = self.memory.as_mut_ptr().wrapping_add(PAGE + slot * SLOT);
        (start.cast(), start.wrapping_add(PAGE))
    }

    fn stamp(&self, slot: usize) -> &AtomicU64 {
        // SAFETY: the header is page-aligned within the mapping, and its stamp is only used atomically.
        unsafe { &(*self.slot(slot).0).stamp }
    }
}

fn stamp_of(time: Timestamp) -> u64 {
    time.since_start().as_nanos() as u64 + 1
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    #[test]
    fn a_racing_reader_gets_the_very_frame_that_it_asks_for_or_none() {
        let file = exchange::Writer::new().unwrap().file().unwrap();
        let mut writer = PictureRing::create(&file).unwrap();
        let reader = PictureRing::open(&file).unwrap();
        let writing = std::thread::spawn(move || {
            for number in 0..3000 {
                let image = RgbImage::from_pixel(40 + number % 7, 30, Rgb([number as u8; 3]));
                writer.write(Timestamp::from_millis(number.into()), &(&image).into(), euclid::rect(number, 0, 40, 30));
            }
        });
        let read_all = || {
            let read = (0..3000).filter_map(|number| Some((number, reader.read(Timestamp::from_millis(number))?)));
            let is_whole = |(number, picture): &(u64, AreaPicture)| {
                assert_eq!(u64::from(picture.area.min_x()), *number);
                assert!(picture.pixels.view().to_rgb().iter().all(|&value| value == *number as u8));
            };
            read.inspect(is_whole).count()
        };
        while !writing.is_finished() {
            read_all();
        }
        assert_eq!(read_all(), SLOTS);
    }
}
