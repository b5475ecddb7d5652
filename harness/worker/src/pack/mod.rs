//! Laying out a launch's arguments, and checking it against the compiled kernel and the device.

mod call;

use warpdiff_hal::arena::Region;
use warpdiff_hal::{
    Architecture, Class, DeviceInfo, Fault, Kernel, Kind, Module, PackedArg, PackedLaunch,
    Parameter,
};
use warpdiff_numerics::Dtype;
use warpdiff_suite::{Arg, Launch};

/// The launches that have any blocks. Host code skips an empty grid too, since it is an error.
pub fn launches(
    launches: &[Launch],
    module: &Module,
    regions: &[Region],
    device: &DeviceInfo,
) -> Result<Vec<PackedLaunch>, Fault> {
    symbols(module, regions)?;
    let mut packed = Vec::with_capacity(launches.len());
    for launch in launches {
        if let Some((index, function)) =
            launch.call.and_then(|at| Some((at, module.calls.get(at)?)))
        {
            packed.push(call::pack(launch, index, function, regions)?);
            continue;
        }
        let raised = (launch.shared < module.dynamic_shared)
            .then(|| Launch { shared: module.dynamic_shared, ..launch.clone() });
        let launch = raised.as_ref().unwrap_or(launch);
        let fault = |kind, why: String| Fault::located(kind, vec![launch.place.clone()], why);
        let index = module.kernels.iter().position(|kernel| kernel.name == launch.kernel);
        let index = index.ok_or_else(|| {
            fault(Kind::Spec, format!("the module has no kernel `{}`", launch.kernel))
        })?;
        let kernel = &module.kernels[index];
        let args = arguments(&launch.args, kernel, regions).map_err(|why| {
            let signature: Vec<_> = kernel.parameters.iter().map(describe_parameter).collect();
            fault(Kind::Spec, why).help(format!("it takes ({})", signature.join(", ")))
        })?;
        if launch.grid.contains(&0) {
            continue;
        }
        within_limits(launch, kernel, device).map_err(|why| {
            fault(
                Kind::Resource,
                format!("`{}` can't be launched on {}: {why}", kernel.name, device.arch),
            )
        })?;
        // A real GPU's driver checks this itself, and knows better than the table.
        if device.emulated {
            within_registers(launch, kernel, &device.arch)?;
        }
        // Every limit fits in 32 bits.
        let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
        packed.push(PackedLaunch {
            kernel: index,
            grid: narrow(launch.grid),
            block: narrow(launch.block),
            shared: launch.shared as u32,
            args,
        });
    }
    Ok(packed)
}

fn symbols(module: &Module, regions: &[Region]) -> Result<(), Fault> {
    for region in regions {
        let symbol = module
            .symbols
            .iter()
            .find(|symbol| Some(&symbol.name) == region.buffer.symbol.as_ref());
        if let Some(symbol) = symbol.filter(|symbol| symbol.size < region.bytes.len()) {
            let why = format!(
                "the buffer `{}` has {} bytes, and its symbol `{}` holds only {}",
                region.buffer.name,
                region.bytes.len(),
                symbol.name,
                symbol.size
            );
            return Err(Fault::new(Kind::Spec, why));
        }
    }
    Ok(())
}

fn arguments(args: &[Arg], kernel: &Kernel, regions: &[Region]) -> Result<Vec<PackedArg>, String> {
    if args.len() != kernel.parameters.len() {
        return Err(format!(
            "`{}` takes {} arguments, and `args` has {}",
            kernel.name,
            kernel.parameters.len(),
            args.len(),
        ));
    }
    let pack = |(at, (arg, parameter)): (usize, (&Arg, &Parameter))| {
        let mut packed = PackedArg::default();
        append(arg, regions, &mut packed);
        // C++ gives even an empty struct a byte.
        packed.bytes.resize(packed.bytes.len().max(1), 0);
        if packed.bytes.len() == parameter.size && suits(arg, parameter.class) {
            return Ok(packed);
        }
        let given = match arg {
            Arg::Buffer { index, .. } => format!("the buffer `{}`", regions[*index].buffer.name),
            Arg::Null => "a null pointer".into(),
            Arg::Scalar { dtype, .. } => format!("a scalar of type {dtype}"),
            Arg::Struct(_) => format!("a struct of {} bytes", packed.bytes.len()),
        };
        Err(format!(
            "argument {} of `{}` must be {}, and `args` gives {given}",
            at + 1,
            kernel.name,
            describe_parameter(parameter),
        ))
    };
    args.iter().zip(&kernel.parameters).enumerate().map(pack).collect()
}

/// An `i32` passed to a `float` has the right size, and would be as wrong on every backend.
fn suits(arg: &Arg, class: Class) -> bool {
    match (arg, class) {
        (_, Class::Other) | (Arg::Buffer { .. } | Arg::Null, Class::Pointer) => true,
        (Arg::Scalar { dtype, .. }, Class::Float) => dtype.is_float(),
        // Narrow floats often travel as their bits.
        (Arg::Scalar { dtype, .. }, Class::Integer) => !matches!(dtype, Dtype::F32 | Dtype::F64),
        _ => false,
    }
}

fn describe_parameter(parameter: &Parameter) -> String {
    match parameter.class {
        Class::Pointer => "a pointer".into(),
        Class::Integer => format!("an integer of {} bits", 8 * parameter.size),
        Class::Float => format!("an f{}", 8 * parameter.size),
        Class::Other => format!("a value of {} bytes", parameter.size),
    }
}

fn alignment(arg: &Arg) -> usize {
    match arg {
        Arg::Buffer { .. } | Arg::Null => 8,
        Arg::Scalar { dtype, .. } => dtype.size(),
        Arg::Struct(members) => members.iter().map(alignment).max().unwrap_or(1),
    }
}

/// Appends a value in C's layout.
fn append(arg: &Arg, regions: &[Region], packed: &mut PackedArg) {
    let pad = |packed: &mut PackedArg| {
        packed.bytes.resize(packed.bytes.len().next_multiple_of(alignment(arg)), 0)
    };
    pad(packed);
    match arg {
        Arg::Buffer { index, offset } => {
            let region = &regions[*index];
            packed.pointers.push(packed.bytes.len());
            packed.bytes.extend(
                ((region.bytes.start + offset * region.buffer.dtype.size()) as u64).to_le_bytes(),
            );
        }
        Arg::Null => packed.bytes.extend([0; 8]),
        Arg::Scalar { dtype, bits } => packed.bytes.extend(&bits.to_le_bytes()[..dtype.size()]),
        Arg::Struct(members) => members.iter().for_each(|member| append(member, regions, packed)),
    }
    pad(packed);
}

/// Whether a multiprocessor has the registers for one block, where the table has the architecture.
pub fn within_registers(launch: &Launch, kernel: &Kernel, arch: &str) -> Result<(), Fault> {
    let threads = launch.block.iter().product();
    let known = kernel.usage.as_ref().zip(Architecture::named(arch));
    let Some((usage, _)) = known.filter(|(usage, row)| row.occupancy(usage, threads, 0) == 0.0)
    else {
        return Ok(());
    };
    let message = format!(
        "`{}` can't be launched on {arch}: {threads} threads of {} registers each do not fit",
        launch.kernel, usage.registers
    );
    let help = format!("give the kernel __launch_bounds__({threads}), or use smaller blocks");
    Err(Fault::new(Kind::Resource, message).help(help).at(launch.place.clone()))
}

fn within_limits(launch: &Launch, kernel: &Kernel, device: &DeviceInfo) -> Result<(), String> {
    let limits = &device.limits;
    let at_most = |what: &dyn std::fmt::Display, asked: u64, most: u64| {
        if asked <= most {
            Ok(())
        } else {
            Err(format!("{what} is {asked}, and the limit is {most}"))
        }
    };
    let threads = launch.block.iter().fold(1u64, |threads, &size| threads.saturating_mul(size));
    if threads == 0 {
        return Err(format!("the block {:?} has no threads", launch.block));
    }
    at_most(&"the number of threads in a block", threads, limits.threads)?;
    at_most(
        &"under its __launch_bounds__, the number of threads in a block",
        threads,
        kernel.max_threads.unwrap_or(u64::MAX),
    )?;
    for (at, axis) in ["x", "y", "z"].into_iter().enumerate() {
        at_most(&format_args!("block.{axis}"), launch.block[at], limits.block[at])?;
        at_most(
            &format_args!("grid.{axis}"),
            launch.grid[at],
            limits.grid[at].min(u32::MAX.into()),
        )?;
        at_most(
            &format_args!("grid.{axis} * block.{axis}"),
            launch.grid[at] * launch.block[at],
            limits.extent.unwrap_or(u64::MAX),
        )?;
    }
    let shared = format_args!(
        "shared memory, in bytes ({} static and {} dynamic),",
        kernel.static_shared, launch.shared
    );
    at_most(&shared, kernel.static_shared.saturating_add(launch.shared), limits.shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structs_are_laid_out_as_c_does() {
        #[repr(C)]
        struct Inner(f64, u8);
        #[repr(C)]
        struct Outer(u16, Inner, u8, *const u8, f32);

        let scalar = |dtype, bits| Arg::Scalar { dtype, bits };
        let inner = Arg::Struct(vec![scalar(Dtype::F64, 2), scalar(Dtype::U8, 3)]);
        let outer = Arg::Struct(vec![
            scalar(Dtype::U16, 1),
            inner,
            scalar(Dtype::U8, 4),
            Arg::Null,
            scalar(Dtype::F32, 5),
        ]);
        let mut packed = PackedArg::default();
        append(&outer, &[], &mut packed);

        let mut want = vec![0; size_of::<Outer>()];
        use std::mem::offset_of;
        for (offset, value) in [
            offset_of!(Outer, 0),
            offset_of!(Outer, 1.0),
            offset_of!(Outer, 1.1),
            offset_of!(Outer, 2),
            offset_of!(Outer, 4),
        ]
        .into_iter()
        .zip(1..)
        {
            want[offset] = value;
        }
        assert_eq!(packed.bytes, want);
    }
}
