//! What an HDMI bridge tells the processor that it takes. Without this, the processor sends nothing.
//!
//! An EDID 1.3 block and a CTA-861 extension, for a receiver of up to 165 MHz, as the TC358743 is.

/// CTA-861 video codes: 1080p60, 1080p50, 1080i60, 1080i50, 1080p30, 1080p25, 720p60, 720p50, 576p, 480p, VGA.
const CODES: [u8; 11] = [16, 31, 5, 20, 34, 33, 4, 19, 17, 2, 1];
/// A bridge on two CSI lanes carries 1080p at 30 Hz at most, and so needs a source that is offered no more.
const SLOW_CODES: [u8; 7] = [34, 33, 4, 19, 17, 2, 1];

/// The first format that it offers is 1080p at 60 Hz, or at 50, 30 or 25 Hz if `rate` is near that.
pub fn bytes(rate: Option<f64>) -> [u8; 256] {
    // The pixel clock in units of 10 kHz, the blank columns and those before the sync pulse, and the codes.
    let (clock, blank, porch, codes): (u16, u16, u16, &[u8]) = match rate.unwrap_or(60.0) {
        ..27.0 => (7425, 720, 528, &SLOW_CODES[1..]),
        ..40.0 => (7425, 280, 88, &SLOW_CODES),
        ..55.0 => (14850, 720, 528, &CODES[1..]),
        _ => (14850, 280, 88, &CODES),
    };
    let [clock_low, clock_high] = clock.to_le_bytes();
    let [blank_low, blank_high] = blank.to_le_bytes();
    let [porch_low, porch_high] = porch.to_le_bytes();
    let base = block(&[
        &[0, 255, 255, 255, 255, 255, 255, 0],
        // The maker LNX, product 1, no serial number, made in 2026, version 1.3.
        &[0x31, 0xd8, 1, 0, 0, 0, 0, 0, 0, 36, 1, 3],
        // Digital, 48 by 27 cm, gamma 2.2, sRGB and its primaries; the first detailed timing is preferred.
        &[0x80, 48, 27, 120, 0x0e, 0xee, 0x91, 0xa3, 0x54, 0x4c, 0x99, 0x26, 0x0f, 0x50, 0x54],
        // VGA, SVGA and XGA at 60 Hz, then SXGA at 60 Hz and seven unused places.
        &[0x21, 0x08, 0, 0x81, 0x80],
        &[1; 14],
        // 1920 by 1080 with 45 blank rows, sync pulses of 44 columns and 5 rows, both positive.
        &[clock_low, clock_high, 0x80, blank_low, 0x70 | blank_high, 0x38, 45, 0x40],
        &[porch_low, 44, 0x45, porch_high << 6, 0xe0, 0x0e, 0x11, 0, 0, 0x1e],
        b"\0\0\0\xfc\0endocart\n    ",
        // 24 to 61 Hz, 15 to 70 kHz, up to 170 MHz.
        b"\0\0\0\xfd\0\x18\x3d\x0f\x46\x11\0\n      ",
        &[0, 0, 0, 0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        // One extension follows.
        &[1],
    ]);
    let extension = block(&[
        // Revision 3, where its data ends, and: underscanned, YCbCr 4:4:4 and 4:2:2.
        &[2, 3, 4 + 1 + codes.len() as u8 + 6 + 3, 0xb0],
        &[0x40 | codes.len() as u8],
        codes,
        // HDMI and not DVI, at address 1.0.0.0, so that the processor states its colour space and range.
        &[0x65, 0x03, 0x0c, 0x00, 0x10, 0x00],
        &[0xe2, 0x00, 0xca],
    ]);
    [base, extension].concat().try_into().expect("two blocks")
}

/// Whether a first block was loaded by this program, for another rate. The driver keeps it through a restart.
pub fn is_another_of_ours(loaded: &[u8], wanted: &[u8]) -> bool {
    let name = 72..90;
    loaded[name.clone()] == wanted[name] && !wanted.starts_with(loaded)
}

/// Pads the parts to a block whose bytes sum to zero.
fn block(parts: &[&[u8]]) -> Vec<u8> {
    let mut block = parts.concat();
    block.resize(127, 0);
    block.push(block.iter().fold(0u8, |sum, &byte| sum.wrapping_sub(byte)));
    block
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_preferred_timing_has_the_wanted_rate_and_each_block_its_checksum() {
        for (rate, hertz) in [(None, 60), (Some(59.94), 60), (Some(50.0), 50), (Some(29.97), 30), (Some(25.0), 25)] {
            let edid = super::bytes(rate).map(u32::from);
            let timing = &edid[54..72];
            let side =
                |at: usize| timing[at] + (timing[at + 2] >> 4 << 8) + timing[at + 1] + ((timing[at + 2] & 15) << 8);
            assert_eq!((timing[0] + (timing[1] << 8)) * 10_000, hertz * side(2) * side(5));
            assert_eq!(super::is_another_of_ours(&super::bytes(None)[..128], &super::bytes(rate)), hertz != 60);
            assert!(!super::is_another_of_ours(&[0; 128], &super::bytes(rate)));
            assert!(edid.chunks(128).all(|block| block.iter().sum::<u32>() % 256 == 0));
            assert_eq!((edid[126], edid[128 + edid[130] as usize - 1]), (1, 0xca));
        }
    }
}
