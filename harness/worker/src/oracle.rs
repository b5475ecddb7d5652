//! The spec's oracle in a backend's place, so that it can be the reference wherever one can.
//!
//! It has no kernel to build or to run: the worker makes a case's inputs as ever, and gives what the
//! oracle makes of them as the outputs.

use warpdiff_hal::arena::Arena;
use warpdiff_hal::{
    Architecture, Build, Device, DeviceInfo, Fault, Kind, Limits, Module, PackedLaunch, Program,
    RunOptions, Side,
};
use warpdiff_suite::{Host, Test};

/// What reports call it.
pub const TITLE: &str = "the spec's oracle";

struct Oracle(DeviceInfo);

struct NoKernels;

/// It sees buffers as the CUDA side does, which has them in the spec's own dtypes.
pub(crate) fn device() -> Box<dyn Device> {
    let like = Architecture::default_for(Side::Cuda);
    Box::new(Oracle(DeviceInfo {
        name: TITLE.to_owned(),
        side: like.side(),
        arch: "host".to_owned(),
        driver: String::new(),
        warp_size: like.lanes,
        emulated: true,
        limits: Limits::of(like),
    }))
}

impl Device for Oracle {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn load(&self, _: &Module) -> Result<Box<dyn Program>, Fault> {
        Ok(Box::new(NoKernels))
    }
}

impl Program for NoKernels {
    fn run(
        &mut self,
        _: &mut Arena,
        _: &[PackedLaunch],
        _: &RunOptions,
    ) -> Result<Vec<Fault>, Fault> {
        Err(Fault::new(Kind::Unsupported, "the oracle launches no kernel"))
    }
}

/// What a test's oracle is built from.
pub(crate) fn build(test: &Test) -> Result<Build, Fault> {
    let host = test.host.clone().filter(|host| host.oracle.is_some());
    let Host { source, include, defines, .. } = host.ok_or_else(|| {
        Fault::new(Kind::Unsupported, "the spec has no oracle")
            .help("give it one under [host], or name a backend as the reference")
    })?;
    Ok(Build {
        source,
        include,
        defines,
        flags: Vec::new(),
        compiler: None,
        compat: false,
        kernels: Vec::new(),
        ..Build::default()
    })
}
