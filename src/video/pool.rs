//! A pool of frame buffers.

use gstreamer as gst;
use gstreamer::prelude::*;

use super::VideoError;
use super::buffer::Format;

/// Buffers of one format, used again and again.
pub(super) struct Pool(gst::BufferPool);

impl Pool {
    pub fn new(format: &Format) -> Result<Self, VideoError> {
        Self::with(Some(&format.caps), format.info.size())
    }

    pub fn of_bytes(length: usize) -> Result<Self, VideoError> {
        Self::with(None, length)
    }

    fn with(caps: Option<&gst::Caps>, length: usize) -> Result<Self, VideoError> {
        let pool = gst::BufferPool::new();
        let mut settings = pool.config();
        settings.set_params(caps, length as u32, 0, 0);
        pool.set_config(settings)?;
        pool.set_active(true)?;
        Ok(Self(pool))
    }

    pub fn take(&self) -> Result<gst::Buffer, VideoError> {
        self.0.acquire_buffer(None).map_err(|flow| VideoError::Stream(format!("no memory for a frame: {flow}")))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let _ = self.0.set_active(false);
    }
}
