//! A spec's `[[call]]` functions as a [`Program`], so that every command runs them as it does launches.
//!
//! [`build`] makes a shared library with an entry for each call, and [`library`] loads it into the
//! worker. A [`Site`] holds the buffers and sees to the work that a function leaves queued: it is
//! [`native`] on a real GPU, and [`emulated`] elsewhere.
//!
//! The library stays loaded, so a function keeps its static state from run to run, as it would in
//! its own program. Such a worker serves no other test.

pub mod build;
mod emulated;
mod library;
mod native;
mod prebuilt;

use crate::Platform;
use crate::protocol::Job;
use library::{Invocation, Returned, Value};
use std::ops::Range;
use std::time::Instant;
use warpdiff_hal::arena::{Arena, Region};
use warpdiff_hal::{
    Argument, Cache, Call, Device, Fault, Kind, PackedArg, PackedLaunch, Program, RunOptions,
    Success,
};

/// Where a called function's device memory is, and who serves its calls of the runtime.
trait Site {
    /// Starts a run: copies these regions of the arena to the device, and gives their addresses.
    /// Arrays of pointers will take so many `spare` bytes.
    fn upload(
        &mut self,
        arena: &Arena,
        regions: &[&Region],
        spare: usize,
        options: &RunOptions,
    ) -> Result<Vec<u64>, Fault>;

    /// Copies an array of pointers to the device, and gives its address.
    fn pointers(&mut self, bytes: &[u8]) -> Result<u64, Fault>;

    /// The handle of warpdiff's own stream.
    fn stream(&mut self) -> Result<u64, Fault>;

    /// Calls a function, and waits for all the work that it has queued.
    fn call(&mut self, step: Step, seen: &mut Seen) -> Result<Returned, Fault>;

    /// Copies back a region that was given this address.
    fn download(&mut self, region: &Region, address: u64, arena: &mut Arena) -> Result<(), Fault>;
}

/// One call, ready to be made.
struct Step<'a> {
    call: &'a Call,
    /// Its index in the module's calls.
    index: usize,
    values: Vec<Value>,
    /// The stream that it is given, if any.
    stream: Option<u64>,
    /// The device's addresses of the buffers that it is given.
    buffers: Vec<Range<u64>>,
}

/// What an emulator saw in a run.
#[derive(Default)]
struct Seen {
    findings: Vec<Fault>,
    warnings: Vec<Fault>,
    approximations: Vec<String>,
    lane_instructions: Option<u64>,
}

struct Calls {
    calls: Vec<Call>,
    site: Box<dyn Site>,
    seen: Seen,
    seconds: Option<f64>,
}

/// Loads a job's functions.
pub fn load(
    platform: &Platform,
    device: &dyn Device,
    job: &Job,
    cache: &Cache,
) -> Result<Box<dyn Program>, Fault> {
    super::stdio::keep_host_output();
    let is_plain = platform.runs_natively() && build::is_plain(&job.test.build(&job.target)?);
    let site: Box<dyn Site> = match platform.is_emulator() && !is_plain {
        true => Box::new(emulated::Emulated::load(platform, device.info(), &job.module, cache)?),
        false => Box::new(native::Native::load(device, &job.module)?),
    };
    let calls = job.module.calls.clone();
    Ok(Box::new(Calls { calls, site, seen: Seen::default(), seconds: None }))
}

impl Program for Calls {
    fn run(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Vec<Fault>, Fault> {
        let approximations = std::mem::take(&mut self.seen.approximations);
        self.seen = Seen { approximations, ..Seen::default() };
        let regions = arena.regions().to_vec();
        let is_on_device = |region: &&Region| {
            let mut given = self.calls.iter().flat_map(Call::buffers);
            given.any(|(name, on_host)| name == region.buffer.name && !on_host)
        };
        let on_device = Vec::from_iter(regions.iter().filter(is_on_device));
        let spare =
            launches.iter().flat_map(|launch| &launch.args).map(|arg| arg.bytes.len()).sum();
        let addresses = self.site.upload(arena, &on_device, spare, options)?;
        let layout = Layout {
            on_device: on_device.into_iter().zip(addresses).collect(),
            host: arena.bytes_mut().as_mut_ptr() as u64,
        };

        let mut seconds = 0.0;
        for launch in launches {
            let call = &self.calls[launch.kernel];
            let step = layout.step(call, launch, &mut *self.site)?;
            let start = Instant::now();
            let returned = self.site.call(step, &mut self.seen)?;
            seconds += start.elapsed().as_secs_f64();
            if let Some(fault) = failure(call, returned) {
                // A launch that was refused, and whose error the function read, is often the cause.
                let causes = self.seen.warnings.iter().map(ToString::to_string);
                return Err(causes.fold(fault, Fault::note));
            }
        }
        self.seconds = options.timed.then_some(seconds);
        for (region, address) in layout.on_device {
            self.site.download(region, address, arena)?;
        }
        Ok(std::mem::take(&mut self.seen.findings))
    }

    fn findings_before_failure(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.seen.findings)
    }

    fn warnings(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.seen.warnings)
    }

    fn approximations(&self) -> Vec<String> {
        self.seen.approximations.clone()
    }

    fn lane_instructions(&self) -> Option<u64> {
        self.seen.lane_instructions
    }

    fn seconds(&self) -> Option<f64> {
        self.seconds
    }
}

/// Where a function sees each buffer.
struct Layout<'a> {
    on_device: Vec<(&'a Region, u64)>,
    /// The arena's own address, for the rest.
    host: u64,
}

impl Layout<'_> {
    fn step<'c>(
        &self,
        call: &'c Call,
        launch: &PackedLaunch,
        site: &mut dyn Site,
    ) -> Result<Step<'c>, Fault> {
        let has_stream = call.values().any(|value| *value == Argument::Stream);
        let stream = has_stream.then(|| site.stream()).transpose()?;
        let values = call.arguments.iter().zip(&launch.args).map(|(argument, packed)| {
            let mut bytes = self.relocated(packed);
            for (at, _) in argument.fields().iter().filter(|(_, field)| **field == Argument::Stream)
            {
                bytes[*at..][..8].copy_from_slice(&stream.unwrap_or(0).to_le_bytes());
            }
            Ok(match argument {
                Argument::Pointers { on_host: false, .. } => {
                    Value::Bytes(site.pointers(&bytes)?.to_le_bytes().into())
                }
                Argument::Pointers { .. } | Argument::HostScalar(_) => Value::PointerTo(bytes),
                _ => Value::Bytes(bytes),
            })
        });
        let values = values.collect::<Result<_, Fault>>()?;
        let given = (self.on_device.iter())
            .filter(|(region, _)| call.buffers().any(|(name, _)| name == region.buffer.name));
        let buffers = given.map(|&(region, address)| address..address + region.bytes.len() as u64);
        Ok(Step { call, index: launch.kernel, values, stream, buffers: buffers.collect() })
    }

    fn relocated(&self, packed: &PackedArg) -> Vec<u8> {
        let mut bytes = packed.bytes.clone();
        for &at in &packed.pointers {
            let Some(pointer) = bytes[at..].first_chunk_mut::<8>() else { continue };
            let offset = u64::from_le_bytes(*pointer);
            let mut on_device = self.on_device.iter();
            let address =
                match on_device.find(|(region, _)| region.span.contains(&(offset as usize))) {
                    Some((region, start)) => start + (offset - region.bytes.start as u64),
                    None => self.host + offset,
                };
            *pointer = address.to_le_bytes();
        }
        bytes
    }
}

impl Step<'_> {
    fn invocation(self, library: &library::Library) -> Result<Invocation, Fault> {
        library.invocation(self.index, self.values)
    }
}

/// The fault, if a function says that it has failed.
fn failure(call: &Call, returned: Returned) -> Option<Fault> {
    let fault = |what: String| {
        Fault::located(Kind::Crash, vec![call.place.clone()], format!("`{}` {what}", call.function))
    };
    let what = match (returned, call.success) {
        (Returned::Exception(text), _) => {
            return Some(fault(format!("threw an exception: {text}")));
        }
        (Returned::Value(found), Success::Value(wanted)) if found != wanted => {
            format!("returned {found}, and success is {wanted}")
        }
        (Returned::Value(found), Success::Truth(wanted)) if (found != 0) != wanted => {
            format!("returned {}", !wanted)
        }
        _ => return None,
    };
    Some(fault(what).help("if that is no failure, set `success` in the [[call]]"))
}
