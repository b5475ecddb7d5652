//! Functions whose calls of the runtime reach an emulated device, through the shim.

use super::library::{Library, Returned};
use super::{Seen, Site, Step};
use crate::Platform;
use warpdiff_hal::arena::{Arena, Region};
use warpdiff_hal::{Cache, DeviceInfo, Fault, Kind, Module, Role, RunOptions};
use warpdiff_runtime::context::{self, Buffer};
use warpdiff_runtime::{Hosted, Runtime, Shim};

pub(super) struct Emulated {
    library: Library,
    runtime: Runtime,
    host: Hosted,
    stream: Option<u64>,
}

impl Emulated {
    pub fn load(
        platform: &Platform,
        device: &DeviceInfo,
        module: &Module,
        cache: &Cache,
    ) -> Result<Self, Fault> {
        let context = match platform {
            Platform::Sim(gpu) => context::simulated(*gpu)?,
            _ => context::cpu(device, &module.image)?,
        };
        let (mut runtime, mut host) = (Runtime::new(context), Hosted::start(&Shim::build(cache)?)?);
        let (image, theirs) = (module.image.clone(), module.library.clone());
        let library = host.run(&mut runtime, move || Library::load(&image, theirs.as_ref()))??;
        // The first run would forget what the library's initialisers did wrong.
        let outcome = runtime.finish(&mut host);
        match outcome.failure.into_iter().chain(outcome.findings).next() {
            Some(fault) => Err(fault.within("as the library was loaded")),
            None => Ok(Self { library, runtime, host, stream: None }),
        }
    }
}

impl Site for Emulated {
    fn upload(
        &mut self,
        arena: &Arena,
        regions: &[&Region],
        _: usize,
        options: &RunOptions,
    ) -> Result<Vec<u64>, Fault> {
        self.runtime.reset(options, &mut self.host)?;
        let place = |Region { buffer, bytes, initialized, .. }: &&Region| {
            let allocation = Buffer {
                name: &buffer.name,
                size: bytes.len(),
                element: buffer.dtype.size(),
                read_only: buffer.role == Role::In,
                tracked: options.sanitize && !initialized,
            };
            let address = self.runtime.place(allocation, &arena.bytes()[bytes.clone()])?;
            if let Some(trace) = &options.trace {
                trace.log().buffers.push((buffer.clone(), address));
            }
            Ok(address)
        };
        regions.iter().map(place).collect()
    }

    fn pointers(&mut self, bytes: &[u8]) -> Result<u64, Fault> {
        let (name, size) = ("pointers", bytes.len());
        self.runtime
            .place(Buffer { name, size, element: 8, read_only: false, tracked: false }, bytes)
    }

    fn stream(&mut self) -> Result<u64, Fault> {
        Ok(*self.stream.get_or_insert_with(|| self.runtime.make_stream()))
    }

    fn call(&mut self, mut step: Step, seen: &mut Seen) -> Result<Returned, Fault> {
        let Self { library, runtime, host, .. } = self;
        let (call, stream, buffers) = (step.call, step.stream, std::mem::take(&mut step.buffers));
        let invocation = step.invocation(library)?;
        runtime.begin_function(stream, &buffers, host)?;
        let returned = (host.run(runtime, move || invocation.run()))
            .and_then(|returned| runtime.end_function(stream, &buffers, host).map(|()| returned));
        let outcome = if returned.is_ok() { runtime.finish(host) } else { runtime.take_outcome() };

        seen.findings.extend(outcome.findings);
        seen.warnings.extend(outcome.warnings);
        seen.approximations = outcome.approximations;
        *seen.lane_instructions.get_or_insert(0) += outcome.lane_instructions;
        let has_work = call.buffers().count() > 0 && buffers.iter().all(|bytes| !bytes.is_empty());
        if outcome.launches == 0 && returned.is_ok() && has_work {
            let what = format!("`{}` launched no kernel in some cases", call.function);
            seen.warnings.push(Fault::located(Kind::Spec, vec![call.place.clone()], what));
        }
        // A kernel's fault comes first: the function may have stopped because of it. It then had
        // errors from every later call, and may have cached what those left it with.
        match outcome.failure {
            Some(failure) => Err(failure.fatal()),
            None => returned.map_err(|fault| fault.within(format!("in `{}`", call.function))),
        }
    }

    fn download(&mut self, region: &Region, address: u64, arena: &mut Arena) -> Result<(), Fault> {
        let contents = self.runtime.contents(address, region.bytes.len())?;
        arena.bytes_mut()[region.bytes.clone()].copy_from_slice(&contents.bytes);
        Ok(())
    }
}
