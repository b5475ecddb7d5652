//! What the flags of NVRTC, nvcc, hiprtc and hipcc mean for the host's compiler.

use crate::host_compiler::CompilerFamily;
use warpdiff_hal::{Build, Side};

/// Flags that change no result, or nothing that the host can model.
const HARMLESS: &[&str] = &[
    "-w",
    "-G",
    "-dopt",
    "-restrict",
    "-lineinfo",
    "-default-device",
    "-rdc",
    "-fgpu-rdc",
    "-fno-gpu-rdc",
    "-arch",
    "-gpu-architecture",
    "-gencode",
    "-generate-code",
    "-forward-unknown-to-host-compiler",
    "-ccbin",
    "-compiler-bindir",
    "-fPIC",
    "-fPIE",
    "-fvisibility",
    "-offload-arch",
    "-maxrregcount",
    "-device-debug",
    "-generate-line-info",
    "-disable-warnings",
    "-diag-suppress",
    "-device-int128",
    "-device-as-default-execution-space",
    "-extra-device-vectorization",
    "-expt-relaxed-constexpr",
    "-expt-extended-lambda",
    "-extended-lambda",
    "-munsafe-fp-atomics",
    "-mno-unsafe-fp-atomics",
    "-mwavefrontsize64",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-funroll-loops",
];

/// Flags whose value may be the next word.
const VALUED: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "-include",
    "-ccbin",
    "-generate-code",
    "-define-macro",
    "-undefine-macro",
    "-std",
    "-fmad",
    "-ftz",
    "-prec-div",
    "-prec-sqrt",
    "-arch",
    "-gpu-architecture",
    "-gencode",
    "-maxrregcount",
    "-diag-suppress",
    "-Xptxas",
    "-Xcompiler",
    "-mllvm",
];

/// Clang's relaxations of IEEE 754, which g++ spells alike. Their order matters.
const RELAXATIONS: &[&str] = &[
    "fast-math",
    "finite-math-only",
    "unsafe-math-optimizations",
    "associative-math",
    "reciprocal-math",
    "signed-zeros",
];

/// A build's flags and defines, translated for the host's compiler.
#[derive(Debug, Default)]
pub(super) struct Flags {
    /// `-D`, `-U` and `-include`, in order.
    pub macros: Vec<String>,
    pub warnings: Vec<String>,
    side_macros: Vec<&'static str>,
    standard: Option<&'static str>,
    contract: Option<&'static str>,
    flush: Option<bool>,
    /// `--use_fast_math`, which unlike `-ffast-math` keeps NaNs and the order of operations.
    fast_intrinsics: bool,
    relaxations: Vec<String>,
}

impl Flags {
    pub fn of(build: &Build, side: Side) -> Self {
        let side_macros = match (side, build.compat) {
            (Side::Cuda, _) => vec!["-DWARPDIFF_HIP=0", "-DWARPDIFF_CUDA_NAMES=1"],
            (Side::Hip, true) => vec!["-DWARPDIFF_HIP=1", "-DWARPDIFF_CUDA_NAMES=1"],
            (Side::Hip, false) => vec!["-DWARPDIFF_HIP=1", "-DWARPDIFF_CUDA_NAMES=0"],
        };
        let macros =
            build.defines.iter().map(|(name, value)| format!("-D{name}={value}")).collect();
        let mut flags = Self { side_macros, macros, ..Self::default() };
        let mut words = build.flags.iter().map(String::as_str);
        while let Some(word) = words.next() {
            // NVIDIA's flags each have a spelling with one dash and one with two.
            let flag = word.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(word);
            let (name, value) = if VALUED.contains(&flag) {
                (flag, words.next().unwrap_or_default())
            } else if flag.starts_with("-D") || flag.starts_with("-U") {
                flag.split_at(2)
            } else {
                flag.split_once(['=', ' ']).unwrap_or((flag, ""))
            };
            if flags.apply(name, value.trim()).is_none() {
                flags.warnings.push(format!("the flag `{word}` has no effect on the cpu backends"));
            }
        }
        flags
    }

    /// `None` for a flag that is not understood, or whose effect the host can't give.
    fn apply(&mut self, name: &str, value: &str) -> Option<()> {
        let relaxation = name.strip_prefix("-fno-").or(name.strip_prefix("-f"));
        match (name, value) {
            ("-D" | "-define-macro", _) => self.macros.push(format!("-D{value}")),
            ("-U" | "-undefine-macro", _) => self.macros.push(format!("-U{value}")),
            ("-include", _) => self.macros.extend([name, value].map(String::from)),
            ("-std", _) => {
                self.standard = Some(match value.split_once("++")?.1 {
                    // The headers need C++17, which accepts nearly all older code.
                    "03" | "11" | "14" | "17" => "-std=c++17",
                    "20" | "2a" => "-std=c++20",
                    "23" | "2b" => "-std=c++2b",
                    _ => return None,
                })
            }
            ("-fmad", "false") | ("-ffp-contract", "off") => self.contract = Some("off"),
            ("-ffp-contract", "on") => self.contract = Some("on"),
            ("-fmad", "true") | ("-ffp-contract", "fast" | "fast-honor-pragmas") => {
                self.contract = None
            }
            ("-ftz", _) => self.flush = Some(value.parse().ok()?),
            ("-fgpu-flush-denormals-to-zero" | "-fcuda-flush-denormals-to-zero", _) => {
                self.flush = Some(true)
            }
            ("-fno-gpu-flush-denormals-to-zero", _) => self.flush = Some(false),
            ("-use_fast_math", _) => self.fast_intrinsics = true,
            ("-prec-div" | "-prec-sqrt", "true") | ("-Xptxas", _) => {}
            ("-Ofast", _) => self.relaxations.push("-ffast-math".to_owned()),
            _ if relaxation.is_some_and(|relaxation| RELAXATIONS.contains(&relaxation)) => {
                self.relaxations.push(name.to_owned())
            }
            _ if HARMLESS.contains(&name) => {}
            _ if ["-O", "-W", "-g"].iter().any(|prefix| name.starts_with(prefix)) => {}
            _ => return None,
        }
        Some(())
    }

    /// Whether subnormal numbers are taken as zero.
    pub fn flush(&self) -> bool {
        self.flush.unwrap_or(self.fast_intrinsics)
    }

    /// Whether a multiplication and an addition may become one operation.
    pub fn contracts(&self) -> bool {
        self.contract != Some("off")
    }

    /// Whether `NDEBUG` is undefined. It turns off the checks in HIP's own headers too.
    fn asserts(&self) -> bool {
        let names_it =
            |flag: &&String| flag.split('=').next().and_then(|it| it.get(2..)) == Some("NDEBUG");
        self.macros.iter().rfind(names_it).is_none_or(|flag| !flag.starts_with("-D"))
    }

    /// A line to put before the source. Clang fuses only within a basic block, and the sanitizers'
    /// checks cut those short; with this it also marks what an expression may fuse.
    pub fn preamble(&self, family: CompilerFamily) -> &'static str {
        if family == CompilerFamily::Clang && self.contracts() {
            "#pragma STDC FP_CONTRACT ON\n"
        } else {
            ""
        }
    }

    /// Those for the host's pass of a library. The flags' arithmetic is for device code alone.
    pub fn host_pass_options(&self, family: CompilerFamily) -> Vec<&'static str> {
        let mut options = vec![
            self.standard.unwrap_or("-std=c++17"),
            "-O1",
            "-w",
            "-pipe",
            "-fPIC",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
            "-ffp-contract=off",
            "-Wno-narrowing",
            // The linker then drops the device's functions, which need the emulator.
            "-ffunction-sections",
            "-fdata-sections",
            "-gdwarf-4",
            "-g1",
            if family == CompilerFamily::Gcc { "-fmax-errors=8" } else { "-ferror-limit=8" },
            "-DWARPDIFF_HOST_PASS",
            "-DWARPDIFF_CHECKS_MASKS=0",
        ];
        options.extend(super::instrument::FRAMES.iter().chain(&self.side_macros));
        options
    }

    /// The options that every step takes, and that a precompiled header must share with its users.
    pub fn options(&self, family: CompilerFamily) -> Vec<String> {
        let mut options = vec![
            self.standard.unwrap_or("-std=c++17"),
            // g++ fuses nothing below -O2.
            "-O2",
            "-w",
            "-pipe",
            "-fPIC",
            "-fsigned-char",
            "-fvisibility=hidden",
            "-fno-math-errno",
            "-fno-stack-protector",
            "-fno-threadsafe-statics",
            // Kernels pun types and overflow sums, and the GPUs' compilers let them.
            "-fno-strict-aliasing",
            "-fwrapv",
            "-Wno-narrowing",
            // The vectorisers cost time, and change which products are fused.
            "-fno-tree-vectorize",
            "-fno-tree-slp-vectorize",
            // The relocations between these sections tell what each kernel uses.
            "-ffunction-sections",
            "-fdata-sections",
            "-U_FORTIFY_SOURCE",
        ];
        options.extend(match family {
            CompilerFamily::Gcc => &[
                "-fno-gnu-unique",
                "-fno-section-anchors",
                "-fstack-clash-protection",
                "-ftrack-macro-expansion=0",
                "-fmax-errors=8",
            ][..],
            CompilerFamily::Clang => &["-fno-strict-float-cast-overflow", "-ferror-limit=8"],
        });
        if cfg!(target_arch = "x86_64") && host_fuses() {
            // Tuning for some processors leaves the multiply-adds of loops unfused.
            options.extend(["-mfma", "-mtune=generic"]);
            options
                .extend((family == CompilerFamily::Gcc).then_some("--param=avoid-fma-max-bits=0"));
        }
        options.extend(super::instrument::FRAMES);
        options.extend(&self.side_macros);
        options.push(if self.asserts() {
            "-DWARPDIFF_CHECKS_MASKS=1"
        } else {
            "-DWARPDIFF_CHECKS_MASKS=0"
        });
        options.extend(self.fast_intrinsics.then_some("-DWARPDIFF_FAST_INTRINSICS"));
        options.extend(self.relaxations.iter().map(String::as_str));
        let contract = match (self.contract, family) {
            // g++ before 14 takes `on` to mean `off`.
            (None, _) | (Some("on"), CompilerFamily::Gcc) => "fast",
            (Some(contract), _) => contract,
        };
        options
            .into_iter()
            .map(str::to_owned)
            .chain([format!("-ffp-contract={contract}")])
            .collect()
    }
}

/// Whether this processor has a fused multiply-add.
pub(super) fn host_fuses() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
