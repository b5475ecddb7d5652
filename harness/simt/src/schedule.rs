//! The seeded order in which blocks and warps start.

/// Blocks change places only within runs of this many. GPUs start them roughly in order too, and
/// a kernel whose blocks wait for earlier ones needs that.
const WINDOW: usize = 32;

/// See [`RunOptions::schedule`](warpdiff_hal::RunOptions::schedule).
#[derive(Clone, Copy)]
pub struct Schedule(pub u64);

impl Schedule {
    /// Reverses the warps of each block, and keeps the blocks in order.
    pub const REVERSED_WARPS: Self = Self(u64::MAX);

    /// The rank of the block that starts `position`th of `blocks`.
    pub fn block(self, position: u64, blocks: u64) -> u64 {
        if self.0 == Self::REVERSED_WARPS.0 {
            return position;
        }
        let first = position - position % WINDOW as u64;
        let count = (blocks - first).min(WINDOW as u64) as usize;
        first + u64::from(self.permutation(count, !first)[(position - first) as usize])
    }

    /// The numbers below `count`, at most 32, in an order that `salt` varies. Schedule 1
    /// reverses them, so that a second run differs from the first even where there are only two.
    pub fn permutation(self, count: usize, salt: u64) -> [u8; WINDOW] {
        let mut order = std::array::from_fn(|index| index as u8);
        match self.0 {
            0 => {}
            1 | u64::MAX => order[..count].reverse(),
            seed => {
                let mut state = mix(seed) ^ salt;
                for last in (1..count).rev() {
                    state = mix(state);
                    order.swap(last, (state % (last as u64 + 1)) as usize);
                }
            }
        }
        order
    }
}

/// One step of SplitMix64.
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn every_block_runs_once(seed in prop_oneof![0..3u64, any::<u64>()], blocks in 1..200u64) {
            let mut ranks: Vec<_> = (0..blocks).map(|at| Schedule(seed).block(at, blocks)).collect();
            ranks.sort();
            prop_assert!(ranks.into_iter().eq(0..blocks));
        }
    }
}
