//! DICOM as endoscopy and ultrasound systems export it: stills, cines and wrapped video.
//!
//! Only the fields that describe the pixels are kept, and no message quotes one. Frames are read one at a time, so
//! memory does not grow with a cine's length.

mod colour;
mod decode;
mod fragments;
mod header;
mod rle;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::Duration;

use dicom_dictionary_std::tags;

use self::decode::FrameDecoder;
pub use self::header::Start;
use self::header::{Compression, Header};
use super::{Contents, Playback, Problem, ffmpeg};
use crate::pixels::still::MAX_SIDE;

/// Of a cine: nearly half an hour at 60 Hz. Wrapped video has no limit.
const MAX_FRAMES: usize = 100_000;
/// A frame time past this is a mistake.
const MAX_FRAME_TIME_MS: f64 = 3_600_000.0;

pub(super) fn open(file: File, start: Start) -> Result<Contents, Problem> {
    let header = Header::read(&file, start)?;
    let count = header.number(tags::NUMBER_OF_FRAMES).map_or(1, |count| count as usize).max(1);
    let is_video = header.compression == Compression::Video;
    if header.width().max(header.height()) > MAX_SIDE || (count > MAX_FRAMES && !is_video) {
        return Err(Problem::ClaimsTooMuch { max_frames: MAX_FRAMES });
    }
    let pixel_data = match &header.pixel_data {
        Some(pixel_data) => pixel_data,
        None if header.may_lack_pixels() => return Err(Problem::NotMedia),
        None => return Err(Problem::damaged("it ends before its pixels")),
    };
    if is_video {
        let stream = unwrap_stream(&file, &fragments::all(&file, pixel_data)?)?;
        let probe = ffmpeg::Probe::of(&stream, None)?;
        return Ok(Contents::Video(Box::new(ffmpeg::Video::new(stream, probe, period(&header))?)));
    }
    let decoder = FrameDecoder::new(&header)?;
    let frames = fragments::by_frame(&file, pixel_data, count, decoder.native_length())?;
    let images = Box::new(frames.into_iter().map(move |parts| decoder.decode(fragments::read(&file, &parts)?)));
    Ok(match times(&header, count).filter(|_| count > 1) {
        Some(times) => {
            let playback = Playback::silent(times[count - 1] / (count as u32 - 1));
            Contents::Cine { images, times, playback }
        }
        None => Contents::Pages(images),
    })
}

/// The video stream as a file of its own, which has no name and is gone when it is closed.
fn unwrap_stream(mut file: &File, fragments: &[Range<u64>]) -> io::Result<File> {
    let mut stream = tempfile::tempfile()?;
    for fragment in fragments {
        file.seek(SeekFrom::Start(fragment.start))?;
        io::copy(&mut file.take(fragment.end - fragment.start), &mut stream)?;
    }
    Ok(stream)
}

fn frame_time(milliseconds: f64) -> Option<Duration> {
    (0.0..MAX_FRAME_TIME_MS).contains(&milliseconds).then(|| Duration::from_secs_f64(milliseconds / 1000.0))
}

fn period(header: &Header) -> Option<Duration> {
    let of_rate = |tag| header.number(tag).map(|rate| 1000.0 / rate);
    let stated =
        [header.number(tags::FRAME_TIME), of_rate(tags::CINE_RATE), of_rate(tags::RECOMMENDED_DISPLAY_FRAME_RATE)];
    stated.into_iter().flatten().filter_map(frame_time).find(|period| !period.is_zero())
}

/// The time of each frame. `None` if the header gives none, so that the frames are separate pictures.
fn times(header: &Header, count: usize) -> Option<Vec<Duration>> {
    // The vector holds the time since the frame before, and so starts with 0.
    let listed: Vec<_> = header.numbers(tags::FRAME_TIME_VECTOR).into_iter().skip(1).map_while(frame_time).collect();
    let is_usable = listed.len() == count - 1 && listed.iter().any(|step| !step.is_zero());
    let steps = if is_usable { listed } else { vec![period(header)?; count - 1] };
    let later = steps.into_iter().scan(Duration::ZERO, |time, step| {
        *time += step;
        Some(*time)
    });
    Some(std::iter::once(Duration::ZERO).chain(later).collect())
}
