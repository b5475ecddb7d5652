//! Where the sanitizers must know that a kernel is Triton's.

use warpdiff_hal::{Kind, Module};
use warpdiff_simt::{Incident, Op};

pub(super) fn has_compiled(module: &Module) -> bool {
    module.compiler.as_deref().is_some_and(|compiler| compiler.split(' ').next() == Some("Triton"))
}

/// Whether it is a race between a read and a write of one program.
///
/// Where a tensor has fewer elements than its program has threads, Triton has several threads load
/// each element, and only one store it. So any small update in place has such a race, though what
/// the spare threads read is dropped. It is a fault only if the order of the warps changes a result.
pub(super) fn may_be_a_spare_read(found: &Incident) -> bool {
    found.is_race_within_block
        && found.buffer.is_some()
        && found.sites.iter().any(|site| site.role == Op::Read.participle())
}

/// Gives a race in global memory the advice that suits Triton.
pub(super) fn reword(found: &mut Incident) {
    if found.kind == Kind::Race && found.buffer.is_some() {
        found.help = Some(match found.is_race_within_block {
            true => "put tl.debug_barrier() between the accesses",
            false => "programs run in any order: use tl.atomic_add and its kin, or two launches",
        });
    }
}
