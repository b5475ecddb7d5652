//! Running a launch: its arguments, its workgroups and their waves.

mod initial;
mod resident;

use crate::executable::Executable;
use crate::isa::DecodedCode;
use crate::state::DispatchContext;
use initial::InitialState;
use resident::Waves;
use std::sync::atomic::AtomicU32;
use warpdiff_hal::{Kind, Side};
use warpdiff_image::loader::EntryPoint;
use warpdiff_simt::{AtomicBytes, Completion, Incident, Launch, Memory, Rules, run_grid};

/// The advice for a race in a kernel whose source may well have its fence.
const HASTY: &str = "in the machine code, a fence has no s_waitcnt after its buffer_wbl2 or global_wb, \
                     so the flag can overtake the data. If the fence is __threadfence(), the \
                     compiler is at fault";

/// One launch as the GPU gets it: a kernel, its shape and its arguments.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// One of the executable's kernels.
    pub kernel: &'a EntryPoint,
    /// Its shape, and how to run it.
    pub launch: Launch,
    /// The bytes of each parameter.
    pub arguments: &'a [Vec<u8>],
}

/// A launch that has been checked, with all that is needed to start any of its workgroups.
struct Prepared<'a> {
    code: &'a DecodedCode,
    initial: InitialState,
    context: DispatchContext<'a>,
}

impl Executable {
    /// Runs a launch to its end. If the kernel hangs, so does this call. The executable's variables
    /// must be in `memory`: see [`Executable::map`].
    pub fn run(&self, dispatch: &Dispatch, memory: &Memory) -> Completion {
        let (initial, system) = match InitialState::new(self, dispatch, memory.grid_barrier) {
            Ok(accepted) => accepted,
            Err(refusal) => return refusal.into(),
        };
        let words = system.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
        let system: Vec<_> = words.map(AtomicU32::new).collect();
        let (launch, lanes) = (dispatch.launch, self.arch.lanes as usize);
        let context = DispatchContext {
            lanes,
            launch,
            rules: Rules::new(&launch, Side::Hip, lanes, true),
            lds_size: initial.lds_size,
            scratch_size: initial.scratch_size,
            code: self.code.summary,
            memory,
            system: AtomicBytes(&system),
            has_hasty_release: false.into(),
        };
        let prepared = Prepared { code: &self.code, initial, context };
        let mut completion = run_grid(&launch, memory, || Waves::new(&prepared));
        if prepared.context.has_hasty_release.into_inner() {
            let in_global =
                |found: &&mut Incident| found.kind == Kind::Race && found.buffer.is_some();
            completion
                .findings
                .iter_mut()
                .filter(in_global)
                .for_each(|race| race.help = Some(HASTY));
        }
        completion
    }
}
