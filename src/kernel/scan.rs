//! Finding separators in text. They come every few bytes, where a call to memchr for each costs three times as much.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use super::level;

/// Replaces `places` with the position of every byte of `text` that is one of `wanted`.
pub(crate) fn find_all(text: &[u8], wanted: [u8; 4], places: &mut Vec<u32>) {
    places.clear();
    let (blocks, rest) = text.as_chunks::<64>();
    dispatch!(level(), simd => {
        let [a, b, c, d] = wanted;
        for (number, block) in blocks.iter().enumerate() {
            let block = u8x64::load_array_ref(simd, block);
            let mut found = (block.simd_eq(a) | block.simd_eq(b) | block.simd_eq(c) | block.simd_eq(d)).to_bitmask();
            places.extend((0..found.count_ones()).map(|_| {
                let place = 64 * number as u32 + found.trailing_zeros();
                found &= found.wrapping_sub(1);
                place
            }));
        }
    });
    let start = text.len() - rest.len();
    places.extend((start..text.len()).filter(|&place| wanted.contains(&text[place])).map(|place| place as u32));
}
