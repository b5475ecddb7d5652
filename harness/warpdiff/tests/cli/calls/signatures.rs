//! Arguments against parameters, in source and in a library that is built already.

use super::{against_the_oracle, project_with};
use crate::project::Project;
use std::process::Command;

/// Each test's name, the rest of its `[[call]]`, its verdict, and words that its result has.
type Row<'a> = (&'a str, &'a str, &'a str, &'a str);

const EITHER_WAY: [Row; 7] = [
    ("overload", r#""ops::twice" # "host(x)", "host(y)", "i32(n)""#, "pass", ""),
    ("members", r#""shaped" # "host(x)", "host(y)", ["i32(n)", "f32(4)"], "f32(0.5)""#, "pass", ""),
    (
        "negative",
        r#""ops::twice" # "host(x)", "host(y)", "i32(-n)""#,
        "error/spec",
        "which its parameter of type u64 can't hold",
    ),
    (
        "class",
        r#""shaped" # "host(x)", "host(y)", ["i32(n)", "f32(4)"], "i32(1)""#,
        "error/spec",
        "argument 4 of `shaped` must be `double`, and `args` gives a scalar of type i32",
    ),
    (
        "element",
        r#""shaped" # "host(i32(1))", "host(y)", ["i32(n)", "f32(4)"], "f64(1)""#,
        "error/spec",
        "argument 1 of `shaped` must be `float const*`",
    ),
    (
        "status",
        "\"select_all\"\nsuccess = false # \"host(x)\", \"host(y)\", \"i32(n)\"",
        "fail/crash",
        "`select_all` returned true",
    ),
    (
        "overrun",
        r#""select_all" # "host(x)", "host(y)", "i32(n + 1)""#,
        "fail/out-of-bounds",
        "past the end of `y`",
    ),
];

fn judge(project: &Project, source: &str, own: &[Row]) {
    let head = project.read("kernels/plain.kernel.toml").replace("plain.cpp", source);
    std::fs::remove_file(project.path("kernels/plain.kernel.toml")).unwrap();
    let rows = || EITHER_WAY.iter().chain(own);
    for (name, call, ..) in rows() {
        let (function, args) = call.split_once(" # ").unwrap();
        project.spec(name, &format!("{head}function = {function}\nargs = [{args}]"));
    }
    let ran = against_the_oracle(project, "cpu", &[]);
    for (name, _, verdict, words) in rows() {
        let result = ran.gives(name, verdict).result(name).to_string();
        assert!(result.contains(words), "no {words:?} in {result}");
    }
}

#[test]
fn a_function_from_source_takes_only_what_fits() {
    let project = project_with(&["plain.cpp", "plain.kernel.toml"]);
    let own = [
        (
            "swapped",
            r#""shaped" # "host(x)", "host(y)", ["f32(4)", "i32(n)"], "f64(1)""#,
            "error/spec",
            "argument 3 of `shaped` must be `Shape`",
        ),
        (
            "few",
            r#""select_all" # "host(x)", "host(y)""#,
            "fail/compile",
            "`select_all` is called with (the f32 buffer `x`, the f32 buffer `y`)",
        ),
    ];
    judge(&project, "plain.cpp", &own);
    let unlinked = against_the_oracle(&project, "cpu", &["--filter", "overload", "-D", "UNLINKED"]);
    unlinked.gives("overload", "fail/compile").says("elsewhere(float*, long)");
}

#[test]
fn a_function_in_a_library_is_checked_by_its_mangled_name() {
    let project = project_with(&["plain.cpp", "plain.kernel.toml"]);
    let mut compiler = Command::new("c++");
    compiler.args(["-shared", "-fPIC", "-s", "plain.cpp", "-o", "libplain.so.1"]);
    assert!(compiler.current_dir(project.path("kernels")).status().unwrap().success());
    let own = [
        ("c_name", r#""select_all" # "host(x)", "host(y)", "i32(n)""#, "pass", "has a C name"),
        (
            "few",
            r#""shaped" # "host(x)""#,
            "error/spec",
            "`shaped` takes 4 arguments, and `args` has 1",
        ),
        (
            "none",
            r#""ops::twice" # "host(x)""#,
            "error/spec",
            "ops::twice(double const*, double*, unsigned long)",
        ),
        ("absent", r#""thrice" # "host(x)""#, "fail/compile", "there is no function `thrice`"),
    ];
    judge(&project, "libplain.so.1", &own);
}
