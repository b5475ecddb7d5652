//! Holds every form of the matrix instructions to what a GPU made of the same seeded inputs.
//!
//! hardware/record_matrix.py wrote `recorded`. Each line has the CRC-32 of a form's first results,
//! which the tests check, and that of a million, which `--ignored` checks.

mod form;
mod inputs;

use form::Form;
use warpdiff_hal::{Architecture, PtxasOptions};
use warpdiff_ptxsim::Executable;
use warpdiff_simt::{Buffer, Launch, Memory, Options};

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Sample,
    All,
}

/// The CRC-32 of a form's results, or what went wrong.
fn run(form: &Form, extent: Extent) -> Result<u32, String> {
    let bytes = if extent == Extent::All { form.register_bytes() << 20 } else { 4 << 13 };
    let cases = bytes.div_ceil(form.bytes('d'));
    let mut results = vec![0; cases * form.bytes('d')];
    let mut memory = Memory::default();
    let mut place = |bytes: &Vec<u8>| {
        let size = bytes.len().max(1);
        let buffer = Buffer { name: "matrix", size, element: 4, read_only: false, tracked: false };
        let address = memory.allocate(buffer).unwrap();
        memory.write(address, bytes).unwrap();
        address
    };
    let addresses = Vec::from_iter(form.inputs(cases).iter().chain([&results]).map(&mut place));
    let arguments = Vec::from_iter(addresses.iter().map(|address| address.to_le_bytes().to_vec()));

    let sm_90 = Architecture::named("sm_90").unwrap();
    let executable =
        Executable::load(form.ptx().as_bytes(), PtxasOptions::default(), sm_90).unwrap();
    let options = Options {
        sanitize: extent == Extent::Sample,
        poison: 0xdead_beef,
        schedule: 0,
        footprint: false,
    };
    let (grid, block) = ([cases as u32, 1, 1], [form.threads() as u32, 1, 1]);
    let launch = Launch { grid, block, shared: 0, options };
    let completion = executable.launch("form", &launch, &arguments, &memory).unwrap();
    if let Some(incident) = completion.findings.into_iter().chain(completion.failure).next() {
        return Err(incident.message);
    }
    if let [approximation, ..] = &executable.approximations()[..] {
        return Err(format!("approximates {approximation}"));
    }
    memory.read(addresses[4], &mut results).unwrap();
    let mut crc = flate2::Crc::new();
    crc.update(&results);
    Ok(crc.sum())
}

fn check(recording: &str, extent: Extent) {
    let lines = Vec::from_iter(recording.lines().filter(|line| !line.starts_with('#')));
    assert!(!lines.is_empty());
    let differing = lines.iter().filter_map(|line| {
        let [sample, all, form] = Vec::from_iter(line.splitn(3, ' '))[..] else { panic!("{line}") };
        let want = u32::from_str_radix(if extent == Extent::All { all } else { sample }, 16);
        let got = run(&Form::parse(form), extent);
        (got != Ok(want.unwrap())).then(|| format!("{form}\n    {got:08x?}"))
    });
    let differing = Vec::from_iter(differing);
    assert!(differing.is_empty(), "{} differ:\n{}", differing.len(), differing.join("\n"));
}

macro_rules! families {
    ($($family:ident),*) => {$(
        mod $family {
            const RECORDING: &str = include_str!(concat!("recorded/", stringify!($family), ".txt"));

            #[test]
            fn gives_the_gpus_bits() {
                super::check(RECORDING, super::Extent::Sample);
            }

            #[test]
            #[ignore = "takes minutes"]
            fn gives_the_gpus_bits_for_a_million_results() {
                super::check(RECORDING, super::Extent::All);
            }
        }
    )*};
}

families!(mma, sparse_mma, mma_in_context, wmma, wmma_memory, moves);
families!(wgmma, wgmma_offsets, sparse_wgmma);
