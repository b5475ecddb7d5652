//! What a cubin says of its kernels.

use crate::rtc::{Output, Resources, image};
use crate::{Class, Fault, Kernel, Parameter, Usage};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use std::collections::BTreeMap;

/// The option that has the log tell of spills, which a cubin does not tell from other stack.
pub(super) const REPORT_SPILLS: &str = "--ptxas-options=-v";

/// The format of an attribute whose payload follows it. The others keep theirs in the header.
const SIZED: u8 = 4;
/// `EIATTR_MAX_THREADS`: the three dimensions of `__launch_bounds__`.
const MAX_THREADS: u8 = 0x05;
/// `EIATTR_REQNTID`: the same for a kernel that takes one size of block alone.
const EXACT_THREADS: u8 = 0x10;
/// `EIATTR_KPARAM_INFO` and its `_V2`: a parameter's position and size.
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;
/// `EIATTR_MIN_STACK_SIZE`: a function's symbol, and its bytes of stack.
const STACK: u8 = 0x12;
/// `EIATTR_REGCOUNT`: a function's symbol, and its registers.
const REGISTERS: u8 = 0x2f;

/// From sm_90 on, a kernel's shared section starts with this much that belongs to the system.
const RESERVED_SHARED: u64 = 1024;

/// The number of a cubin's architecture.
pub(crate) fn sm(cubin: &[u8]) -> Result<u32, Fault> {
    let header = image::parse(cubin)?.elf_header();
    let [low, next, ..] = header.e_flags.get(LittleEndian).0.to_le_bytes();
    // Version 8 of the format moved it up a byte.
    Ok(if header.e_ident.abi_version >= 8 { next } else { low }.into())
}

/// Every kernel of a cubin, under its lowered name. It records its parameters' sizes alone.
pub(crate) fn kernels(cubin: &[u8]) -> Result<Vec<Kernel>, Fault> {
    let (elf, mut kernels) = (image::parse(cubin)?, Vec::new());
    let output = Output { image: cubin.to_vec(), ..Output::default() };
    for section in elf.sections() {
        let Some(name) = section.name().ok().and_then(|it| it.strip_prefix(".nv.info.")) else {
            continue;
        };
        let Some(Resources { static_shared, max_threads, usage }) = resources(&output, name)?
        else {
            continue;
        };
        let info = section.data().map_err(image::unreadable)?;
        let described =
            attributes(info, &[PARAMETER, LARGE_PARAMETER]).filter_map(|(kind, words)| {
                let &[_, place, size] = words.first_chunk()?;
                Some((place & 0xffff, if kind == PARAMETER { size >> 18 } else { size & 0xffff }))
            });
        let sizes = BTreeMap::from_iter(described).into_values();
        kernels.push(Kernel {
            name: name.to_owned(),
            lowered: name.to_owned(),
            parameters: sizes
                .map(|size| Parameter { size: size as usize, class: Class::Other })
                .collect(),
            static_shared,
            max_threads,
            usage,
        });
    }
    Ok(kernels)
}

/// The resources of a kernel, or `None` if the cubin has no such kernel.
pub(super) fn resources(output: &Output, kernel: &str) -> Result<Option<Resources>, Fault> {
    let elf = image::parse(&output.image)?;
    let section = |kind| elf.section_by_name(&format!(".nv.{kind}.{kernel}"));
    // Only a kernel has a bank of constants for its parameters.
    let Some((info, _)) = section("info").zip(section("constant0")) else { return Ok(None) };
    let bounds =
        attributes(info.data().map_err(image::unreadable)?, &[MAX_THREADS, EXACT_THREADS]).next();
    let max_threads =
        bounds.map(|(_, axes)| axes.into_iter().map(u64::from).fold(1, u64::saturating_mul));
    let reserved = if sm(&output.image)? >= 90 { RESERVED_SHARED } else { 0 };
    let static_shared =
        section("shared").map_or(0, |shared| shared.size().saturating_sub(reserved));

    let figure = |name| {
        let symbol = elf.symbol_by_name(kernel)?.index().0 as u32;
        attributes(elf.section_by_name(".nv.info")?.data().ok()?, &[name])
            .find_map(|(_, words)| words.strip_prefix(&[symbol])?.first().copied())
    };
    let usage = figure(REGISTERS).map(|registers| Usage {
        registers,
        scalar_registers: None,
        spilled_bytes: spills(&output.log, kernel).or((figure(STACK) == Some(0)).then_some(0)),
        // All ones stands for a stack that recursion leaves unknown.
        local_bytes: figure(STACK).filter(|&bytes| bytes != u32::MAX).unwrap_or(0).into(),
        lanes: 32,
    });
    Ok(Some(Resources { static_shared, max_threads, usage }))
}

fn spills(log: &str, kernel: &str) -> Option<u64> {
    let (_, rest) = log.split_once(&format!("Function properties for {kernel}\n"))?;
    rest.lines().next()?.split_once(" bytes spill stores")?.0.rsplit(' ').next()?.parse().ok()
}

/// The name and the words of each wanted attribute in a `.nv.info` section.
fn attributes(mut info: &[u8], wanted: &[u8]) -> impl Iterator<Item = (u8, Vec<u32>)> {
    let all = std::iter::from_fn(move || {
        let (&[format, name, low, high], rest) = info.split_first_chunk()?;
        let size = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let payload;
        (payload, info) = rest.split_at_checked(size.into())?;
        Some((name, payload.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()))
    });
    all.filter(|(name, _)| wanted.contains(name))
}
