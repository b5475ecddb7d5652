//! What a header is, when the snapshot does not have it, and what the host's libraries declare.
//!
//! A library's headers are listed by name unless its folder is unmistakable, since `cublas_utils.h`
//! and `benchmark/config.h` may well be the project's own.

use crate::vendor_headers;
use regex::{Regex, RegexSet};
use std::sync::LazyLock;

/// How a header that is not the user's bears on device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Header {
    /// Every backend has it.
    Core,
    /// Part of this row of [`DEVICE_LIBRARIES`], which is needed where one of its names is used.
    Library(usize),
    /// Part of this row of [`HOST_LIBRARIES`]. It brings in headers that kernels may rely on.
    Host(usize),
    /// The operating system's, or C's.
    System,
    /// Named like the system's but in quotes, so it may be the project's own.
    Ambiguous,
    /// Perhaps the project's own, in a folder that the spec does not list.
    Unknown,
}

/// The standard headers that every backend has.
const STANDARD: &str = r"c(assert|float|inttypes|limits|math|std(def|int|io|lib)|string)
    | (assert|float|inttypes|limits|math|std(bool|def|int|io|lib)|string)\.h
    | algorithm | limits | type_traits | utility";

/// Each library's headers, the names that it declares, and how its macros begin.
const DEVICE_LIBRARIES: &[(&str, &str, &str)] = &[
    (r"cub/.*\.cuh", "cub", "CUB_ CCCL_ _CCCL_"),
    (r"hipcub/.*\.hpp", "(hip)?cub", "HIPCUB_"),
    (r"rocprim/.*\.hpp", "rocprim", "ROCPRIM_"),
    ("thrust/.*", "thrust", "THRUST_"),
    (r"cute/.*\.hpp", "cute", "CUTE_"),
    ("cutlass/.*", r"cutlass | cute | CUTLASS_\w+", "CUTLASS_ CUTE_"),
    (r"ck(_tile)?/.*\.hpp", "ck(_tile)?", "CK_"),
    (r"cuda/[\w/]+ | nv/target", r"cuda | NV_\w+_TARGET", "_LIBCUDACXX_ CCCL_ _CCCL_"),
    (r"mma\.h", "wmma", ""),
    (r"rocwmma/.*\.hpp", "rocwmma", "ROCWMMA_"),
    (
        r"curand_(kernel|normal|uniform|lognormal|poisson|discrete|mtgp32\w*|philox4x32_x)\.h",
        r"curand\w*",
        "CURAND_",
    ),
    (r"(hip|roc)rand(/.*|_kernel\.h)", r"(hip|roc)rand\w*", "HIPRAND_ ROCRAND_"),
    (r"cuComplex\.h | hip/hip_complex\.h", r"(make_)?(cu|hip)\w*Complex | (cu|hip)C\w+", ""),
    (
        r"cuda_(pipeline|awbarrier)(_primitives|_helpers)?\.h",
        r"__(pipeline|mbarrier)_\w+ | nvcuda",
        "",
    ),
    (r"cooperative_groups/memcpy_async\.h", "memcpy_async", ""),
    (r"cuda_fp[46]\.h | hip/hip_fp[46]\.h", r"__(nv|hip)_\w*fp[46]\w*", ""),
    ("array", "std::array", ""),
    ("atomic", r"std::(atomic|memory_order)\w*", "ATOMIC_INT_LOCK ATOMIC_LLONG_LOCK"),
    ("bit", r"std::(bit_\w+|popcount|count[lr]_\w+|rot[lr])", "__cpp_lib_bit"),
    ("complex", "std::complex", ""),
    ("functional", "std::(plus|minus|multiplies|less|greater|equal_to|invoke)", ""),
    ("initializer_list", "std::initializer_list", ""),
    ("numeric", "std::(gcd|lcm|accumulate|iota)", "__cpp_lib_gcd"),
    ("optional", "std::(optional|nullopt)", "__cpp_lib_optional"),
    ("tuple", r"std::(tuple\w*|make_tuple|tie|apply)", "__cpp_lib_apply"),
];

/// Each library's headers, and how its macros begin.
const HOST_LIBRARIES: &[(&str, &str)] = &[
    (
        r"any | barrier | bitset | c(complex|ctype|errno|fenv|locale|setjmp|signal|stdarg|stdbool)
        | c(time|uchar|wchar|wctype) | charconv | chrono | codecvt | compare | concepts
        | condition_variable | coroutine | deque | exception | execution | expected | filesystem
        | format | (forward_)?list | [fios]stream | future | iomanip | ios(fwd|tream)? | iterator
        | latch | locale | (unordered_)?(map|set) | mdspan | memory(_resource)? | (shared_)?mutex
        | new | numbers | print | queue | random | ranges | ratio | regex | scoped_allocator
        | semaphore | source_location | span | stack | stdexcept | stop_token | streambuf
        | string(_view)? | syncstream | system_error | thread | type(index|info) | valarray
        | variant | vector | version | bits/stdc\+\+\.h | experimental/\w+",
        "__cpp_lib_ __GLIBCXX__ _LIBCPP_VERSION",
    ),
    (
        r"(ATen|c10|caffe2|THC?)/.* | torch/(csrc|headeronly|nn)/.*
        | torch/(all|autograd|cuda|custom_class|extension|library|python|script|torch|types
            |version)\.h",
        "TORCH_ C10_ AT_ CAFFE2_",
    ),
    (r"(pybind11|nanobind)/.* | numpy/(nd)?array\w+\.h | Python\.h", "PYBIND11_ NB_ NPY_ PY_"),
    (
        r"tensorflow/(core|compiler)/.* | xla/(ffi|service)/.* | paddle/(extension\.h|phi/.*)
        | tvm/(ffi|runtime)/.* | dlpack/dlpack\.h",
        "TF_ XLA_ PD_ TVM_ DLPACK_",
    ),
    (
        r"(boost|opencv2|nlohmann|catch2)/.*\.hpp | (spdlog|absl)/.*\.h
        | fmt/(base|chrono|core|format|ostream|ranges)\.h
        | glog/logging\.h | gflags/gflags\.h | gtest/gtest\.h | gmock/gmock\.h
        | benchmark/benchmark\.h | sycl/sycl\.hpp",
        "BOOST_ CV_ SPDLOG_ ABSL_ NLOHMANN_ CATCH_ FMT_ GTEST_ SYCL_",
    ),
    (
        r"cu(blas(_v2|_api|Lt|Xt)?|dnn(_frontend|_backend)?|fft(Xt|w)?|solver(Dn|Sp|_common))\.h
        | cu(sparse(_v2|Lt)?|tensor|file|pti|rand)\.h | (mublas|musa(_runtime|_bf16|_fp16)?)\.h
        | ((hip|roc)(blas|blaslt|fft|solver|sparse|tensor)/)?(hip|roc)(blas|blaslt|fft|solver
            |sparse|tensor)(-ext|-version)?\.h(pp)?
        | (hip|roc)rand\.h | miopen/miopen\.h",
        "CUBLAS_VER CUDNN_ CUFFT_VER CUSOLVER_VER CUSPARSE_VER CUTENSOR_ CURAND_VER hipblasVersion \
         HIPBLAS_VERSION HIPBLASLT_VERSION ROCBLAS_VERSION MIOPEN_VERSION",
    ),
    (
        r"(nccl|(rccl/)?rccl|nvshmemx?|npp[is]?|nvjpeg|nvrtc|nvml|NvInfer(Plugin|Runtime)?)\.h",
        "NCCL_ NVSHMEM_ NPP_VER NV_TENSORRT_",
    ),
    (r"helper_(cuda|cuda_drvapi|cusolver|functions|gl|image|string|timer)\.h", ""),
    (
        r"cuda(Profiler|Typedefs|_profiler_api|_occupancy|_(gl|egl|vdpau|d3d\d+)_interop)\.h
        | cuda_device_runtime_api\.h | (builtin|device|driver|library|texture|surface)_types\.h
        | (driver|math)_functions\.h | (device_atomic_functions|host_defines
            |sm_\d+_(atomic_functions|intrinsics|rt))\.h
        | nvtx3/.* | nvToolsExt(Cuda|CudaRt)?\.h | (roctracer/)?roctx\.h | hsa/hsa(_ext_amd)?\.h
        | hip/(hip_ext|hip_profile|hip_version|hiprtc|hip_gl_interop|(driver|library)_types)\.h
        | (mpi|omp|unistd|pthread|getopt|[Ww]indows|winsock2|arm_neon|arm_sve|([a-z]mm
            |x86)?intrin)\.h
        | sys/(time|types|stat|mman)\.h",
        "MPI_VERSION _POSIX_",
    ),
];

const SYSTEM: &str = r"(sys|linux|arpa|netinet|mach|GL|GLFW|X11)/.*
    | (ctype|errno|fenv|locale|setjmp|signal|stdarg|stdatomic|time|wchar|wctype)\.h
    | (alloca|direct|dirent|dlfcn|endian|execinfo|fcntl|glob|io|libgen|malloc|memory|netdb)\.h
    | (net/if|poll|process|sched|semaphore|strings|syscall)\.h";

/// How the system's macros begin.
const SYSTEM_MACROS: &str = "_POSIX_ BYTE_ORDER __BYTE_ORDER LITTLE_ENDIAN BIG_ENDIAN PATH_MAX FE_";

/// The macros that a compiler, a vendor's own header or a build system sets, and no other header.
const PLATFORM_MACROS: &str = r"__(CUDA|NV|HIP|AMD|GFX|gfx|MUSA|SYCL|CYGWIN|MINGW|INTEL|PGI|ARM|AVX
        |SSE)\w*
    | __(clang|GNU|GXX|cpp_|has_|STDC|SIZEOF_|BYTE_ORDER_|ORDER_|FLT|riscv|powerpc|ppc|PPC
        |WARPDIFF)\w*
    | __(cplusplus|linux|unix|APPLE|MACH|ANDROID|QNX|FreeBSD|EMSCRIPTEN|x86_64|i386|aarch64|arm
        |LP64)(__)?
    | __(COUNTER|LINE|FILE|DATE|TIME|func|FUNCTION|PRETTY_FUNCTION|VERSION|EXCEPTIONS|EDG)__
    | __(FAST_MATH|FINITE_MATH_ONLY|OPTIMIZE|F16C|FMA|INTELLISENSE|OPENCL_VERSION|METAL_VERSION)__
    | __(host|device|global|shared|constant|forceinline|noinline|restrict|launch_bounds
        |grid_constant)__
    | _(WIN(32|64)|MSC_VER|MSVC_LANG|M_(X64|IX86|AMD64|ARM64)|OPENMP|NVHPC_CUDA|LP64|DEBUG)
    | WIN(32|64)
    | CUDA(RT)?_VERSION | (HIP|ROCM)_VERSION(_MAJOR|_MINOR|_PATCH)? | HIP_ENABLE_WARP_SYNC_BUILTINS
    | HIP_FP8_TYPE_(OCP|FNUZ) | CUDA_NO_(HALF|BFLOAT16) | USE_ROCM | NDEBUG
    | true | false | and | or | not | defined";

/// The namespaces of the host's libraries.
const HOST_NAMESPACES: &[&str] =
    &["at", "c10", "torch", "py", "pybind11", "nanobind", "tensorflow", "cv", "boost", "fmt"];

/// PyTorch's number types, which `host.h` declares.
const TORCH_NUMBERS: &str = "(at|c10)::(Half|BFloat16|Float8_e(4m3fn|5m2)(uz)?|Float8_e5m2fnuz)";

/// The host's classes that no value of a kernel's converts to.
const CLOSED_CLASSES: &str = r"(at|torch)::(Tensor\w*|(Generic)?PackedTensorAccessor\w*
        |PhiloxCudaState)
    | cv::Mat | thrust::(host|device)_vector
    | std::(vector|(unordered_)?(multi)?(map|set)|list|deque|queue|\w*stream|\w*mutex|thread
        |mt19937\w*)
    | std::(exception|\w+_error|random_device|condition_variable|type_info)";

/// Its other classes.
const OPEN_CLASSES: &str = r"(at|c10|torch)::(Scalar|complex|optional|\w*ArrayRef)
    | std::(w?string(_view)?|function|(unique|shared|weak)_ptr|any)";

/// Its other names.
const HOST_NAMES: &str = r"std::(chrono|filesystem|hash|cout|cerr|cin|endl|to_string|literals
        |placeholders)
    | FILE | cudaDeviceProp | (cuda|hip)(Stream|Event|Error|Graph|GraphExec|DeviceProp)_t
    | (cu|hip)(blas|dnn|solver|sparse|fft)\w+ | nccl[A-Z]\w+ | MPI_\w+
    | (cuda|hip)(Malloc|Free|Memcpy|Memset|Stream|Event|Device|Get|Set|Launch)([A-Z]\w*)?";

/// The types that a kernel has without declaring them.
const DEVICE_TYPES: &str = r"u?int(_least|_fast)?(\d+|ptr|max)_t | s?size_t | ptrdiff_t | dim3
    | (u?(char|short|int|long|longlong)|float|double|half)[1-4]? | (nv|hip)_(half|bfloat16)2?
    | std::(u?int\w+_t|size_t|ptrdiff_t|nullptr_t|enable_if\w*|conditional\w*|is_\w+|remove_\w+
        |decay\w*)
    | std::(void_t|(integral|bool)_constant|(true|false)_type|make_(un)?signed\w*|initializer_list
        |array)";

/// How the macros begin with which frameworks register the host's functions.
const REGISTRATIONS: &str = "TORCH_ C10_ AT_ PYBIND11_ NB_ TEST TYPED_TEST INSTANTIATE_TEST \
    BENCHMARK \
    REGISTER_OP REGISTER_KERNEL REGISTER_EXTENSION XLA_ TVM_ PD_ STABLE_TORCH_";

fn anchored(pattern: &str) -> String {
    format!("(?x-u)^(?:{pattern})$")
}

/// A set of whole names. A header's name may have any character, which `.` then matches.
fn set<'p>(patterns: impl IntoIterator<Item = &'p str>) -> RegexSet {
    let patterns = patterns.into_iter().map(|it| anchored(&it.replace(".*", "(?u:.*)")));
    RegexSet::new(patterns).expect("fixed patterns")
}

fn starts_with_one(name: &str, prefixes: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| name.starts_with(prefix))
}

impl Header {
    pub fn of(name: &str, is_quoted: bool) -> Self {
        static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
            let (device, host) = (DEVICE_LIBRARIES.iter(), HOST_LIBRARIES.iter());
            let libraries = device.map(|row| row.0).chain(host.map(|row| row.0));
            set([STANDARD].into_iter().chain(libraries).chain([SYSTEM]))
        });
        if vendor_headers::named(name).is_some() {
            return Self::Core;
        }
        let file = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        let is_settings = file.contains("config") || file.contains("settings");
        let (device, host) = (DEVICE_LIBRARIES.len(), HOST_LIBRARIES.len());
        match ALL.matches(name).iter().next() {
            Some(0) => Self::Core,
            Some(row) if !is_settings && row <= device => Self::Library(row - 1),
            Some(row) if !is_settings && row <= device + host => Self::Host(row - device - 1),
            Some(_) if !is_settings && is_quoted => Self::Ambiguous,
            Some(_) if !is_settings => Self::System,
            _ => Self::Unknown,
        }
    }

    /// Whether including it could define this macro.
    pub fn may_define(self, name: &str) -> bool {
        static PLATFORM: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&anchored(PLATFORM_MACROS)).expect("a fixed pattern"));
        match self {
            Self::Core => false,
            Self::Library(row) => starts_with_one(name, DEVICE_LIBRARIES[row].2),
            Self::Host(row) => starts_with_one(name, HOST_LIBRARIES[row].1),
            Self::System => starts_with_one(name, SYSTEM_MACROS),
            Self::Ambiguous | Self::Unknown => !PLATFORM.is_match(name),
        }
    }

    /// The device libraries that have this name.
    pub fn declaring(name: &str) -> impl Iterator<Item = Self> {
        static NAMES: LazyLock<RegexSet> =
            LazyLock::new(|| set(DEVICE_LIBRARIES.iter().map(|row| row.1)));
        NAMES.matches(name).into_iter().map(Self::Library)
    }
}

/// What a name from outside the snapshot is known to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    /// One of PyTorch's number types, which device code has as an incomplete class.
    TorchNumber,
    /// A class of the host's that no value of a kernel's converts to.
    ClosedClass,
    /// Another class of the host's.
    OpenClass,
    /// The host's, and perhaps only another name for a number or a pointer.
    Host,
    /// A type that kernels have.
    Device,
}

/// `name` is a word, or a namespace and a word.
pub(super) fn known(name: &str) -> Option<Known> {
    use Known::*;
    static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
        set([TORCH_NUMBERS, CLOSED_CLASSES, OPEN_CLASSES, HOST_NAMES, DEVICE_TYPES])
    });
    let row = NAMES.matches(name).iter().next();
    let is_hosts = name.split_once("::").is_some_and(|(scope, _)| is_host_namespace(scope));
    row.map(|row| [TorchNumber, ClosedClass, OpenClass, Host, Device][row])
        .or(is_hosts.then_some(Host))
}

/// Whether a name is sure to be a class of a device library's, and no other name for a number.
pub(super) fn is_library_class(name: &str) -> bool {
    static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
        set([r"cuda::(std::)?(barrier|pipeline\w*|latch|atomic|atomic_ref|array|tuple|complex)
            | (hip)?cub::(Block|Warp)\w+(::TempStorage)? | (nvcuda::|roc)?wmma::fragment
            | thrust::(complex|tuple) | cute::Tensor | cutlass::(Array|half_t|bfloat16_t)
            | (cu|hip)randState\w*"])
    });
    NAMES.is_match(name)
}

/// Whether it is the bare name of one of PyTorch's numbers that `torch.h` defines.
pub(super) fn is_supplied_number(name: &str) -> bool {
    matches!(name, "Half" | "BFloat16")
}

pub(super) fn is_host_namespace(name: &str) -> bool {
    HOST_NAMESPACES.contains(&name)
}

/// Whether `using namespace` with this name may bring in a library's names unqualified.
pub(super) fn is_library_namespace(name: &str) -> bool {
    ["cub", "rocprim", "cute", "cutlass", "ck", "ck_tile", "cuda"].contains(&name)
}

/// Whether a macro is a framework's, which declares nothing for the device.
pub(super) fn is_registration(name: &str) -> bool {
    starts_with_one(name, REGISTRATIONS)
}
