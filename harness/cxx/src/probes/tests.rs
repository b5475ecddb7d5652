use super::*;
use proptest::prelude::*;

fn unit(files: &[(&str, &str)]) -> Sources {
    let file = |&(path, text): &(&str, &str)| SourceFile { path: path.into(), text: text.into() };
    Sources { files: files.iter().map(file).collect(), include: vec!["/include".into()] }
}

/// In `wanted`, `@` is a probe in a block, and `$` one before a body. A `?` after either says that
/// its function is doubtful.
#[track_caller]
fn check_files(wanted: &[(&str, &str)]) {
    let mut plain = unit(wanted);
    for file in &mut plain.files {
        file.text = file.text.replace("@?", "").replace("$?", "").replace(['@', '$'], "");
    }
    let (probes, texts) = rewrite(&Build::default(), &[plain]);
    for (path, wanted) in wanted {
        let mut text = texts[Path::new(path)].clone();
        for (index, probe) in probes.iter().enumerate() {
            let doubt = if probe.doubtful_function.is_some() { "?" } else { "" };
            text = text.replace(&format!(" WARPDIFF_PROBE({index}); "), &format!("@{doubt}"));
            text = text.replace(&format!(" WARPDIFF_PROBE_BODY({index}) "), &format!("${doubt}"));
        }
        assert_eq!(text, *wanted);
    }
}

#[track_caller]
fn check(wanted: &str) {
    check_files(&[("/k.cu", wanted)]);
}

#[track_caller]
fn check_body(macros: &str, body: &str) {
    check(&format!("{macros}\n__global__ void k() {{\n{body}\n}}"));
}

#[test]
fn each_statement_gets_a_probe_and_a_body_stays_one_statement() {
    for body in [
        "@int i = 0; @if (i) $return; else $if constexpr (N) { @f(); } else $g();",
        "@for (int i = 0; i < n; ++i) $while (a) $b(); @do $x++; while (x); @while (y) {}",
        "@do { @x++; } while (x); @do $do $a(); while (b); while (c); @d();",
        "@switch (x) { case A::b: case 2: @f(); @break; default: { @g(); } } done: @h(); ;",
        "@if (x) [[unlikely]] { @f(); } @[[maybe_unused]] float v[2] = {1, 2}; @float2 w{1, 2};",
        "@auto f = [&](int i) -> int { @if (i) $return 1; @return g({1, 2}); }; @h([] { @i(); }, 2);",
        "@struct S { int a; int f() { @return a; } }; @enum E { a, b }; @int x = ({ @f(); @1; });",
        "@asm volatile(\"{ a; }\" : \"=r\"(x) :: \"memory\"); @x = a ? b : c; @::f(); @(*p)++;",
    ] {
        check_body("", body);
    }
}

#[test]
fn every_branch_of_an_if_directive_has_probes() {
    for body in [
        "#ifdef A\n@a();\n#elif B\n@b();\n#else\n@c();\n#endif\n@d();",
        "#if A\n@if (a) {\n#else\n@if (b) {\n#endif\n@c(); } @d();",
        "#if A\n@if (a) {\n#endif\n@b();\n#if A\n}\n#endif\n@c();",
        "#if A\n@if (a)\n#endif\n$b(); @c();",
        "@if (a)\n#if A\n$b();\n#else\n$c();\n#endif\nelse $d();",
        "#if A\n@x = 1 +\n#endif\ny; @x =\n#if A\n1;\n#else\n2;\n#endif\n@z();",
        "#if 0\nit's prose ( {\n#if A\na();\n#else\nb();\n#endif\n#else\n@c();\n#endif",
    ] {
        check_body("", body);
    }
    check("#if A\n__device__ int f(int a) {\n#else\n__device__ int f() {\n#endif\n@return 1; }");
    check("#ifndef A\n#else\n__device__\n#endif\nint f() { @return 1; }");
}

#[test]
fn macros_are_seen_through() {
    check_body("#define EACH(i) for (int i = 0; i < n; ++i)", "@EACH(i) $f(); @EACH(j) { @g(); }");
    check_body("#define UNROLL _Pragma(\"unroll\")", "@UNROLL\nfor (;;) $f(); @int x;");
    check_body("#define STEP(x) x += 1;", "@STEP(a)\n@STEP(b) @int c;");
    check_body("#define ELSE else", "@if (a) $b(); ELSE $c();");
    check_body("#define ONE(n) case n: return n;", "@switch (a) { ONE(1) ONE(2) } @b();");
    check_body("#define CLAMP(x) do { @if (x) \\\n $x = 1; } while (0)", "@CLAMP(a); @b();");
    check_body("", "@UNKNOWN(i, n) { @f(); } @g(); @DISPATCH(t, { @h(); });");
    check_body("", "_Pragma(\"clang fp contract(off)\") @f(); @_Pragma(\"unroll\") for (;;) $g();");
    check("#define HD __host__ __device__\nHD int f() { @return 1; }");
    check("#define KERNEL(name) __global__ void name() { \\\n @f(); }\nKERNEL(a)");
    check("#define HEAD(name) __global__ void name()\nHEAD(a) { @f(); }");
    check("#define CHECK(x) do { if (x) exit(1); } while (0)\nint main() { CHECK(1); }");
}

#[test]
fn only_what_may_run_on_the_device_has_probes() {
    check(
        "namespace a { extern \"C\" { template <class T, int N = 2> struct __align__(8) S : B<T> {
         int x[2] = {1, 2}; public: __device__ S() : a{1}, b(2) { @f(); } void host() { g(); }
         __device__ void empty() {} void after() { g(); }
         __device__ S operator+(S o) const { @return o; } }; } }
         __constant__ int table[] = {1, 2}; __device__ struct { int a; } state;
         inline int f() { @?return 1; } constexpr __device__ int c() { @?return 2; }
         float sized[c()]; constexpr __device__ int unused() { @return 3; }
         int main() { each([=] __device__ (int i) { @y[i] = 0; }); return 0; }",
    );
}

#[test]
fn headers_count_unless_they_are_a_librarys() {
    check_files(&[
        ("/k.cu", "__global__ void k() {\n#include \"body.inc\"\n@b(); }"),
        ("/body.inc", "@if (a) $return;"),
        ("/include/cuda/ours.h", "__device__ void f() { @g(); }"),
        ("/include/cub/block/block_scan.cuh", "__device__ void f() { g(); }"),
    ]);
}

#[test]
fn a_loop_counts_at_its_own_line_and_loses_its_pragma() {
    let text = "#define U _Pragma(\"unroll\")\n__global__ void k() {\n#pragma unroll \\\n4\n\
                for (;;) {}\nU\nfor (;;) {}\n}";
    let mut units = [unit(&[("/k.cu", text)])];
    let probes = insert(&mut Build::default(), &mut units);
    assert_eq!(Vec::from_iter(probes.iter().map(|probe| probe.place.line)), [5, 7]);
    assert!(!units[0].files[1].text.contains("#pragma"));
}

const PIECES: &str = "( ) { } [ ] [[ ]] < > ; , : :: = ? x M f() if else for do while case struct \
    namespace enum operator template __device__ __global__ _Pragma( \"unroll\" \n \\\n \n#if\tA\n \
    \n#if\t0\n \n#else\n \n#endif\n \n#define\tM \n#define\tM(x) \n#pragma\tunroll\n \n#include\t\"k\"\n";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_tokens_get_probes_and_no_line_moves(
        pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split(' '))), 0..40),
    ) {
        let text = pieces.join(" ");
        prop_assert!(keeps_lines(&text));
        let in_a_body = format!("__global__ void k() {{ {text}; }}");
        prop_assert!(keeps_lines(&in_a_body));
    }
}
