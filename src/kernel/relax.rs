//! One step of a map's layout.

use fearless_simd::dispatch;

use super::level;

/// Moves each point, and the one `step` after it going round, towards being `wanted` apart. `moves` is working room.
///
/// A pair's weight is 1 / wanted². Each point is in two pairs, so neither takes it more than half its way.
pub(crate) fn relax(places: &mut [Vec<f32>; 2], step: usize, wanted: &[f32], rate: f32, moves: &mut [Vec<f32>; 2]) {
    let (len, rest) = (wanted.len(), wanted.len() - step);
    dispatch!(level(), _ => {
        for (own, moves) in places.iter().zip(moves.iter_mut()) {
            moves[..rest].iter_mut().zip(own).zip(&own[step..]).for_each(|((apart, a), b)| *apart = b - a);
            moves[rest..].iter_mut().zip(&own[rest..]).zip(own).for_each(|((apart, a), b)| *apart = b - a);
        }
        let [across, down] = &mut *moves;
        for ((x, y), wanted) in across.iter_mut().zip(down.iter_mut()).zip(wanted) {
            let distance = (*x * *x + *y * *y + 1e-12).sqrt();
            let part = 0.25 * (rate / (wanted * wanted)).min(1.0) * (1.0 - wanted / distance);
            (*x, *y) = (part * *x, part * *y);
        }
        for (own, moves) in places.iter_mut().zip(moves.iter()) {
            own[..len].iter_mut().zip(moves).for_each(|(place, by)| *place += by);
            own[step..].iter_mut().zip(moves).for_each(|(place, by)| *place -= by);
            own[..step].iter_mut().zip(&moves[rest..]).for_each(|(place, by)| *place -= by);
        }
    });
}
