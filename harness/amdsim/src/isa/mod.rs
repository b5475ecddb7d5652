//! The instructions, from their text to closures. Each family has a file.
//!
//! The semantics are those of AMD's ISA manuals for CDNA 2 to 4 and RDNA 3 and 4. A family's `decode`
//! gives `None` for an instruction that it does not know. It *takes* each modifier that it
//! implements out of the [`assembly::Assembly`], and any that is left makes the instruction
//! unsupported.

mod assembly;
mod barrier;
mod control;
mod cross_lane;
mod decoder;
mod disassembly;
mod indexing;
mod matrix;
mod memory;
mod scalar;
mod sums;
#[cfg(test)]
mod tests;
mod trace;
mod vector;

pub use decoder::{DecodedCode, decodes};
pub use disassembly::Disassembler;

use crate::state::wave::Wave;
use crate::state::{Stop, Workgroup};
use decoder::Decoder;

/// Room for one instruction's intermediate values. Each host thread reuses one, because clearing
/// this much stack for every instruction would cost more than most instructions do.
pub struct Temporaries {
    vector: vector::VectorTemporaries,
    transfer: memory::Transfer,
    matrices: matrix::Matrices<u32>,
}

impl Default for Temporaries {
    fn default() -> Self {
        Self {
            vector: vector::VectorTemporaries::NEW,
            transfer: memory::Transfer::NEW,
            matrices: Default::default(),
        }
    }
}

/// Runs one instruction on a wave.
type Op =
    Box<dyn Fn(&mut Wave, &mut Workgroup, &mut Temporaries) -> Result<(), Stop> + Send + Sync>;

/// Boxes an instruction's closure. Passing it through here spares the closure its parameters' types.
fn op(
    run: impl Fn(&mut Wave, &mut Workgroup, &mut Temporaries) -> Result<(), Stop>
    + Send
    + Sync
    + 'static,
) -> Option<Op> {
    Some(Box::new(run))
}
