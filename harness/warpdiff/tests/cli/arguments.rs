//! Arguments, as the compiled kernel takes them.

use crate::project::{Project, SPEC, on_every_device};

on_every_device!(
    wrong_arguments_are_refused_before_the_launch,
    structs_offsets_symbols_and_other_pointer_types_arrive
);

fn wrong_arguments_are_refused_before_the_launch(backend: &str) {
    let project = Project::recorded(backend, &["k"]);
    for (args, cause) in [
        (r#""x", "y""#, "takes 3 arguments, and `args` has 2"),
        (r#""x", "y", "i64(n)""#, "argument 3 of `kernel` must be an integer of 32 bits"),
        (r#""x", "y", "f32(n)""#, "gives a scalar of type f32"),
        (r#""x", "i64(n)", "y""#, "argument 2 of `kernel` must be a pointer"),
    ] {
        project.spec("k", &SPEC.replace(r#""x", "y", "i32(n)""#, args));
        project.run(backend).exits(2).gives("k", "error/spec").says(cause).says("k.kernel.toml:");
    }
}

fn structs_offsets_symbols_and_other_pointer_types_arrive(backend: &str) {
    let project = Project::recorded(backend, &["k"]);
    project.write(
        "kernels/k.cu",
        "__constant__ float gain[4];
        struct View { char tag; const void* data; short size; };
        __global__ void kernel(View x, unsigned* end, const int* absent, double half) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            float factor = gain[1] * half * x.tag;
            if (i < x.size && !absent) end[i + 1 - x.size] = __float_as_uint(factor * ((const float*)x.data)[i]);
        }",
    );
    let gain = r#"gain = { role = "scratch", dtype = "f32", shape = [2], data = { fill = -4.0 }, symbol = "gain" }"#;
    let spec = SPEC.replace(
        r#""x", "y", "i32(n)""#,
        r#"["i8(-1)", "x", "i16(n)"], "y + (n - 1)", "null", "f64(0.5)""#,
    );
    project.spec("k", &spec.replace("[[launch]]", &format!("{gain}\n[[launch]]")));
    project.run(backend).exits(0);
    project.edit("kernels/k.kernel.toml", "shape = [2]", "shape = [5]");
    project.run(backend).gives("k", "error/spec").says("holds only 16");
}
