//! Helpers for bit masks and one-based positions.

/// Iterates over the indexes of the set bits of `mask`, lowest first.
pub(crate) fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = i64> + Clone {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| i64::from(mask.trailing_zeros()))?;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// Converts `position` (from 1, or from the end if negative) among `count` elements to an index.
pub(crate) fn position_to_index(position: i64, count: i64) -> Option<i64> {
    let index = if position > 0 {
        position - 1
    } else {
        count + position
    };
    (0..count).contains(&index).then_some(index)
}
