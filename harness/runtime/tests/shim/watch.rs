//! The watcher of a real GPU, with the emulated runtime in the place of the vendor's.

use crate::support::{SHIM, cache};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;
use warpdiff_cpu::HostCompiler;
use warpdiff_hal::{Architecture, Fault, Kind, Side};
use warpdiff_numerics::Digest;
use warpdiff_runtime::child::{self, Ending, Gpu, Program};
use warpdiff_runtime::record::{Ended, Record};
use warpdiff_runtime::{
    BadAddress, Call, Handler, Host, Outcome, Protection, Runtime, Watcher, context,
};
use warpdiff_simt::SharedWords;

const SOURCE: &str = include_str!("sources/launches.cpp");
/// What the watcher may call. Each one's address is its index here.
const FUNCTIONS: [&str; 5] = [
    "cudaDeviceSynchronize",
    "cudaStreamSynchronize",
    "cudaMemcpy",
    "cudaMemsetAsync",
    "cudaGetErrorName",
];

struct Watched {
    watcher: Watcher,
    runtime: Runtime,
    last: Option<Call>,
}

/// A host whose vendor's library is the emulated runtime.
struct WithVendor<'a> {
    host: &'a mut dyn Host,
    runtime: &'a mut Runtime,
    call: &'a Call,
}

impl Handler for Watched {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        self.last.get_or_insert(call.clone());
        self.watcher.call(call, &mut WithVendor { host, runtime: &mut self.runtime, call })
    }

    fn exiting(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let call = self.last.as_ref().unwrap();
        self.watcher.exiting(&mut WithVendor { host, runtime: &mut self.runtime, call })
    }
}

impl Host for WithVendor<'_> {
    fn forward(&mut self) -> Option<u64> {
        Some(self.runtime.call(self.call, self.host).unwrap())
    }

    fn symbol(&mut self, name: &str) -> Option<u64> {
        FUNCTIONS.iter().position(|known| *known == name).map(|index| index as u64)
    }

    fn call_back(
        &mut self,
        function: u64,
        args: &[u64],
        _: &mut dyn Handler,
    ) -> Result<u64, Fault> {
        let library =
            warpdiff_runtime::Library { api: warpdiff_runtime::Api::CudaRuntime, major: 13 };
        let call = Call {
            name: FUNCTIONS[function as usize],
            library,
            words: args.to_vec(),
            ..self.call.clone()
        };
        self.runtime.call(&call, self.host)
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        self.host.read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.host.write(address, bytes)
    }

    fn map(&mut self, size: u64) -> Option<(u64, SharedWords)> {
        self.host.map(size)
    }

    fn unmap(&mut self, _: u64, _: u64) {
        unreachable!("the watcher keeps its pages")
    }

    fn protect(&mut self, _: Range<u64>, _: Protection) -> Result<(), BadAddress> {
        unreachable!("a GPU's pages must not be protected")
    }

    fn constant(&mut self, text: &str) -> u64 {
        self.host.constant(text)
    }

    fn print(&mut self, _: &[u8]) {
        unreachable!("the program's output is its own")
    }
}

fn watch(mode: &str, traces: bool) -> (Record, Outcome) {
    let libraries = SHIM.libraries(Side::Cuda, 13);
    let build = |folder: &Path| {
        std::fs::write(folder.join("launches.cpp"), SOURCE)?;
        let mut command = HostCompiler::find().unwrap().command();
        assert!(
            command
                .current_dir(folder)
                .args(["-g", "launches.cpp"])
                .args(&libraries)
                .status()?
                .success()
        );
        Ok(())
    };
    let folder = cache().folder(Digest::of(SOURCE.as_bytes()), build).unwrap();
    let (argv, timeout) = (vec!["./a.out".into(), mode.into()], Duration::from_secs(120));
    let program = Program { argv, folder, env: Vec::new(), stdin: Vec::new(), timeout };
    let mut start = || {
        let runtime =
            Runtime::new(context::simulated(Architecture::named("sm_90").unwrap()).unwrap());
        Ok(Watched { watcher: Watcher::new(traces), runtime, last: None })
    };
    let mut ran = child::run(&SHIM, &program, Gpu::Emulated(Side::Cuda), &mut start).unwrap();
    assert_eq!((ran.ending, &ran.fault), (Ending::Exited(0), &None), "{}", ran.output);
    ran.handlers.remove(0).watcher.finish()
}

#[test]
fn each_copy_to_the_host_is_recorded_though_the_next_overwrites_it_unseen() {
    for traces in [false, true] {
        let (record, outcome) = watch("well", traces);
        assert_eq!((outcome.launches, outcome.findings, outcome.failure), (2, vec![], None));
        let arrived = record.arrivals.iter().map(|arrival| {
            let bytes = record.store.bytes(&arrival.contents).unwrap();
            (arrival.offset, Vec::from_iter(bytes.into_iter().step_by(4)))
        });
        assert_eq!(
            Vec::from_iter(arrived),
            [(4, vec![12, 13]), (4, vec![22, 23]), (0, vec![21]), (8, vec![23])]
        );
        let launch = &record.launches[0];
        assert_eq!(
            (launch.block, launch.pointers.len(), launch.buffers.is_some()),
            ([4, 1, 1], 1, traces)
        );
    }
}

#[test]
fn a_refused_launch_whose_error_nobody_reads_is_a_finding() {
    let (record, Outcome { findings, .. }) = watch("refused", false);
    assert_eq!((record.launch_count, record.launches[0].ended), (0, Ended::Refused));
    assert!(
        findings[0].kind == Kind::Resource && findings[0].summary.contains("`add`"),
        "{findings:?}"
    );
}

#[test]
fn a_fault_that_the_program_never_waits_for_is_found_at_its_exit() {
    let failure = watch("fault", false).1.failure.unwrap();
    assert_eq!((failure.kind, failure.places.len()), (Kind::OutOfBounds, 1));
    assert!(failure.summary.ends_with("`add` ended in cudaErrorIllegalAddress"), "{failure}");
}
