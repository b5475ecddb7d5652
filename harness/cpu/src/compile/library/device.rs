//! The device's pass of a library: keeping its host code out, and finding its kernels.

use crate::compile::describe::Entry;
use crate::compile::elf::{ObjectFile, drop_initializers};
use crate::compile::{HostBuild, machine_fault};
use std::fs;
use std::process::Command;
use warpdiff_hal::{Fault, Kind};
use warpdiff_image::readable;

/// How the mangled names of `KernelTaking<…>::run` and `::description` begin. See `warpdiff/entry.h`.
const MARKS: &str = "_ZN8warpdiff12KernelTakingI";

impl HostBuild<'_> {
    /// Exports nothing of the user's and runs no initializer, so that the linker drops all host code.
    pub(in crate::compile) fn hide_host_code(
        &self,
        object: &mut [u8],
        link: &mut Command,
    ) -> Result<(), Fault> {
        drop_initializers(object).map_err(machine_fault)?;
        let exports =
            "{ global: warpdiff_hooks; warpdiff_origins; warpdiff_set_flush; local: *; };";
        let script = self.path("exports");
        fs::write(&script, exports).map_err(machine_fault)?;
        link.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(script);
        Ok(())
    }

    /// Every kernel that has been instantiated.
    pub(in crate::compile) fn marked_kernels(
        &self,
        compiled: &ObjectFile,
        linked: &ObjectFile,
    ) -> Result<Vec<Entry>, Fault> {
        let refuse = |why: String| Err(Fault::new(Kind::Unsupported, why));
        if let Some(variable) = compiled.initialized_at_load(linked).map_err(machine_fault)? {
            return refuse(format!(
                "a kernel uses `{variable}`, which the host's code initializes. The cpu backends \
                 need a constant initializer for it"
            ));
        }
        let mut kernels = Vec::new();
        for (function, marks) in compiled.referring_to(MARKS).map_err(machine_fault)? {
            let mark = |end: &str| marks.iter().find(|name| name.contains(end)).copied();
            let Some((run, description)) = mark("3runE").zip(mark("11descriptionE")) else {
                continue;
            };
            if linked.addresses(|name| name == function).is_empty() {
                return refuse("a [[call]] on the cpu backends needs g++ 11 or clang++ 13".into());
            }
            kernels.push(Entry {
                name: readable(function),
                function: function.to_owned(),
                run: run.to_owned(),
                description: description.to_owned(),
            });
        }
        Ok(kernels)
    }
}
