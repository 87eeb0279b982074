//! The least Matroska stream that hands raw frames to `ffmpeg` with their times, which bare frames could not carry.

use std::time::Duration;

use super::pixel_format;
use crate::pixels::format::Layout;

const EBML: u32 = 0x1a45_dfa3;
const DOC_TYPE: u32 = 0x4282;
const SEGMENT: u32 = 0x1853_8067;
const INFO: u32 = 0x1549_a966;
const TIMESTAMP_SCALE: u32 = 0x2a_d7b1;
const TRACKS: u32 = 0x1654_ae6b;
const TRACK_ENTRY: u32 = 0xae;
const TRACK_NUMBER: u32 = 0xd7;
const TRACK_TYPE: u32 = 0x83;
const CODEC_ID: u32 = 0x86;
const DEFAULT_DURATION: u32 = 0x23_e383;
const VIDEO: u32 = 0xe0;
const PIXEL_WIDTH: u32 = 0xb0;
const PIXEL_HEIGHT: u32 = 0xba;
const COLOUR_SPACE: u32 = 0x2e_b524;
const CLUSTER: u32 = 0x1f43_b675;
const TIMESTAMP: u32 = 0xe7;
const SIMPLE_BLOCK: u32 = 0xa3;

/// Sizes are written in eight bytes, of which the first only says so.
const EIGHT_BYTES: u64 = 1 << 56;
const UNKNOWN_SIZE: u64 = EIGHT_BYTES - 1;
const NANOSECONDS_PER_TICK: u64 = 1000;
/// Track 1, at its cluster's own time, as a key frame.
const BLOCK_HEADER: [u8; 4] = [0x81, 0, 0, 0x80];

pub fn header(layout: Layout, period: Duration) -> Vec<u8> {
    let video = [
        number(PIXEL_WIDTH, layout.width.into()),
        number(PIXEL_HEIGHT, layout.height.into()),
        element(COLOUR_SPACE, pixel_format(layout.format).1),
    ];
    let track = [
        number(TRACK_NUMBER, 1),
        number(TRACK_TYPE, 1),
        element(CODEC_ID, b"V_UNCOMPRESSED"),
        number(DEFAULT_DURATION, period.as_nanos() as u64),
        element(VIDEO, &video.concat()),
    ];
    [
        element(EBML, &element(DOC_TYPE, b"matroska")),
        start(SEGMENT, UNKNOWN_SIZE),
        element(INFO, &number(TIMESTAMP_SCALE, NANOSECONDS_PER_TICK)),
        element(TRACKS, &element(TRACK_ENTRY, &track.concat())),
    ]
    .concat()
}

/// What goes before a frame of `length` bytes.
pub fn frame_header(time: Duration, length: usize) -> Vec<u8> {
    let timestamp = number(TIMESTAMP, time.as_nanos() as u64 / NANOSECONDS_PER_TICK);
    let block = start(SIMPLE_BLOCK, (BLOCK_HEADER.len() + length) as u64);
    let inner = [&timestamp[..], &block, &BLOCK_HEADER].concat();
    [start(CLUSTER, (inner.len() + length) as u64), inner].concat()
}

fn start(id: u32, size: u64) -> Vec<u8> {
    id.to_be_bytes().into_iter().skip_while(|&byte| byte == 0).chain((EIGHT_BYTES | size).to_be_bytes()).collect()
}

fn element(id: u32, body: &[u8]) -> Vec<u8> {
    [&start(id, body.len() as u64), body].concat()
}

fn number(id: u32, value: u64) -> Vec<u8> {
    element(id, &value.to_be_bytes())
}
