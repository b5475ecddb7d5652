//! The spec and the source that carry out a sweep.

use super::Sweep;
use super::function::Function;
use super::number::{hex, key};
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use warpdiff_numerics::Dtype;

/// Threads in a block.
const BLOCK: u64 = 128;
/// Where the samples that are even over the values lie, unless a range says.
const ORDINARY: f64 = 64.0;
/// How many inputs are sampled, where there are too many to try: on the device, and with the host.
const SAMPLES: [u64; 2] = [1 << 26, 1 << 22];

/// A sweep with everything decided.
pub struct Plan {
    pub function: Function,
    /// The type of the inputs and results, which the function's own may be wider than.
    pub dtype: Dtype,
    pub inputs: u64,
    pub sampled: bool,
    pub host_truth: bool,
    keys: [u64; 2],
    values: [f64; 2],
}

impl Plan {
    pub fn new(sweep: &Sweep) -> Result<Self, String> {
        let function = function(sweep)?;
        let dtype = sweep.dtype.unwrap_or(function.dtype);
        if ![Dtype::F64, Dtype::F32, Dtype::F16, Dtype::Bf16].contains(&dtype) {
            return Err(format!("a sweep is over f64, f32, f16 or bf16, not {dtype}"));
        }
        if dtype.size() > function.dtype.size() {
            return Err(format!(
                "`{}` is a function of {}, not {dtype}",
                function.name, function.dtype
            ));
        }
        let (keys, values) = match sweep.range {
            Some([low, high]) if key(dtype, low) > key(dtype, high) => {
                return Err(format!("the range is empty: {low} is above {high}"));
            }
            Some(ends) => {
                let finite = |end: f64| end.clamp(-dtype.max_value(), dtype.max_value());
                (ends.map(|end| key(dtype, end)), ends.map(finite))
            }
            None => ([0, u64::MAX >> (64 - 8 * dtype.size())], [-ORDINARY, ORDINARY]),
        };
        let host_truth = dtype == Dtype::F64 && function.needs_host()?;
        let all = (keys[1] - keys[0]).checked_add(1);
        let all = all.and_then(|each| each.checked_pow(function.arguments as u32));
        let samples = SAMPLES[usize::from(host_truth)];
        let most = sweep.samples.unwrap_or(if host_truth { samples } else { 1 << 32 });
        let all = all.filter(|&all| all <= most);
        let inputs = all.or(sweep.samples).unwrap_or(samples);
        Ok(Self { function, dtype, inputs, sampled: all.is_none(), host_truth, keys, values })
    }

    /// Writes the files, and gives the spec.
    pub fn write(&self, folder: &Path, flags: &[String]) -> std::io::Result<PathBuf> {
        let spec = folder.join("sweep.kernel.toml");
        for (name, text) in [
            ("inputs.h", include_str!("inputs.h")),
            ("kernel.cu", include_str!("kernel.cu")),
            ("truth.cpp", include_str!("truth.cpp")),
            ("settings.h", &self.settings()),
        ] {
            std::fs::write(folder.join(name), text)?;
        }
        std::fs::write(&spec, self.spec(flags)).map(|()| spec)
    }

    fn settings(&self) -> String {
        let Function { name, truth, arguments, source, dtype: own } = &self.function;
        let (ctype, word, fraction, header) = match self.dtype {
            Dtype::F64 => ("double", "Bits", 52, "math.h"),
            Dtype::F32 => ("float", "unsigned", 23, "math.h"),
            Dtype::F16 => ("__half", "Short", 10, "cuda_fp16.h"),
            _ => ("__nv_bfloat16", "Short", 7, "cuda_bf16.h"),
        };
        // Not every vendor's 16-bit type converts unasked.
        let widen = match own {
            _ if own.size() == self.dtype.size() => "(x)",
            Dtype::F32 => "float(x)",
            _ => "double(float(x))",
        };
        let mut text = format!("#pragma once\n#define SWEEP_WIDEN(x) {widen}\n");
        let source = source.iter().map(|path| ("SOURCE", format!("\"{}\"", path.display())));
        let settings = [
            ("FUNCTION", name.clone()),
            ("TRUTH", truth.clone()),
            ("ARGUMENTS", arguments.to_string()),
            ("TYPE", ctype.into()),
            ("TYPE_HEADER", format!("<{header}>")),
            ("WORD", word.into()),
            ("WIDTH", (8 * self.dtype.size()).to_string()),
            ("FRACTION", fraction.to_string()),
            ("FIRST", format!("{}ULL", self.keys[0])),
            ("LAST", format!("{}ULL", self.keys[1])),
            ("LOW", format!("({})", hex(self.values[0]))),
            ("HIGH", format!("({})", hex(self.values[1]))),
            ("SAMPLED", u8::from(self.sampled).to_string()),
            ("HOST_TRUTH", u8::from(self.host_truth).to_string()),
            ("BLOCK", BLOCK.to_string()),
        ];
        for (name, value) in settings.into_iter().chain(source) {
            _ = writeln!(text, "#define SWEEP_{name} {value}");
        }
        text
    }

    fn spec(&self, flags: &[String]) -> String {
        // A JSON list of strings is a TOML one too.
        let flags = serde_json::json!(flags);
        let (given, host) = if self.host_truth {
            let call = r#"{ function = "give", args = ["u64(start)", "u64(count)", "given"] }"#;
            ("count", format!("host = {{ source = \"truth.cpp\", setup = {call} }}"))
        } else {
            ("1", String::new())
        };
        let spec = include_str!("spec.toml").replace("%GIVEN", given).replace("%HOST", &host);
        spec.replace("%BLOCK", &BLOCK.to_string()).replace("%FLAGS", &flags.to_string())
    }
}

fn function(sweep: &Sweep) -> Result<Function, String> {
    let Some((source, truth)) = sweep.source.as_ref().zip(sweep.truth.as_ref()) else {
        return Function::named(&sweep.function);
    };
    let unreadable = |error| format!("can't read {}: {error}", source.display());
    Ok(Function {
        name: sweep.function.clone(),
        dtype: sweep.dtype.unwrap_or(Dtype::F32),
        arguments: sweep.arguments,
        truth: truth.clone(),
        source: Some(source.canonicalize().map_err(unreadable)?),
    })
}
