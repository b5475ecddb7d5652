//! What the vendors' compilers and headers have, at the versions that the macros claim, and the
//! emulator lacks. A source that uses one of these is not at fault.

use regex::Regex;
use std::sync::LazyLock;
use warpdiff_hal::Side;

fn whole(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?-u)^(?:{})$", patterns.join("|"))).expect("fixed patterns")
}

static HEADERS: LazyLock<Regex> = LazyLock::new(|| {
    whole(&[
        r"(?:cub|hipcub|rocprim|thrust|cute|cutlass|cuda|cooperative_groups|ck)/[\w./]+",
        r"(?:cu|hip|roc)rand\w*\.h",
        r"cuda_awbarrier\w*\.h|cuComplex\.h|nv/target|nvfunctional|sm_\d+_\w+\.h",
        r"hip/(?:hip_complex|amd_detail/\w+)\.h",
    ])
});

/// Of the runtime API. Where host code is set aside, no such name is left.
static RUNTIME_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    whole(&[
        r"(?:cuda|hip)(?:Graph|Texture|Surface|Array|Ipc|MemPool|Module|Library|Launch(?:Config|Attribute))\w*",
        r"(?:cuda|hip)(?:Malloc|Memcpy|Memset)(?:3D|Array|Peer)\w*|(?:cuda|hip)(?:Extent|PitchedPtr)",
        r"(?:cuda|hip)(?:Mem(?:Prefetch|Advise)|Stream(?:Begin|End|Is)Captur|Occupancy|Device[GS]etLimit)\w*",
    ])
});

static CUDA_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    whole(&[
        r"__nv_(?:atomic|fp128|memcpy_async|is_extended)_\w+",
        r"__nv_(?:associate_access_property|aligned_device_malloc)|__nv_pure__",
        r"__is(?:Global|Constant|GridConstant|Local|ClusterShared|CtaShared)",
        r"__cluster[A-Z]\w+|__threadfence_cluster|__barrier_sync(?:_count)?|__block_size__",
        r"__fmaf_ieee_r[nzud]|__pm[0-3]|__prof_trigger|fdivide|d(?:add|sub|mul)",
        r"double2u?(?:int|ll)|(?:u?int|u?ll|float)2double|syncthreads_(?:and|or|count)",
        r"CUDART_(?:3PIO4|DBL2|L[2GN]|MIN_|NORM_|PI|REMQUO|SQRT|TRIG|TWO)\w*",
        r"invoke_one(?:_broadcast)?|reduce_(?:update|store)_async|(?:in|ex)clusive_scan_update",
        r"barrier_(?:arrive|wait)",
    ])
});

static HIP_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    whole(&[
        // AMD's compiler is a clang, and may be newer than the host's.
        r"__builtin_\w+|__(?:scoped|opencl)_atomic_\w+|__MEMORY_SCOPE_\w+",
        r"__atomic_fetch_(?:min|max)",
        r"__bit(?:extract|insert)_u(?:32|64)|__lastbit_u32_u64|__fns(?:32|64)|__mbcnt_(?:lo|hi)",
        r"__smid|__clock(?:64)?|__hip_hc_\w+|__hisinf2|__clamp_01|amd_mixed_dot",
        r"unsafeAtomic(?:Min|Max)|safeAtomic(?:Min|Max)|HIP_vector_type|HIPRT_\w+",
    ])
});

/// Whether it is a header that can't be compiled for the host.
pub(super) fn is_header(name: &str) -> bool {
    HEADERS.is_match(name)
}

/// Whether it is a function, a type or a constant of this side's vendor.
pub(super) fn is_name(side: Side, name: &str) -> bool {
    RUNTIME_NAMES.is_match(name)
        || if side == Side::Hip { &HIP_NAMES } else { &CUDA_NAMES }.is_match(name)
}
