//! The GPU code that a running program hands to its runtime, as an address with no length.

use crate::container::{
    self, BUNDLE, COMPRESSED_BUNDLE, ELF, FATBIN, Format, LARGEST, damaged, number,
};
use crate::error::Unreadable;
use crate::prebuilt::{Contents, fitting, flag_for_ptx, no_code, other_code};
use crate::{cubin, names};
use warpdiff_hal::{Fault, Kernel, Kind, Module, PtxasOptions};

/// Gives so many bytes from an offset, if there are that many.
pub type Reader<'a> = &'a mut dyn FnMut(usize, usize) -> Option<Vec<u8>>;

/// The length of a fatbin, an offload bundle or an ELF file, by its headers. `None` for anything
/// else, such as PTX, which ends at a NUL.
pub fn length(read: Reader) -> Result<Option<usize>, Unreadable> {
    let magic = read(0, 4).ok_or_else(damaged)?;
    let mut field = |at: usize, size: usize| {
        let value = number(&read(at, size).ok_or_else(damaged)?, 0, size)?;
        (value <= LARGEST).then_some(value).ok_or_else(damaged)
    };
    Ok(Some(match &magic[..] {
        FATBIN => field(6, 2)? + field(8, 8)?,
        COMPRESSED_BUNDLE => match field(4, 2)? {
            1 => {
                return Err(Unreadable::because("its compressed bundle is too old to have a size"));
            }
            2 => field(8, 4)?,
            _ => field(8, 8)?,
        },
        ELF => {
            let (sections, size, count) = (field(40, 8)?, field(58, 2)?, field(60, 2)?);
            let segments = field(32, 8)? + field(54, 2)? * field(56, 2)?;
            // The linkers of both vendors put these tables last.
            segments.max(sections + size * count)
        }
        _ if BUNDLE.starts_with(&magic) => {
            let (mut at, mut end) = (BUNDLE.len() + 8, 0);
            for _ in 0..field(BUNDLE.len(), 8)? {
                end = end.max(field(at, 8)? + field(at + 8, 8)?);
                at += 24 + field(at + 16, 8)?;
            }
            end.max(at)
        }
        _ => return Ok(None),
    }))
}

/// The image in `file` that a simulator of `arch` runs, with all its kernels and variables. PTX
/// takes its counts of registers from the machine code beside it.
pub fn simulated(file: &[u8], arch: &str) -> Result<Module, Fault> {
    let images = container::images(file)?;
    let fitting = fitting(&images, arch);
    let Some(on_gpu) = fitting.first() else {
        let help = format!("build it for {arch} too, or choose a backend that it is built for");
        return Err(no_code("the module", &images, arch).help(help));
    };
    let Some(image) = fitting.iter().find(|image| image.format != Format::Cubin) else {
        let why = format!("the module has only machine code, and sim:{arch} runs PTX");
        let help = format!("have nvcc keep the PTX: {}", flag_for_ptx(arch));
        return Err(Fault::new(Kind::Unsupported, why).help(help));
    };
    let bytes = image.bytes()?;
    let Contents { mut kernels, variables } = Contents::of(image.format, &bytes)?;
    let machine_code = (on_gpu.format == Format::Cubin).then(|| on_gpu.bytes()).transpose()?;
    for kernel in &mut kernels {
        kernel.name = names::readable(&kernel.lowered);
        let compiled = machine_code.as_ref().map(|bytes| cubin::kernel(bytes, &kernel.lowered));
        if let Some(compiled) = compiled.transpose()?.flatten() {
            (kernel.usage, kernel.static_shared) = (compiled.usage, compiled.static_shared);
        }
    }
    let warnings = Vec::from_iter(other_code(&image.title(), &on_gpu.title()));
    let ptxas = PtxasOptions::parse(&image.ptxas_options);
    Ok(Module { image: bytes, kernels, symbols: variables, warnings, ptxas, ..Module::default() })
}

/// The kernels of every image in `file` that can be read, whatever its architecture.
pub fn kernels(file: &[u8]) -> Vec<Kernel> {
    let contents = |image: &container::Image| Contents::of(image.format, &image.bytes().ok()?).ok();
    let images = container::images(file).unwrap_or_default();
    images.iter().filter_map(contents).flat_map(|contents| contents.kernels).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const CODE_OBJECT: &[u8] = include_bytes!("../../../fuzz/seeds/code_object/gfx942.hsaco");

    fn length_of(memory: &[u8]) -> Result<Option<usize>, Unreadable> {
        length(&mut |at, size| Some(memory.get(at..)?.get(..size)?.to_vec()))
    }

    #[test]
    fn an_image_ends_where_its_headers_say_whatever_follows_it() {
        let words = [1, 64, CODE_OBJECT.len() as u64, 8, 0].map(u64::to_le_bytes);
        let bundle = [BUNDLE, words.as_flattened(), CODE_OBJECT].concat();
        for image in [CODE_OBJECT, &bundle] {
            assert_eq!(length_of(&[image, &[7; 99]].concat()).unwrap(), Some(image.len()));
            assert_eq!(simulated(image, "gfx942").unwrap().image, CODE_OBJECT);
            assert_eq!(
                simulated(image, "gfx90a").unwrap_err().summary,
                "the module has no code for gfx90a: it holds code object for gfx942"
            );
        }
        assert_eq!(length_of(b".version 8.0").unwrap(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_damage_gives_a_panic_or_an_absurd_length(
            magic in prop::sample::select(vec![ELF, FATBIN, BUNDLE, COMPRESSED_BUNDLE]),
            rest in prop::collection::vec(prop_oneof![4 => Just(0u8), 1 => any::<u8>()], 0..200),
        ) {
            let length = length_of(&[magic, &rest].concat());
            prop_assert!(length.ok().flatten().is_none_or(|length| length <= 4 * LARGEST));
        }
    }
}
