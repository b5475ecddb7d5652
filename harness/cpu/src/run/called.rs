//! The device's half of a called library: its kernels and variables, on memory that others provide.

use super::dlopen::LoadedModule;
use super::grid::GridRun;
use super::sanitize::WatchedBuffers;
use crate::layout::{CalledImage, Shadow};
use std::ops::Range;
use warpdiff_hal::{DeviceInfo, Fault, Kernel, PackedLaunch, Place, RunOptions, Side};
use warpdiff_simt::{Buffer, Footprint, Memory};

/// The kernels and variables in an image from [`build_library`](crate::build_library). Names are
/// the lowered ones.
pub struct DeviceCode {
    module: LoadedModule,
    device: (Side, u32),
    shadows: Vec<Shadow>,
    watched: WatchedBuffers,
}

/// How a launch ended.
#[derive(Debug, Default)]
pub struct Launched {
    /// What ended it early.
    pub failure: Option<Fault>,
    /// What the sanitizers found.
    pub findings: Vec<Fault>,
    /// What they found that does not fail a test.
    pub warnings: Vec<Fault>,
    /// What the kernel printed.
    pub printed: Vec<u8>,
    /// The bytes that it used, if they were asked for.
    pub footprint: Footprint,
}

impl DeviceCode {
    /// Loads it into this process.
    pub fn load(image: &[u8], device: &DeviceInfo) -> Result<Self, Fault> {
        let CalledImage { device: code, shadows } = CalledImage::at_the_end_of(image)?;
        let mut module = LoadedModule::load(&code, &[])?;
        module.install_hooks()?;
        let watched = WatchedBuffers::new(&module)?;
        Ok(Self { module, device: (device.side, device.warp_size), shadows, watched })
    }

    /// The name of the kernel or variable that stands at this offset in the host's library.
    pub fn shadowed_at(&self, offset: u64) -> Option<&str> {
        let shadows = self.shadows.iter().filter(|shadow| shadow.bytes.contains(&offset));
        let mut names = shadows.map(|shadow| &*shadow.lowered);
        names.find(|name| self.kernel(name).is_some() || self.variable(name).is_some())
    }

    /// A kernel's index and description, or why it can't run.
    pub fn kernel(&self, lowered: &str) -> Option<Result<(usize, &Kernel), Fault>> {
        let mut kernels = self.module.kernels.iter().enumerate();
        let (index, kernel) = kernels.find(|(_, kernel)| kernel.described.lowered == lowered)?;
        Some(kernel.refusal.clone().map_or(Ok((index, &kernel.described)), Err))
    }

    /// The addresses of a variable.
    pub fn variable(&self, lowered: &str) -> Option<Range<u64>> {
        let variable = self.module.map.globals.iter().find(|found| found.lowered == lowered)?;
        let start = self.module.data_origin().wrapping_offset(variable.offset).expose_provenance();
        Some(start as u64..(start + variable.size) as u64)
    }

    /// Lets kernels use a buffer. The rest of `span` must be harmless to read and write.
    pub fn watch(&mut self, address: u64, buffer: Buffer, span: Range<u64>) -> Result<(), Fault> {
        self.watched.add(address as usize, buffer, span.start as usize..span.end as usize)
    }

    /// Ends that.
    pub fn free(&mut self, address: u64) -> Result<(), Fault> {
        self.watched.free(address as usize)
    }

    /// Lets the addresses of freed buffers be used again.
    pub fn forget_freed(&mut self) {
        self.watched.forget_freed();
    }

    /// What the sanitizers know of the buffers and variables. It does not have their contents.
    pub fn shadow(&mut self) -> &mut Memory {
        &mut self.watched.shadows
    }

    /// The line of a site in a footprint.
    pub fn place(&self, site: u32) -> Option<Place> {
        self.module.sites().place(site)
    }

    /// Runs a kernel to its end, with the sanitizers looking on if `options` say so.
    ///
    /// # Safety
    /// The arguments must be as many as its parameters, and as long. Each buffer must be mapped.
    pub unsafe fn launch(
        &mut self,
        launch: &PackedLaunch,
        options: &RunOptions,
        footprint: bool,
    ) -> Launched {
        let watched = options.sanitize.then_some(&self.watched);
        let grid =
            GridRun::new(&self.module, launch, 0, self.device, options, (watched, footprint));
        // SAFETY: as the caller promises.
        let (completion, failure) = unsafe { grid.run() };
        let name = &self.module.kernels[launch.kernel].described.name;
        let fault = |incident| self.module.sites().fault(name, incident);
        Launched {
            failure,
            findings: completion.findings.into_iter().map(fault).collect(),
            warnings: completion.warnings.into_iter().map(fault).collect(),
            printed: completion.printed,
            footprint: completion.footprint,
        }
    }
}
