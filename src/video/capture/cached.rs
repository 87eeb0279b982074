//! Takes frames out of a driver's uncached memory.
//!
//! Such memory is tolerably fast only when it is read in order, in long runs. The display, the markers' motion match,
//! the model and the survey each read a frame in their own way, so they all get this one copy.

use gstreamer as gst;
use gstreamer_video::VideoMeta;

use crate::video::VideoError;
use crate::video::pool::Pool;

#[derive(Default)]
pub(super) struct CachedCopies {
    /// With the length of its buffers.
    pool: Option<(Pool, usize)>,
}

impl CachedCopies {
    /// The copy keeps the timestamps, the flags and the strides. The driver gets its buffer back at once.
    pub fn copy(&mut self, buffer: gst::Buffer) -> Result<gst::Buffer, VideoError> {
        let length = buffer.size();
        let (pool, _) = match &mut self.pool {
            Some(kept) if kept.1 >= length => kept,
            other => other.insert((Pool::of_bytes(length)?, length)),
        };
        let mut copy = pool.take()?;
        let to = copy.make_mut();
        to.set_size(length);
        buffer.copy_into(to, gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..)?;
        // GStreamer would copy this only along with the memory itself.
        if let Some(meta) = buffer.meta::<VideoMeta>() {
            let (width, height) = (meta.width(), meta.height());
            VideoMeta::add_full(
                to,
                meta.video_frame_flags(),
                meta.format(),
                width,
                height,
                meta.offset(),
                meta.stride(),
            )?;
        }
        let copied = buffer.copy_to_slice(0, &mut to.map_writable()?);
        copied.map_err(|_| VideoError::Stream("a buffer cannot be read".into()))?;
        Ok(copy)
    }
}

#[cfg(test)]
mod tests {
    use gstreamer_video::prelude::*;
    use gstreamer_video::{VideoBufferFlags, VideoFormat, VideoFrameFlags};

    use super::*;

    #[test]
    fn a_copy_is_the_same_frame_whatever_came_before() {
        gst::init().unwrap();
        let (mut copies, mut rng) = (CachedCopies::default(), fastrand::Rng::with_seed(8));
        for number in 0..50 {
            let stride = rng.usize(8..40);
            let bytes: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(4 * stride).collect();
            let mut buffer = gst::Buffer::from_slice(bytes.clone());
            let sent = buffer.make_mut();
            sent.set_pts(gst::ClockTime::from_seconds(number));
            if rng.bool() {
                sent.set_video_flags(VideoBufferFlags::TFF);
            }
            VideoMeta::add_full(sent, VideoFrameFlags::empty(), VideoFormat::Uyvy, 4, 4, &[0], &[stride as i32])
                .unwrap();
            let copy = copies.copy(buffer.clone()).unwrap();
            assert_eq!(*copy.map_readable().unwrap(), bytes[..]);
            assert_eq!((copy.pts(), copy.video_flags()), (buffer.pts(), buffer.video_flags()));
            let strides: Vec<_> = copy.iter_meta::<VideoMeta>().map(|meta| meta.stride()[0]).collect();
            assert_eq!(strides, [stride as i32]);
        }
    }
}
