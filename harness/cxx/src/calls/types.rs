//! C++ types, as a demangler spells them.

use std::fmt;
use warpdiff_numerics::Dtype;

/// A parameter's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    spelling: String,
    /// The levels of pointer above `base`.
    pub(super) depth: usize,
    /// What is left without pointers and qualifiers.
    pub(super) base: String,
    pub(super) is_reference: bool,
    /// What only a compiler knows.
    pub(super) facts: Option<Facts>,
}

/// What an entry records of a type's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Facts {
    pub is_enum: bool,
    /// Whether it has the members of the struct that the spec gives.
    pub has_members: bool,
    /// 0 if it is incomplete.
    pub size: usize,
}

/// The names of one number, in lower case and without namespaces or leading underscores.
const NUMBERS: [(Dtype, &[&str]); 17] = [
    (Dtype::Bool, &["bool"]),
    (Dtype::I8, &["char", "signed char"]),
    (Dtype::U8, &["uchar", "unsigned char", "byte"]),
    (Dtype::I16, &["short"]),
    (Dtype::U16, &["ushort", "unsigned short"]),
    (Dtype::I32, &["int"]),
    (Dtype::U32, &["uint", "unsigned int"]),
    (Dtype::I64, &["long", "long long", "longlong"]),
    (Dtype::U64, &["ulong", "unsigned long", "unsigned long long", "ulonglong"]),
    (Dtype::F32, &["float", "rocblas_float_complex", "hipblascomplex"]),
    (Dtype::F64, &["double", "rocblas_double_complex", "hipblasdoublecomplex"]),
    (Dtype::F16, &["half", "half_t", "half_raw", "float16", "fp16", "rocblas_half"]),
    (
        Dtype::Bf16,
        &["nv_bfloat16", "hip_bfloat16", "bfloat16", "bfloat16_t", "bf16", "rocblas_bfloat16"],
    ),
    (Dtype::F8E4M3, &["nv_fp8_e4m3", "hip_fp8_e4m3", "float8_e4m3fn", "float_e4m3_t"]),
    (Dtype::F8E5M2, &["nv_fp8_e5m2", "hip_fp8_e5m2", "float8_e5m2", "float_e5m2_t"]),
    (Dtype::F8E4M3Fnuz, &["hip_fp8_e4m3_fnuz", "float8_e4m3fnuz"]),
    (Dtype::F8E5M2Fnuz, &["hip_fp8_e5m2_fnuz", "float8_e5m2fnuz"]),
];

/// Templates whose first argument is the type of their elements.
const VECTORS: [&str; 4] = ["hip_vector_type", "complex", "array", "rocblas_complex_num"];

/// What `cudaStream_t` and `hipStream_t` point to.
const STREAMS: [&str; 2] = ["CUstream_st", "ihipStream_t"];

impl Type {
    pub(super) fn parse(spelling: &str) -> Self {
        let (mut base, mut depth, mut is_reference) = (spelling.trim(), 0, false);
        // A pointer to an array is `float (*) [4]`, and to a function `void (*)(int)`.
        if let Some((element, after)) =
            base.split_once("(*").filter(|_| !base.ends_with(['>', '*', '&']))
        {
            (base, depth) =
                (if after.ends_with(']') { element.trim_end() } else { "a function" }, 1);
        }
        let marks = ["*", "&", " const", " volatile", " restrict", " __restrict"];
        while let Some(mark) = marks.into_iter().find(|mark| base.ends_with(mark)) {
            base = &base[..base.len() - mark.len()];
            depth += usize::from(mark == "*");
            is_reference |= mark == "&";
        }
        let (spelling, base) = (spelling.trim().to_owned(), base.to_owned());
        Self { spelling, depth, base, is_reference, facts: None }
    }

    /// The dtype of its base, if that is one number.
    pub(super) fn number(&self) -> Option<Dtype> {
        number(&bare(&self.base))
    }

    /// The same, or that of the elements of a vector such as `float4`.
    pub(super) fn element(&self) -> Option<Dtype> {
        let name = bare(&self.base);
        let of_template = || {
            let (_, inside) = self.base.split_once('<').filter(|_| VECTORS.contains(&&*name))?;
            Self::parse(list(inside.strip_suffix('>')?).first()?).element()
        };
        let of_vector = || {
            let packed = name.replace("fp8x2", "fp8").replace("fp8x4", "fp8");
            number(&packed).or_else(|| number(name.strip_suffix(['1', '2', '3', '4'])?))
        };
        of_template().or_else(|| self.number()).or_else(of_vector)
    }

    pub(super) fn is_stream(&self) -> bool {
        self.depth == 1 && STREAMS.contains(&&*self.base)
    }

    /// Whether its base is no data at all.
    pub(super) fn is_handle(&self) -> bool {
        STREAMS.contains(&&*self.base) || self.base == "a function"
    }

    /// Whether the function could write through it to the caller's own variable.
    pub(super) fn is_output(&self) -> bool {
        self.is_reference && !self.spelling.ends_with("const&") && !self.spelling.ends_with("&&")
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

fn bare(base: &str) -> String {
    let name = base.split('<').next().unwrap_or(base).rsplit("::").next().unwrap_or(base);
    name.trim_start_matches('_').to_ascii_lowercase()
}

fn number(name: &str) -> Option<Dtype> {
    NUMBERS.iter().find(|(_, names)| names.contains(&name)).map(|&(dtype, _)| dtype)
}

/// The items between the commas that no bracket encloses.
pub(super) fn list(text: &str) -> Vec<&str> {
    let mut depth = 0i64;
    let is_separator = |c: char| {
        depth += i64::from(matches!(c, '<' | '(' | '[' | '{'));
        depth -= i64::from(matches!(c, '>' | ')' | ']' | '}'));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// The types in a demangled declaration such as `scale(float*, int)`.
pub fn parameters(declaration: &str) -> Option<Vec<Type>> {
    let (inside, mut depth) = (declaration.strip_suffix(')')?, 1i64);
    let start = inside.rfind(|c| {
        depth += i64::from(c == ')') - i64::from(c == '(');
        depth == 0
    })?;
    Some(list(&inside[start + 1..]).into_iter().map(Type::parse).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_declaration_gives_the_depth_and_element_of_each_parameter() {
        let declaration = "(anonymous namespace)::f<int, 2>(float const* const*, c10::BFloat16*, \
            HIP_vector_type<unsigned int, 4u> const*, __nv_bfloat162*, float (*) [4], \
            void (*)(int, float*), unsigned long const&, std::complex<double>*, Row<float>*, __half2*)";
        let found = parameters(declaration).unwrap();
        let found = Vec::from_iter(found.iter().map(|found| (found.depth, found.element())));
        use Dtype::*;
        let want = [
            (2, Some(F32)),
            (1, Some(Bf16)),
            (1, Some(U32)),
            (1, Some(Bf16)),
            (1, Some(F32)),
            (1, None),
            (0, Some(U64)),
            (1, Some(F64)),
            (1, None),
            (1, Some(F16)),
        ];
        assert_eq!(found, want);
        assert_eq!(parameters("f()"), Some(Vec::new()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_read_without_a_panic(text in r"(array|[<>(),*&\[\] é]|float| const){0,24}") {
            for found in parameters(&format!("f({text})")).into_iter().flatten() {
                prop_assert!(found.number().is_none() || found.element().is_some());
            }
        }

        #[test]
        fn each_star_is_a_level(marks in proptest::collection::vec(r"\*( const)?", 0..5)) {
            let found = Type::parse(&format!("Pair<int*, float> const{}", marks.concat()));
            prop_assert_eq!((found.depth, &*found.base), (marks.len(), "Pair<int*, float>"));
        }
    }
}
