//! DICOM's run-length encoding (PS3.5, annex G). The decoder in the DICOM crates panics on a segment that is short.

/// The header holds the number of segments and then the offset of each.
const HEADER_WORDS: usize = 16;

/// The segments of one frame, one after another. Each is one byte of one sample, for all `pixels`. `None` if the frame
/// is damaged.
pub fn decode(frame: &[u8], segments: usize, pixels: usize) -> Option<Vec<u8>> {
    let header = frame.as_chunks().0.get(..HEADER_WORDS)?;
    let header: Vec<usize> = header.iter().map(|&word| u32::from_le_bytes(word) as usize).collect();
    let offsets = header.get(1..=segments).filter(|_| header[0] == segments)?;
    let ends = offsets.iter().skip(1).copied().chain([frame.len()]);
    let mut planes = Vec::new();
    for (&start, end) in offsets.iter().zip(ends) {
        planes.extend(unpack_bits(frame.get(start..end)?, pixels)?);
    }
    Some(planes)
}

fn unpack_bits(mut packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let control = *packed.split_off_first()? as i8;
        let count = usize::from(control.unsigned_abs()) + 1;
        match control {
            0.. => bytes.extend(packed.split_off(..count)?),
            i8::MIN => {}
            _ => bytes.extend(std::iter::repeat_n(*packed.split_off_first()?, count)),
        }
    }
    bytes.truncate(length);
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_runs_come_back_and_a_frame_that_is_cut_short_is_refused() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..200 {
            let mut frame = [1_u32, 64].map(u32::to_le_bytes).concat();
            frame.resize(64, 0);
            let mut expected = Vec::new();
            for _ in 0..rng.usize(1..10) {
                let count = rng.usize(2..=128);
                let literal: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(count).collect();
                if rng.bool() {
                    frame.extend([&[count as u8 - 1], &literal[..]].concat());
                    expected.extend(literal);
                } else {
                    frame.extend([(1 - count as i32) as u8, literal[0]]);
                    expected.extend(vec![literal[0]; count]);
                }
            }
            assert_eq!(decode(&frame[..rng.usize(..frame.len())], 1, expected.len()), None);
            assert_eq!(decode(&frame, 1, expected.len()), Some(expected));
        }
    }
}
