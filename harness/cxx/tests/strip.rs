//! What a compiler is handed once host code is set aside. The kernel is `k`. A line that must go is
//! marked `// host`, and one that must change has its new text after `// =>`.

use warpdiff_cxx::strip::{self, Kernels, Type, Variable};
use warpdiff_hal::{SourceFile, Sources};
use warpdiff_numerics::Dtype;

fn snapshot(files: &[(&str, &str)]) -> Sources {
    let file = |&(name, text): &(&str, &str)| SourceFile {
        path: format!("/src/{name}").into(),
        text: text.to_owned(),
    };
    Sources { files: files.iter().map(file).collect(), include: Vec::new() }
}

/// The texts of the files as they reach the compiler, less the lines before the first.
fn stripped(sources: &Sources) -> Vec<String> {
    let text = |file: SourceFile| {
        file.text.split_once("#line 1\n").map_or(&*file.text, |it| it.1).to_owned()
    };
    strip::first_attempt(sources, &["k".to_owned()]).files.into_iter().map(text).collect()
}

#[track_caller]
fn check_files(files: &[(&str, &str)]) {
    let sources = snapshot(files);
    let bare = |line: &str| line.replace("::warpdiff_aside::", "").replace(' ', "");
    for (before, after) in sources.files.iter().zip(stripped(&sources)) {
        assert_eq!(before.text.lines().count(), after.lines().count());
        for (before, after) in before.text.lines().zip(after.lines()) {
            let left = after.split("//").next().unwrap();
            if let Some((_, expected)) = before.split_once("// =>") {
                assert_eq!(bare(left), bare(expected), "{before}");
            } else if before.ends_with("// host") {
                let is_stand_in =
                    left.contains("<warpdiff-host-") || left.contains("#define WARPDIFF_LEFT_OUT");
                assert!(
                    is_stand_in || left.trim_matches([' ', ';']).is_empty(),
                    "{before}\n{after}"
                );
            } else {
                assert_eq!(before, after);
            }
        }
    }
}

#[track_caller]
fn check(text: &str) {
    check_files(&[("k.cu", text)]);
}

#[test]
fn host_functions_variables_and_headers_go() {
    check(
        r#"#include <cuda_runtime.h>
        #include <unistd.h> // host
        #include <vector> // host
        #include <torch/extension.h> // host
        #include <cub/cub.cuh> // host
        using namespace std;
        using namespace std::chrono; // host
        using namespace torch::indexing; // host
        int n = 3; // => namespace n {}
        static cublasHandle_t handle; // host
        const std::string y = "{"; // => namespace y {}
        const int kWidth = 4;
        __constant__ float taps[kWidth];
        __device__ float unused(float x) { return x; } // host
        __global__ void k(float* y, int n) { y[n] = taps[0]; }
        __global__ void other() { // host
            #pragma unroll // host
            for (;;) {} // host
        } // host
        extern "C" void launch(float* y) { k<<<1, 1>>>(y, R"x(})x"[0]); }; // host
        auto main() -> int try { return '}'; } catch (...) { return 1; } // host
        PYBIND11_MODULE(NAME, m) { m.def("launch", &launch); } // host"#,
    );
}

#[test]
fn every_overload_specialisation_and_operator_of_what_is_used_stays() {
    check(
        "namespace a::b { inline namespace v1 {
        typedef struct __align__(8) { float x; } Pair, *PairPointer;
        struct Other { int x; };
        struct Unused { int x; }; // host
        enum { kOne = 1, kTwo };
        template <class T, typename std::enable_if<sizeof(T) < 8, int>::type = 0> __device__ T f(T x) { return x; }
        template <> float f<float>(float x) { return kTwo; }
        template <> __device__ c10::Half f(c10::Half x) { return x; } // host
        __device__ Pair f(Pair x) { return x; }
        double f(double x) { return rand(); } // => double f(double x);
        __device__ bool operator<(Pair a, Pair b) { return a.x < b.x; }
        __device__ bool operator<(Other a, Other b) { return a.x < b.x; }
        __device__ void iter_swap(Pair* a, Pair* b) { *a = *b; } // => __device__ void iter_swap(Pair* a, Pair* b);
        using Step = float (*)(float);
        static_assert(sizeof(Pair) == 8, \"\");
        static_assert(sizeof(Unused) == 4, \"\"); // host
        } }
        namespace ab = a::b;
        template <class T> __global__ void k(T* y, ab::Step) { *y = ab::f(*y); }
        template __global__ void k<int>(int*, ab::Step); // host",
    );
}

#[test]
fn a_class_keeps_its_declarations_and_loses_the_hosts_bodies() {
    check(
        "struct Base { virtual void print() {} };
        class View : Base {
        public:
            View() = default;
            explicit View(const std::vector<float>& v) : data{v.data()}, n(v.size()) {} // => explicit View(const HostType<0>& v);
            ~View();
            float* copy() const;
            void copy_on(cudaStream_t stream = 0); // host
            Status width(Stream* s, Mode m = kFast) const; // => HostType<1> width(HostParameter<2>* s, HostParameter<3> m = {}) const;
            __device__ float operator()(int i) const;
            float (*step)(float);
            ABSENT_FIELDS(x);
            static constexpr int depth = 4;
            struct Inner {
                void launch() { k<<<1, 1>>>(); } // => void launch();
                int m = depth * (2), width;
            };
            const float* data; int n;
        };
        View::~View() { cudaFree(data); } // host
        __device__ float View::operator()(int i) const { return data[i]; }
        __global__ void k(View v) {}",
    );
}

#[test]
fn macros_are_seen_through() {
    check(
        "#ifdef __CUDACC__
        #define HD __host__ __device__
        #else
        #define HD
        #define __device__
        #endif
        #define BEGIN namespace lib {
        #define END }
        #define TABLE(name) __device__ const int name[] = {
        #define END_TABLE };
        #define UNARY(name, value) HD float name##_op(float x) { return value; }
        #define LAUNCHER(T) template void launch<T>(T*);
        #define APPLY(name, x) name##_op(x)
        BEGIN
        HD float half_of(float x) { return x / 2; }
        UNARY(halve, half_of(x))
        UNARY(unused, x) // host
        TABLE(unused_table) // host
            1, 2, 3 // host
        END_TABLE // host
        LAUNCHER(float) // host
        ABSENT_PRAGMA(\"x\") // host
        __global__ void k(float* y) { *y = APPLY(halve, *y); }
        END",
    );
}

#[test]
fn branches_that_each_open_a_bracket_count_once() {
    check(
        "#if 0
        it's not code {
        #endif
        #ifdef WIDE
        void before(double* y) { // host
        #else
        void before(float* y) { // host
        #endif
        #define KEPT 1
        } // host
        #ifdef WIDE
        __global__ void k(double* y) {
        #else
        __global__ void k(float* y) {
        #endif
        }
        void after() {} // host",
    );
}

#[test]
fn statements_are_never_taken_for_host_declarations() {
    let step = "float t = y[0]; update(y);";
    for include in ["#include \"step.inc\"", "#include STEP"] {
        let main =
            format!("__global__ void k(float* y) {{\n{include}\n}}\nint main() {{}} // host");
        check_files(&[("k.cu", &main), ("step.inc", step)]);
    }
    check(&format!(
        "#define OPEN __global__ void k(float* y) {{\n#define CLOSE }}\nOPEN {step} CLOSE"
    ));
}

#[test]
fn an_if_is_guarded_where_a_missing_header_could_change_the_kernel() {
    let is_guarded = |header: &str, lines: &str| {
        let text =
            format!("#include {header}\n{lines}\n__global__ void k(int* y) {{ *y = WIDTH; }}");
        let files = [("k.cu", &*text), ("wide.h", "#define WIDTH 2")];
        stripped(&snapshot(&files))[0].contains("1 / 0")
    };
    for lines in [
        "#ifndef WIDTH\n#define WIDTH 1\n#endif",
        "#if _WIN32\n#elif defined FAST\nconst int WIDTH = 2;\n#endif",
        "#define MODE FAST\n#if MODE\n#undef WIDTH\n#endif",
        "#ifdef FAST\n#include \"wide.h\"\n#endif",
        "#ifdef FAST\n#pragma clang fp contract(off)\n#endif",
        "#ifdef FAST\nnamespace fast {\n#else\nnamespace slow {\n#endif\n}",
    ] {
        assert!(is_guarded("\"app.h\"", lines), "{lines}");
        assert!(!is_guarded("<cublas_v2.h>", lines), "{lines}");
    }
    for (header, name) in [
        ("\"cublas_utils.h\"", "FAST"),
        ("<nccl_helpers.h>", "CUDA_FAST"),
        ("<benchmark/config.h>", "_FAST"),
        ("\"cutlass/my_config.h\"", "HIP_FAST"),
        ("<cudnn.h>", "CUDNN_MAJOR"),
        ("<cub/cub.cuh>", "CUB_VERSION"),
    ] {
        assert!(is_guarded(header, &format!("#if {name}\n#define WIDTH 1\n#endif")), "{header}");
    }
    for lines in [
        "#ifdef VERBOSE\nvoid log() {}\n#endif",
        "void log() {\n#ifdef VERBOSE\nputs(WIDTH);\n#endif\n}",
        "#if __CUDA_ARCH__ >= 800 || __has_builtin(fast)\n#define WIDTH 1\n#endif",
        "#ifndef K_H\n#define K_H\nconst int WIDTH = 2;\n#endif",
    ] {
        assert!(!is_guarded("\"app.h\"", lines), "{lines}");
    }
}

#[test]
fn no_text_makes_it_panic() {
    let pieces: Vec<_> = "{ } ( ) < > ; : = , ## # ' \" R\"( /* \\ \n \n#if\u{20}X\n \n#else\n \n#endif\n \
        \n#define\u{20}M(a) \n#define\u{20}N M N a é struct template operator namespace public extern \
        using enum __global__ __constant__ void k [ ] -> auto std::vector try __COUNTER__ <<< friend \
        \n#include\u{20}<x>\n \n#elif\n static"
        .split(' ')
        .collect();
    let mut state = 1_u64;
    for round in 0..2000 {
        let mut piece = |_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            pieces[(state >> 33) as usize % pieces.len()]
        };
        let noise = (0..12).map(&mut piece).collect::<Vec<_>>().join(" ");
        let around = [
            ("", ""),
            ("struct a {", "};"),
            ("void a(", ") {}"),
            ("#define M(a) void", "{ k<<<1, 1>>>(); }"),
        ];
        let (before, after) = around[round % around.len()];
        let text = format!("__global__ void k(a) {{ M(N); }}\n{before} {noise} {after}");
        let sources = snapshot(&[("k.cu", &text)]);
        assert_eq!(stripped(&sources)[0].matches('\n').count(), text.matches('\n').count());
        let kernels = Kernels::of(&sources, &Default::default());
        (0..kernels.headings().count()).for_each(|index| _ = kernels.signature(index));
        kernels.headings().for_each(|kernel| _ = kernels.launchers_of(&kernel.name));
    }
}

#[test]
fn a_signature_has_its_types_resolved() {
    let text = "#define WIDE\n#ifdef WIDE\ntypedef double real;\n#else\ntypedef float real;\n#endif
        struct Span { const real* data; unsigned long long size; };
        namespace n { template <class T, int Block> __global__ void __launch_bounds__(Block)
        k(Span s, T* __restrict__ y, const half2 z[], int = 3) {} }
        void f() { n::k<int, 128><<<1, 128>>>(s, y, z); }";
    let sources = snapshot(&[("k.cu", text)]);
    let kernels = Kernels::of(&sources, &Default::default());
    let kernel = kernels.signature(0);
    assert_eq!(kernels.headings().count(), 1);
    let variable = |name: &str, ty| Variable { name: name.to_owned(), ty };
    let pointer = |to, is_const| Type::Pointer(Box::new(to), is_const);
    let span = vec![
        variable("data", pointer(Type::Scalar(Dtype::F64), true)),
        variable("size", Type::Scalar(Dtype::U64)),
    ];
    let pair = Type::Array(Box::new(Type::Scalar(Dtype::F16)), "2".to_owned());
    let parameters = vec![
        variable("s", Type::Struct(span)),
        variable("y", pointer(Type::Scalar(Dtype::I32), false)),
        variable("z", pointer(pair, true)),
        variable("", Type::Scalar(Dtype::I32)),
    ];
    assert_eq!((&*kernel.heading.expression, kernel.max_threads), ("n::k<int, 128>", Some(128)));
    assert_eq!(kernel.parameters, Some(parameters));
}
