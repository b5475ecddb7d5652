//! Holds each form of the exact lane-wise instructions to what a GPU gave.
//!
//! `hardware/instructions.py` makes the recording, and describes it. To check a larger one, name
//! its text in `WARPDIFF_RECORDED_INSTRUCTIONS`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::io::Read;
use warpdiff_hal::{Architecture, PtxasOptions};
use warpdiff_ptxsim::Executable;
use warpdiff_simt::{Buffer, Launch, Memory, Options};

const BLOCK: usize = 128;

/// The registers that a form uses in any of these roles, in order, with their widths.
fn registers<'a>(form: &'a str, roles: &str) -> Vec<(&'a str, u32)> {
    let words = form.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter(|word| word.find('_') == Some(1) && roles.contains(&word[..1]));
    let width = |name: &str| match &name[2..] {
        "pred" => 1,
        "i16" | "f16" | "bf16" => 16,
        "i64" | "f64" => 64,
        _ => 32,
    };
    BTreeSet::from_iter(names).into_iter().map(|name| (name, width(name))).collect()
}

fn has_constant(form: &str) -> bool {
    form.split(' ').any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

/// The kernel that runs one case in each thread.
fn kernel(form: &str, cases: usize) -> String {
    let (inputs, outputs) = (registers(form, "abce"), registers(form, "dq"));
    let mut text = format!(
        ".version 8.7 .target sm_90 .address_size 64
        .entry k(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch) {{
        .reg .b32 case, word; .reg .b64 in, out, global, shared; .reg .pred beyond;
        .shared .align 16 .b8 slots[{}];
        mad.lo.u32 case, %ctaid.x, {BLOCK}, %tid.x; setp.ge.u32 beyond, case, {cases}; @beyond ret;
        ld.param.u64 in, [inputs]; mad.wide.u32 in, case, 8, in;
        ld.param.u64 out, [outputs]; mad.wide.u32 out, case, {}, out;
        ld.param.u64 global, [scratch]; mad.wide.u32 global, case, 16, global;
        mov.u64 shared, slots; mad.wide.u32 shared, %tid.x, 16, shared;",
        16 * BLOCK,
        8 * outputs.len(),
    );
    for (name, bits) in registers(form, "abcedqtu") {
        let ty = if bits == 1 { "pred".to_owned() } else { format!("b{bits}") };
        write!(text, ".reg .{ty} {name};").unwrap();
    }
    for ((name, bits), at) in inputs.into_iter().zip((0..).step_by(8 * cases)) {
        text += &match bits {
            1 => format!("ld.global.b32 word, [in+{at}]; setp.ne.b32 {name}, word, 0;"),
            _ => format!("ld.global.b{bits} {name}, [in+{at}];"),
        };
    }
    text += form;
    for ((name, bits), at) in outputs.into_iter().zip((0..).step_by(8)) {
        text += &match bits {
            1 => format!("selp.b32 word, 1, 0, {name}; st.global.b32 [out+{at}], word;"),
            _ => format!("st.global.b{bits} [out+{at}], {name};"),
        };
    }
    text + "}"
}

/// The checksum of a form's outputs, and its approximations.
fn run(form: &str, inputs: &[u8]) -> (String, Vec<String>) {
    let cases = inputs.len().checked_div(8 * registers(form, "abce").len()).unwrap_or(1);
    let architecture = Architecture::named("sm_90").unwrap();
    let ptx = kernel(form, cases);
    let executable =
        Executable::load(ptx.as_bytes(), PtxasOptions::default(), architecture).unwrap();
    let mut outputs = vec![0; 8 * cases * registers(form, "dq").len()];
    let mut memory = Memory::default();
    let addresses = [inputs.len(), outputs.len(), 16 * cases].map(|size| {
        let buffer = Buffer { name: "data", size, element: 8, read_only: false, tracked: false };
        memory.allocate(buffer).unwrap()
    });
    memory.write(addresses[0], inputs).unwrap();
    memory.write(addresses[1], &outputs).unwrap();
    let launch = Launch {
        grid: [cases.div_ceil(BLOCK) as u32, 1, 1],
        block: [BLOCK as u32, 1, 1],
        shared: 0,
        options: Options { sanitize: false, poison: 0xdead_beef, schedule: 0, footprint: false },
    };
    let arguments = addresses.map(|address| address.to_le_bytes().to_vec());
    let completion = executable.launch("k", &launch, &arguments, &memory).unwrap();
    assert_eq!(completion.failure, None, "{form}");
    memory.read(addresses[1], &mut outputs).unwrap();
    let mut checksum = flate2::Crc::new();
    checksum.update(&outputs);
    (format!("{:08x}", checksum.sum()), executable.approximations())
}

fn recording() -> String {
    if let Some(path) = std::env::var_os("WARPDIFF_RECORDED_INSTRUCTIONS") {
        return std::fs::read_to_string(path).unwrap();
    }
    let packed = &include_bytes!("../../recorded/instructions.zst")[..];
    let mut text = String::new();
    ruzstd::decoding::StreamingDecoder::new(packed).unwrap().read_to_string(&mut text).unwrap();
    text
}

#[test]
fn each_form_gives_the_recorded_bits_or_says_that_it_may_not() {
    let recording = recording();
    let (mut inputs, mut equal, mut excused, mut wrong) = (Vec::new(), 0, Vec::new(), Vec::new());
    for line in recording.lines() {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("#", _) => {}
            ("inputs", _) => inputs.clear(),
            ("row", values) => inputs.extend(
                values
                    .split(' ')
                    .flat_map(|hex| u64::from_str_radix(hex, 16).unwrap().to_le_bytes()),
            ),
            (recorded, form) => match run(form, &inputs) {
                (checksum, _) if checksum == recorded => equal += 1,
                // Only a form with a constant is excused. Every f64 sum meets two NaNs here, and
                // that doubt would hide any fault in it.
                (_, doubts) if !doubts.is_empty() && has_constant(form) => excused.push(form),
                _ => wrong.push(form),
            },
        }
    }
    println!("{equal} forms are equal; these differ, and say so:\n{}", excused.join("\n"));
    assert!(wrong.is_empty(), "these differ from the GPU:\n{}", wrong.join("\n"));
    assert!(excused.len() * 100 < equal, "too many are in doubt");
}
