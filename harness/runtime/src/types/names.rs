//! Types by their C++ names.

use super::{Layout, Pointee};
use cpp_demangle::{DemangleOptions, Symbol};
use warpdiff_cxx::calls;
use warpdiff_numerics::Dtype;

/// The types whose names say that they hold numbers of one dtype. Each may be followed by a count,
/// as in `float4`.
const NAMES: &[(Dtype, &[&str])] = &[
    (Dtype::F64, &["double"]),
    (Dtype::F32, &["float"]),
    (Dtype::F16, &["__half", "half", "_Float16", "c10::Half", "cutlass::half_t"]),
    (Dtype::Bf16, &["__nv_bfloat16", "__hip_bfloat16", "hip_bfloat16", "__bf16", "c10::BFloat16"]),
    (Dtype::I8, &["char", "signed char"]),
    (Dtype::I16, &["short"]),
    (Dtype::I32, &["int"]),
    (Dtype::I64, &["long", "long long", "longlong"]),
    (Dtype::U8, &["unsigned char", "uchar", "bool"]),
    (Dtype::U16, &["unsigned short", "ushort"]),
    (Dtype::U32, &["unsigned int", "uint"]),
    (Dtype::U64, &["unsigned long", "unsigned long long", "ulong", "ulonglong"]),
];

/// The templates that hold only numbers of their first argument's type.
const WRAPPERS: [&str; 4] =
    ["HIP_vector_type<", "std::complex<", "thrust::complex<", "c10::complex<"];

/// The dtype of all the numbers in the type of this name.
pub(super) fn dtype(name: &str) -> Option<Dtype> {
    let inner = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper));
    let name = inner.and_then(|inner| inner.split([',', '>']).next()).unwrap_or(name);
    let is_it = |known: &&str| matches!(name.strip_prefix(known), Some("" | "1" | "2" | "3" | "4"));
    NAMES.iter().find(|(_, names)| names.iter().any(is_it)).map(|&(dtype, _)| dtype)
}

/// A function's name with its parameters' types, if it is lowered as C++ does it.
pub(super) fn demangled(lowered: &str) -> Option<String> {
    let symbol = Symbol::new(lowered).ok().filter(|_| lowered.starts_with("_Z"))?;
    symbol.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()
}

/// What a kernel's lowered name says that its parameters point to.
pub(super) fn pointees(lowered: &str) -> Vec<Pointee> {
    let signature = demangled(lowered).unwrap_or_default();
    let pointee = |parameter, name: &str| {
        // A pointer to an array is written `float (*) [16]`.
        let name = name
            .split_once("(*) [")
            .map(|(element, _)| element)
            .or_else(|| name.trim_end_matches("restrict").trim_end().strip_suffix('*'))?;
        let words = name.split(' ').filter(|word| !["", "const", "volatile"].contains(word));
        let layout = Layout::of(dtype(&Vec::from_iter(words).join(" "))?);
        (!name.contains('*')).then_some(Pointee { parameter, at: 0, layout })
    };
    let parameters = calls::parameters(&signature).unwrap_or_default().into_iter().enumerate();
    parameters.filter_map(|(index, kind)| pointee(index, &kind.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dtypes(lowered: &str) -> Vec<(usize, Dtype)> {
        let dtype = |found: Pointee| (found.parameter, found.layout.fields[0].dtype.unwrap());
        pointees(lowered).into_iter().map(dtype).collect()
    }

    /// As g++ lowers them.
    #[test]
    fn a_lowered_name_gives_the_types_that_it_points_to() {
        // n::apply<double, 100>(T*, const int*, float)
        assert_eq!(dtypes("_ZN1n5applyIdLj100EEEvPT_PKif"), [(0, Dtype::F64), (1, Dtype::I32)]);
        // k(Pair<float, int>*, float4*, float (*)[16], __half2*)
        let found = dtypes("_Z1kP4PairIfiEP6float4PA16_fP7__half2");
        assert_eq!(found, [(1, Dtype::F32), (2, Dtype::F32), (3, Dtype::F16)]);
        // k(const HIP_vector_type<unsigned, 2>*)
        assert_eq!(dtypes("_Z1kPK15HIP_vector_typeIjLj2EE"), [(0, Dtype::U32)]);
    }

    #[test]
    fn nothing_is_guessed_of_other_pointers() {
        // k(float**, void*, floaty*, float (*)(float)), and a C name.
        assert_eq!(dtypes("_Z1kPPfPvP6floatyPFffE"), []);
        assert_eq!(dtypes("kernel"), []);
    }
}
