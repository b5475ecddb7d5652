//! The other vendor's host API, in terms of this one's: which names and headers a file needs.

use super::Language;
use crate::compile::has_word;
use crate::cuda::vote_macro;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use warpdiff_cxx::headers::{Header, Headers};
use warpdiff_cxx::renames::host::{self, LIBRARIES, towards};
use warpdiff_cxx::renames::{HIPCUB_HEADER, Rename};
use warpdiff_cxx::{embed_headers, inputs, lexer};
use warpdiff_hal::{Side, Unit};

/// What CUDA source needs on the HIP side, beyond what its kernels do.
pub(super) const FOR_HIP: Headers = embed_headers!("whole/hip": "warpdiff/cuda_host.h"; empty:);

/// What HIP source needs on the CUDA side, likewise.
pub(super) const FOR_CUDA: Headers = embed_headers!("whole/cuda": "warpdiff/hip_host.h"; empty:);

/// Declarations that a toolkit has in packages of their own, for one that lacks those.
pub(super) const ABSENT: Headers =
    embed_headers!("whole/absent": "cuda_profiler_api.h", "nvrtc.h"; empty:);

/// Where they go, in a file's scratch folder. nvcc searches it last.
pub(crate) const ABSENT_FOLDER: &str = "absent";

const CUDA_HOST: &str = "#include <warpdiff/cuda_host.h>\n";
const HIP_HOST: &str = "#include <hip/hip_runtime.h>\n";

/// The headers that stand for the whole runtime, on the side that lacks them.
const RUNTIME_ON_HIP: Headers = &[
    ("builtin_types.h", CUDA_HOST),
    ("cuda.h", CUDA_HOST),
    ("cuda_fp16.h", "#include <hip/hip_fp16.h>\n"),
    ("cuda_profiler_api.h", CUDA_HOST),
    ("cuda_runtime.h", CUDA_HOST),
    ("cuda_runtime_api.h", CUDA_HOST),
    ("driver_types.h", CUDA_HOST),
    ("library_types.h", CUDA_HOST),
    ("vector_functions.h", CUDA_HOST),
    ("vector_types.h", CUDA_HOST),
];
const RUNTIME_ON_CUDA: Headers = &[
    ("hip/hip_runtime_api.h", HIP_HOST),
    ("hip/hip_vector_types.h", HIP_HOST),
    ("hip/driver_types.h", HIP_HOST),
];

/// The headers that declare CUDA's names and HIP's, besides the libraries' own first ones.
const DECLARING: (&[&str], &[&str]) = (
    &[
        "cuda_runtime_api.h",
        "cuda_runtime.h",
        "driver_types.h",
        "driver_functions.h",
        "library_types.h",
        "texture_types.h",
        "channel_descriptor.h",
        "cuda.h",
        "cublas_api.h",
    ],
    &[
        "hip/hip_runtime_api.h",
        "hip/driver_types.h",
        "hip/library_types.h",
        "hip/texture_types.h",
        "hip/surface_types.h",
        "hip/amd_detail/amd_channel_descriptor.h",
        "hip/amd_detail/amd_hip_complex.h",
        "hipblas-common/hipblas-common.h",
    ],
);

/// What one file gets.
#[derive(Default)]
pub(super) struct Twins {
    /// The side that it is built for, unless renames are off.
    side: Option<Side>,
    pub renames: Vec<Rename>,
    /// The macros that make them.
    pub macros: String,
    /// The other vendor's headers whose twins are installed, and a text that includes each twin.
    pub forwards: Vec<(&'static str, String)>,
    has_hipcub: bool,
}

impl Twins {
    /// `installed` are the folders that the compiler searches unasked.
    pub fn of(unit: &Unit, entry: Option<&str>, side: Side, installed: &[PathBuf]) -> Self {
        if side == Side::Hip && !unit.build.compat {
            return Self::default();
        }
        let named = inputs::named_folders(&unit.build.flags);
        let folders = [&unit.sources.include, &named, installed].concat();
        let find = |name: &str| folders.iter().map(|it| it.join(name)).find(|it| it.is_file());
        let text = |name: &str| match find(name) {
            Some(file) => Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned()),
            None => Some(ABSENT.iter().find(|it| side == Side::Cuda && it.0 == name)?.1.to_owned()),
        };
        let texts = || unit.sources.files.iter().map(|file| &*file.text).chain(entry);
        let is_named = |header: &str| texts().any(|text| text.contains(header));

        let (mut renames, mut forwards) = (Vec::new(), Vec::new());
        let mut declaring = Vec::from(towards(side, DECLARING).1);
        for (from, to) in LIBRARIES.iter().map(|library| towards(side, library.headers)) {
            // One library's header may include another's, so a source can use it unnamed.
            let Some(&to) = to.iter().find(|name| text(name).is_some()) else { continue };
            declaring.push(to);
            for &from in from {
                forwards.push((from, format!("#include <{to}>\n")));
                renames.extend(is_named(from).then(|| Rename { from: from.into(), to: to.into() }));
            }
        }
        let declared = LazyCell::new(|| {
            let mut words = HashSet::new();
            for text in declaring.iter().filter_map(|name| text(name)) {
                words.extend(
                    lexer::flat(&text).filter(|it| it.is_word()).map(|it| it.text.into_owned()),
                );
            }
            words
        });
        let (names, mut macros) = host::macros(texts(), side, &|name| declared.contains(name));
        renames.extend(names.into_iter().filter(|rename| has_word(unit.sources, &rename.from)));
        if let Some(name) = vote_macro(unit.sources).filter(|_| side == Side::Cuda) {
            macros += &format!("#define {name}\n");
        }
        Self {
            side: Some(side),
            renames,
            macros,
            forwards,
            has_hipcub: find(HIPCUB_HEADER).is_some(),
        }
    }

    /// The headers of ours that it needs. They replace any of the same names that a kernel gets.
    pub fn headers(&self) -> Vec<Header> {
        match self.side {
            None => Vec::new(),
            Some(Side::Cuda) => [FOR_CUDA, RUNTIME_ON_CUDA].concat(),
            Some(Side::Hip) if self.has_hipcub => {
                [FOR_HIP, RUNTIME_ON_HIP, crate::hip::cub::HEADERS].concat()
            }
            Some(Side::Hip) => [FOR_HIP, RUNTIME_ON_HIP].concat(),
        }
    }

    /// The header that gives a `.cu` file what nvcc includes unasked.
    pub fn prelude(&self, language: Language) -> Option<&'static str> {
        (self.side == Some(Side::Hip) && language == Language::Gpu).then_some(FOR_HIP[0].0)
    }
}
