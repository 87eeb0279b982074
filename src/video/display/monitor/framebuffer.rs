//! Memory that the processor writes and a display scans out: a "dumb buffer" in DRM's words.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use drm::buffer::{Buffer as _, DrmFourcc};
use drm::control::dumbbuffer::DumbBuffer;
use drm::control::{Device as _, framebuffer};
use memmap2::{MmapMut, MmapOptions};

use super::device::Device;
use crate::pixels::format::Layout;
use crate::pixels::frame::FrameMut;

/// `XRGB8888`, which is BGRx in memory. Every driver has it, and it leaves the display no colour matrix to guess.
const DEPTH: u32 = 24;
const BITS_PER_PIXEL: u32 = 32;

pub struct Framebuffer {
    pub handle: framebuffer::Handle,
    layout: Layout,
    map: MmapMut,
    memory: Memory,
}

/// Freed when dropped.
struct Memory {
    device: Arc<Device>,
    buffer: DumbBuffer,
}

impl Framebuffer {
    /// `layout` is BGRx.
    pub fn new(device: &Arc<Device>, layout: Layout) -> io::Result<Self> {
        let buffer = device.create_dumb_buffer((layout.width, layout.height), DrmFourcc::Xrgb8888, BITS_PER_PIXEL)?;
        let memory = Memory { device: device.clone(), buffer };
        let offset = drm_ffi::mode::dumbbuffer::map(device.as_fd(), buffer.handle().into(), 0, 0)?.offset;
        let length = buffer.pitch() as usize * layout.height as usize;
        // SAFETY: the kernel gave this offset for a buffer of at least this length, which lives as long as it is
        // mapped. Nobody else has a handle to write to it with, and the display only reads it.
        let map = unsafe { MmapOptions::new().offset(offset).len(length).map_mut(&device.file) }?;
        let handle = device.add_framebuffer(&buffer, DEPTH, BITS_PER_PIXEL)?;
        Ok(Self { handle, layout, map, memory })
    }

    /// To be written only: this memory is uncached as a rule.
    pub fn pixels(&mut self) -> FrameMut<'_> {
        let strides = [self.memory.buffer.pitch() as usize, 0, 0];
        FrameMut { layout: self.layout, planes: [&mut self.map, &mut [], &mut []], strides }
    }

    pub fn fill(&mut self, [red, green, blue]: [u8; 3]) {
        self.map.as_chunks_mut().0.fill([blue, green, red, u8::MAX]);
    }
}

impl Drop for Framebuffer {
    /// If it is on screen, the kernel takes it off.
    fn drop(&mut self) {
        let _ = self.memory.device.destroy_framebuffer(self.handle);
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _ = self.device.destroy_dumb_buffer(self.buffer);
    }
}
