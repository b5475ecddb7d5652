//! Feeds any bytes to each parser that warpdiff has of its own. None may panic, hang or take much
//! memory. Each function says whether its input was accepted.
//!
//! `cargo +nightly fuzz run TARGET fuzz/corpus/TARGET fuzz/seeds/TARGET` fuzzes one. Built without
//! cargo-fuzz, a target runs the files that it is given.
//!
//! Internal to warpdiff: this API may change in any release.

use warpdiff_amdsim::{Disassembler, Executable};
use warpdiff_cxx::lexer::{self, Token};
use warpdiff_cxx::strip;
use warpdiff_cxx::{calls, diagnostics};
use warpdiff_hal::{Architecture, Side, SourceFile, Sources};

#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $crate::$name(bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            for file in std::env::args().skip(1) {
                println!("{file}: accepted: {}", $crate::$name(&std::fs::read(&file)?));
            }
            Ok(())
        }
    };
}

/// A spec's expression, which is also evaluated.
pub fn expression(bytes: &[u8]) -> bool {
    std::str::from_utf8(bytes).is_ok_and(warpdiff_suite::has_value)
}

/// The body of a message to or from a worker.
pub fn protocol(bytes: &[u8]) -> bool {
    warpdiff_worker::is_message(&[&(bytes.len() as u64).to_le_bytes(), bytes].concat())
}

/// The record in a dump of `exec`.
pub fn dump(bytes: &[u8]) -> bool {
    warpdiff_engine::is_run(bytes)
}

/// A tensor's name, which is also tried as a pattern. This says whether it gives a step.
pub fn tensor_name(bytes: &[u8]) -> bool {
    std::str::from_utf8(bytes).is_ok_and(|name| {
        let is_pattern = warpdiff_engine::NamedTolerance::new(name, Default::default()).is_ok();
        warpdiff_engine::has_step(name) && is_pattern
    })
}

/// A file of tensors in any format, whose small tensors are also read.
pub fn tensor_file(bytes: &[u8]) -> bool {
    use warpdiff_numerics::files::{Contents, Stored, open_bytes};
    let loads = |stored: &Stored| stored.description.byte_len() > 1 << 16 || stored.load().is_ok();
    open_bytes(bytes).is_ok_and(|contents| match contents {
        Contents::Array(stored) => loads(&stored),
        Contents::Named(named) => {
            let first = named.tensors.iter().take(100);
            first.filter(|(_, stored)| !stored.as_ref().is_ok_and(loads)).count() == 0
        }
    })
}

/// A program's debugging information, or a kernel's lowered name. This says whether it gives a type.
pub fn host_types(bytes: &[u8]) -> bool {
    warpdiff_runtime::types::has_types(bytes)
}

/// A demangled declaration, against a call with one argument of each form.
pub fn declaration(bytes: &[u8]) -> bool {
    use warpdiff_hal::{Argument, Call, Place, Success};
    let buffer = Argument::Buffer { name: "x".into(), dtype: None, on_host: false };
    let pointers = Argument::Pointers { targets: vec![buffer.clone()], on_host: false };
    let call = Call {
        function: "f".into(),
        arguments: vec![buffer, pointers, Argument::Struct(vec![Argument::Null]), Argument::Stream],
        success: Success::ByType,
        place: Place { file: "f.kernel.toml".into(), line: 1 },
    };
    let text = String::from_utf8_lossy(bytes).trim_end().to_owned();
    _ = calls::recorded(0, &call, &[format!("warpdiff_entry::wd_type<{text}>()")]);
    calls::parameters(&text).is_some_and(|parameters| calls::fit(&call, &parameters).is_ok())
}

/// A runner's JSON report.
pub fn report(bytes: &[u8]) -> bool {
    warpdiff_results::read_json(&String::from_utf8_lossy(bytes)).is_ok()
}

/// A compiler's log. Any text is one, so this says whether it has an error.
pub fn compiler_log(bytes: &[u8]) -> bool {
    let log = String::from_utf8_lossy(bytes);
    _ = (diagnostics::search_list(&log), warpdiff_cxx::depfile::prerequisites(&log));
    let said = diagnostics::parse(log.lines());
    said.iter().any(|diagnostic| diagnostic.is_error())
}

/// C++ source. Any text is cut into tokens, so this says whether every quote is closed.
pub fn source(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    for directive in lexer::scan(&text).filter(Token::is_directive) {
        lexer::directive(&text, &directive).iter().for_each(|token| _ = token.contents());
    }
    let files = vec![SourceFile { path: "/k.cu".into(), text: text.to_string() }];
    let (sources, build) = (Sources { files, include: Vec::new() }, Default::default());
    let scan = warpdiff_cxx::port::PortScan::of(&sources, &build);
    _ = [32, 64].map(|lanes| (scan.lane_edits(&build, lanes), scan.lane_misfit(lanes)));
    lexer::flat(&text).all(|token| !matches!(&*token.text, "\"" | "'"))
}

/// Source that gets a probe before each statement, for coverage. This says whether no line moved.
pub fn probed_source(bytes: &[u8]) -> bool {
    warpdiff_cxx::probes::keeps_lines(&String::from_utf8_lossy(bytes))
}

/// Preprocessed source, as the cpu backends rewrite it. This says whether no line moved.
pub fn host_source(bytes: &[u8]) -> bool {
    warpdiff_cpu::rewriting_keeps_lines(&String::from_utf8_lossy(bytes))
}

/// A program, whose kernels are listed and whose host code is set aside. This says whether it has
/// a kernel.
pub fn program(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let files = vec![SourceFile { path: "/k.cu".into(), text }];
    let sources = Sources { files, include: Vec::new() };
    let kernels = strip::Kernels::of(&sources, &Default::default());
    let signatures = (0..kernels.headings().count()).map(|index| kernels.signature(index));
    let names: Vec<_> = signatures.map(|kernel| kernel.heading.expression).collect();
    strip::first_attempt(&sources, &names);
    for launcher in kernels.headings().flat_map(|kernel| kernels.launchers_of(&kernel.name)) {
        for launch in &launcher.launches {
            let constant = |name: &str| kernels.constant(name);
            let scope =
                warpdiff_cxx::formula::Scope::new(&launcher.code[..launch.position], &constant);
            launch.configuration.iter().for_each(|words| _ = scope.dimensions(words));
        }
    }
    !names.is_empty()
}

/// A compiled module of either vendor, in any container.
pub fn code_object(bytes: &[u8]) -> bool {
    use warpdiff_image::embedded;

    struct Nothing;

    impl Disassembler for Nothing {
        fn instruction(&self, _: &[u8]) -> Option<(String, usize)> {
            Some(("s_endpgm".into(), 1024))
        }
    }
    let simulated =
        Executable::load(bytes, Architecture::default_for(Side::Hip), 1 << 32, &Nothing).is_ok();
    _ = embedded::length(&mut |at, size| Some(bytes.get(at..)?.get(..size)?.to_vec()));
    _ = ["sm_90", "gfx942"].map(|arch| embedded::simulated(bytes, arch));
    _ = warpdiff_runtime::linkage::check_file("a program".as_ref(), bytes);
    warpdiff_image::prebuilt::is_module(bytes) & simulated
}

/// Instructions as the disassembler spells them, one on each line.
pub fn instruction(bytes: &[u8]) -> bool {
    let (text, mut simulators) = (String::from_utf8_lossy(bytes), Architecture::simulators());
    simulators.retain(|arch| arch.simulated_machine.is_some());
    let pairs = text.lines().flat_map(|line| simulators.iter().map(move |&arch| (line, arch)));
    pairs.filter(|&(line, arch)| warpdiff_amdsim::decodes(line, arch)).count() > 0
}

/// A table of the instructions that `doctor --qualify` tries.
pub fn instruction_table(bytes: &[u8]) -> bool {
    warpdiff_qualify::read_table(&String::from_utf8_lossy(bytes), "gfx942").is_ok()
}

/// PTX, whose kernels are also decoded. This says whether all their instructions are implemented.
pub fn ptx(bytes: &[u8]) -> bool {
    let architecture = Architecture::default_for(Side::Cuda);
    warpdiff_ptxsim::Executable::load(bytes, Default::default(), architecture).is_ok_and(|loaded| {
        loaded.module().kernels();
        loaded.unsupported().is_ok_and(|unsupported| unsupported.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, TestRng, TestRunner};
    use std::cell::Cell;

    /// Damages each seed in a few places. Some must still be accepted and some refused, or the
    /// damage never reached the parser's depths.
    fn survives(target: fn(&[u8]) -> bool, seeds: Vec<&'static [u8]>, alphabet: Vec<u8>) {
        let edit = (any::<Index>(), 0..3usize, prop::collection::vec(select(alphabet), 0..3));
        let inputs = (select(seeds), prop::collection::vec(edit, 1..4));
        let config = Config { cases: 20_000, failure_persistence: None, ..Config::default() };
        let (rng, accepted) = (TestRng::deterministic_rng(config.rng_algorithm), Cell::new(0));
        let outcome = TestRunner::new_with_rng(config, rng).run(&inputs, |(seed, edits)| {
            let mut bytes = seed.to_vec();
            for (at, removed, added) in edits {
                let at = at.index(bytes.len() + 1);
                // In a binary, a change of length would only ever move everything out of place.
                let removed = if seed.is_ascii() { removed } else { added.len() };
                bytes.splice(at..bytes.len().min(at + removed), added);
            }
            accepted.set(accepted.get() + u32::from(target(&bytes)));
            Ok(())
        });
        outcome.unwrap();
        assert!((500..19_500).contains(&accepted.get()), "{} were accepted", accepted.get());
    }

    #[test]
    fn a_damaged_code_object_is_read_or_refused() {
        let seed = include_bytes!("../seeds/code_object/gfx942.hsaco");
        survives(super::code_object, vec![seed], vec![0, 1, 0x40, 0x7f, 0x80, 0xff]);
    }

    #[test]
    fn damaged_ptx_is_decoded_or_refused() {
        let seed = include_bytes!("../seeds/ptx/forms.ptx");
        assert!(super::ptx(seed));
        survives(super::ptx, vec![seed], b"0123468rdpv%.,;:|!-+_{}[]()<> ".to_vec());
    }

    #[test]
    fn a_damaged_table_of_instructions_is_read_or_refused() {
        let seed = include_bytes!("../seeds/instruction_table/dots.toml");
        assert!(super::instruction_table(seed));
        survives(super::instruction_table, vec![seed], b"<>/_x+0189adf ".to_vec());
    }

    #[test]
    fn damaged_debugging_information_gives_sound_types_or_none() {
        let seed = include_bytes!("../seeds/host_types/kernel.so");
        survives(super::host_types, vec![seed], vec![0, 1, 0x13, 0x40, 0x7f, 0x80, 0xff]);
    }

    #[test]
    fn a_damaged_name_of_a_tensor_has_a_step_or_none() {
        let seed = include_bytes!("../seeds/tensor_name/layer");
        assert!(super::tensor_name(seed));
        survives(super::tensor_name, vec![seed], b"0123456789/._-*?\\[".to_vec());
    }

    #[test]
    fn a_damaged_file_of_torch_save_is_read_or_refused() {
        let seed = include_bytes!("../seeds/tensor_file/small.pt");
        assert!(super::tensor_file(seed));
        survives(super::tensor_file, vec![seed], b"\x00\x01\x02\x7f\xff(KJhqtuR\x85".to_vec());
    }

    #[test]
    fn a_damaged_declaration_is_read_or_refused() {
        let seed = include_bytes!("../seeds/declaration/launcher.txt");
        assert!(super::declaration(seed));
        survives(super::declaration, vec![seed], b"<>()[],*& ".to_vec());
    }

    #[test]
    fn a_damaged_report_is_read_or_refused() {
        let seed = include_bytes!("../seeds/report/failure.json");
        survives(super::report, vec![seed], b"019.e-\" ,".to_vec());
    }

    #[test]
    fn damaged_source_is_cut_into_tokens() {
        let seed = include_bytes!("../seeds/source/literals.cu");
        survives(super::source, vec![seed], b"\"'\\\n/*#R()<>1".to_vec());
    }

    #[test]
    fn a_lane_that_no_encoding_can_name_is_refused() {
        let decodes = |how| super::instruction(format!("v_mov_b32_dpp v5, v1 {how}").as_bytes());
        for how in ["quad_perm:[3,2,1,0]", "row_shl:15", "row_bcast:31", "row_mirror row_mask:0x3"]
        {
            assert!(decodes(how), "{how}");
        }
        for how in [
            "quad_perm:[-3,2,1,0]",
            "quad_perm:[4,2,1,0]",
            "quad_perm:[1,0]",
            "row_shl:-1",
            "row_xmask:64",
            "row_mirror row_mask:x",
        ] {
            assert!(!decodes(how), "{how}");
        }
    }

    #[test]
    fn a_damaged_instruction_is_decoded_or_refused() {
        let lines = include_str!("../seeds/instruction/lines.txt").lines().map(str::as_bytes);
        survives(super::instruction, lines.collect(), b"0123456789vsa[]:,|-_ ".to_vec());
    }
}
