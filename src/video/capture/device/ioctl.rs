//! The few V4L2 calls that GStreamer does not make for us, after `linux/videodev2.h`.
//!
//! The V4L2 crates either lack timings, events and EDID, or need libclang to build.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use bytemuck::Zeroable;
use rustix::ioctl::{Opcode, opcode};

pub const CAN_CAPTURE: u32 = 0x1 | 0x1000;
pub const INPUT_HAS_TIMINGS: u32 = 0x2;
pub const INPUT_HAS_STANDARDS: u32 = 0x4;
pub const NO_POWER: u32 = 0x1;
pub const NO_SIGNAL: u32 = 0x2;
pub const NO_LOCK: u32 = 0x100 | 0x400 | 0x10000;
/// The rate is 1000/1001 of what the pixel clock gives.
pub const REDUCED_RATE: u32 = 0x4;
const SOURCE_CHANGE: u32 = 5;
const EDID_BLOCK: usize = 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Capability {
    pub driver: [u8; 16],
    pub card: [u8; 32],
    pub bus: [u8; 32],
    _version_and_all_capabilities: [u32; 2],
    pub capabilities: u32,
    _reserved: [u32; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Input {
    pub index: u32,
    pub name: [u8; 32],
    _kind_audio_and_tuner: [u32; 3],
    _standards: u64,
    pub status: u32,
    pub capabilities: u32,
    _reserved: [u32; 3],
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
pub struct DvTimings {
    _kind: u32,
    pub width: u32,
    pub height: u32,
    pub interlaced: u32,
    _polarities: u32,
    pub pixel_clock: u64,
    pub blank_columns: [u32; 3],
    /// The last three count only if it is interlaced.
    pub blank_rows: [u32; 6],
    _standards: u32,
    pub flags: u32,
    _rest: [u32; 15],
}

#[repr(C)]
struct Edid {
    pad: u32,
    start_block: u32,
    blocks: u32,
    reserved: [u32; 5],
    bytes: *mut u8,
}

// SAFETY: it holds only integers.
unsafe impl Zeroable for Capability {}
// SAFETY: it holds only integers.
unsafe impl Zeroable for Input {}
// SAFETY: it holds only integers.
unsafe impl Zeroable for DvTimings {}

/// `request` makes the call's code from `T`'s size, so the kernel touches that many bytes and no more.
///
/// # Safety
/// Any bytes must be a valid `T`, and a pointer in it must be valid for what this call does with it.
unsafe fn call<T>(device: &File, request: Opcode, mut value: T) -> io::Result<T> {
    // SAFETY: as the caller promises.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), request as _, &raw mut value) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(value) }
}

/// A call whose argument holds only integers.
macro_rules! plain {
    ($device:expr, $direction:ident $number:literal, $value:expr => $kind:ty) => {{
        let device = $device;
        let value = $value;
        // SAFETY: the code has the type's size, and the type holds only integers.
        unsafe { call::<$kind>(device, opcode::$direction::<$kind>(b'V', $number), value) }
    }};
}

pub fn capability(device: &File) -> io::Result<Capability> {
    plain!(device, read 0, Capability::zeroed() => Capability)
}

pub fn input(device: &File, index: u32) -> io::Result<Input> {
    plain!(device, read_write 26, Input { index, ..Input::zeroed() } => Input)
}

pub fn selected_input(device: &File) -> io::Result<u32> {
    plain!(device, read 38, 0 => u32)
}

pub fn select_input(device: &File, index: u32) -> io::Result<()> {
    plain!(device, read_write 39, index => u32).map(drop)
}

pub fn standard(device: &File) -> io::Result<u64> {
    plain!(device, read 23, 0 => u64)
}

pub fn set_standard(device: &File, standard: u64) -> io::Result<()> {
    plain!(device, write 24, standard => u64).map(drop)
}

pub fn detect_standard(device: &File) -> io::Result<u64> {
    plain!(device, read 63, 0 => u64)
}

pub fn set_timings(device: &File, timings: DvTimings) -> io::Result<()> {
    plain!(device, read_write 87, timings => DvTimings).map(drop)
}

pub fn detect_timings(device: &File) -> io::Result<DvTimings> {
    plain!(device, read 99, DvTimings::zeroed() => DvTimings)
}

pub fn subscribe_to_source_changes(device: &File, input: u32) -> io::Result<()> {
    plain!(device, write 90, [SOURCE_CHANGE, input, 0, 0, 0, 0, 0, 0] => [u32; 8]).map(drop)
}

/// Takes one event off the queue, without looking at it. The size is that on 64-bit machines.
pub fn take_event(device: &File) -> io::Result<()> {
    plain!(device, read 89, [0; 17] => [u64; 17]).map(drop)
}

pub fn edid_blocks(device: &File, input: u32) -> io::Result<u32> {
    let edid = Edid { pad: input, start_block: 0, blocks: 0, reserved: [0; 5], bytes: std::ptr::null_mut() };
    // SAFETY: asked for no blocks, the kernel counts them and does not follow the pointer.
    unsafe { call(device, opcode::read_write::<Edid>(b'V', 40), edid) }.map(|edid| edid.blocks)
}

pub fn first_edid_block(device: &File, input: u32) -> io::Result<[u8; EDID_BLOCK]> {
    let mut bytes = [0; EDID_BLOCK];
    let edid = Edid { pad: input, start_block: 0, blocks: 1, reserved: [0; 5], bytes: bytes.as_mut_ptr() };
    // SAFETY: `bytes` covers one block and outlives the call.
    unsafe { call(device, opcode::read_write::<Edid>(b'V', 40), edid) }.map(|_| bytes)
}

pub fn set_edid(device: &File, input: u32, bytes: &mut [u8]) -> io::Result<()> {
    let blocks = (bytes.len() / EDID_BLOCK) as u32;
    let edid = Edid { pad: input, start_block: 0, blocks, reserved: [0; 5], bytes: bytes.as_mut_ptr() };
    // SAFETY: `bytes` covers that many blocks and outlives the call.
    unsafe { call(device, opcode::read_write::<Edid>(b'V', 41), edid) }.map(drop)
}

const _: () = assert!(size_of::<Capability>() == 104 && size_of::<Input>() == 80 && size_of::<DvTimings>() == 132);
