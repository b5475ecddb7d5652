//! Holds generated programs, dense in what ptxas rewrites, to what a GPU gave.
//!
//! `hardware/programs.py` makes the recording, and describes it.

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;
use std::io::Read;
use warpdiff_hal::{Architecture, PtxasOptions};
use warpdiff_ptxsim::Executable;
use warpdiff_simt::{Buffer, Launch, Memory, Options};

const THREADS: u32 = 128;
const OUTPUT_BYTES: usize = 8 * 8 * THREADS as usize;

struct Program {
    ptx: String,
    options: PtxasOptions,
    checksum: String,
}

/// The inputs, and the programs.
fn recording() -> (Vec<u8>, Vec<Program>) {
    let packed = &include_bytes!("../../recorded/programs.zst")[..];
    let mut text = String::new();
    ruzstd::decoding::StreamingDecoder::new(packed).unwrap().read_to_string(&mut text).unwrap();
    let mut parts = text.split("\nprogram ");
    let (_, words) = parts.next().unwrap().split_once("\ninputs ").unwrap();
    let inputs =
        words.split(' ').flat_map(|hex| u64::from_str_radix(hex, 16).unwrap().to_le_bytes());
    let programs = parts.map(|part| {
        let (head, ptx) = part.split_once('\n').unwrap();
        let (fmad, checksum) = head.split_once(' ').unwrap();
        let options = PtxasOptions { contracts: fmad == "true", optimizes: true };
        Program { ptx: ptx.to_owned(), options, checksum: checksum.to_owned() }
    });
    (inputs.collect(), programs.collect())
}

/// Whether it gives the GPU's bits, and its approximations.
fn run(program: &Program, options: PtxasOptions, inputs: &[u8]) -> (bool, Vec<String>) {
    let architecture = Architecture::named("sm_90").unwrap();
    let executable = Executable::load(program.ptx.as_bytes(), options, architecture).unwrap();
    let (mut memory, mut outputs) = (Memory::default(), [0; OUTPUT_BYTES]);
    let addresses = [inputs, &outputs].map(|bytes| {
        let size = bytes.len();
        let buffer = Buffer { name: "data", size, element: 8, read_only: false, tracked: false };
        let address = memory.allocate(buffer).unwrap();
        memory.write(address, bytes).unwrap();
        address
    });
    let options = Options { sanitize: true, poison: 0xdead_beef, schedule: 0, footprint: false };
    let launch = Launch { grid: [1; 3], block: [THREADS, 1, 1], shared: 0, options };
    let arguments = addresses.map(|address| address.to_le_bytes().to_vec());
    let kernel = &executable.module().functions[0].name;
    let completion = executable.launch(kernel, &launch, &arguments, &memory).unwrap();
    assert_eq!((completion.failure, completion.findings), (None, Vec::new()), "{}", program.ptx);
    memory.read(addresses[1], &mut outputs).unwrap();
    let mut checksum = flate2::Crc::new();
    checksum.update(&outputs);
    (format!("{:08x}", checksum.sum()) == program.checksum, executable.approximations())
}

#[test]
fn each_program_gives_the_recorded_bits_or_says_that_it_may_not() {
    let (inputs, programs) = recording();
    let (mut differing, mut doubtful) = (0, 0);
    for program in &programs {
        let (is_equal, approximations) = run(program, program.options, &inputs);
        assert!(is_equal || !approximations.is_empty(), "this differs:\n{}", program.ptx);
        differing += usize::from(!is_equal);
        doubtful += usize::from(!approximations.is_empty());
    }
    assert!(differing * 50 < programs.len(), "{differing} differ");
    assert!(doubtful * 12 < programs.len(), "{doubtful} are in doubt");
}

#[test]
fn the_recording_tells_ptxas_from_the_ptx_as_it_is_written() {
    let (inputs, programs) = recording();
    let verbatim = PtxasOptions { contracts: false, optimizes: false };
    let differing = programs.iter().filter(|program| !run(program, verbatim, &inputs).0).count();
    assert!(differing * 10 > programs.len(), "only {differing} differ");
}

/// Swaps two of a program's words or lines, or drops one, a few times over.
fn damage(ptx: &str, cuts: &[(Index, Index, u8)]) -> String {
    let (head, body) = ptx.split_at(ptx.find("\tld.global").unwrap());
    let body = cuts.iter().fold(body.to_owned(), |body, (first, second, how)| {
        let separator = if how % 2 == 0 { "\n" } else { "," };
        let mut parts: Vec<_> = body.split(separator).collect();
        let [first, second] = [first, second].map(|index| index.index(parts.len()));
        match how / 2 {
            0 => parts.swap(first, second),
            _ => drop(parts.remove(first)),
        }
        parts.join(separator)
    });
    format!("{head}{body}")
}

#[test]
fn a_damaged_program_is_decoded_or_refused_and_never_panics() {
    let (_, programs) = recording();
    let config = Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (any::<Index>(), vec((any::<Index>(), any::<Index>(), 0..4u8), 1..4));
    let decoded = Cell::new(0);
    let outcome = TestRunner::new(config).run(&cases, |(program, cuts)| {
        let ptx = damage(&program.get(&programs).ptx, &cuts);
        let architecture = Architecture::named("sm_90").unwrap();
        let loaded = Executable::load(ptx.as_bytes(), PtxasOptions::default(), architecture);
        decoded.update(|count| count + u32::from(loaded.and_then(|it| it.unsupported()).is_ok()));
        Ok(())
    });
    assert_eq!(outcome.map_err(|why| why.to_string()), Ok(()));
    assert!(decoded.get() > 500, "too few get past the parser");
}
