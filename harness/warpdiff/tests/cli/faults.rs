//! What a wrong kernel gets, on every kind of device.

use crate::project::{Project, SPEC, TWICE, on_every_device};

on_every_device!(
    a_fault_and_a_hang_each_cost_one_test,
    memory_faults_are_named_whatever_the_tolerance,
    the_tolerance_is_held_to_the_ulp,
    record_refuses_what_depends_on_the_poison,
    a_right_answer_that_looks_like_poison_passes,
    printing_does_not_disturb_a_run,
    a_compile_error_points_into_the_users_file,
    a_launch_beyond_the_limits_is_a_resource_failure,
);

fn a_fault_and_a_hang_each_cost_one_test(backend: &str) {
    let project = Project::recorded(backend, &["a", "b_fault", "c", "d_hang", "e"]);
    project.kernel("b_fault", "*(volatile float*)(8ull * n) = x[0];");
    project.kernel("d_hang", "while (*(const volatile float*)x > 0) {}").edit(
        "kernels/d_hang.kernel.toml",
        "cases = 4",
        "timeout = 1",
    );
    let ran = project.warpdiff(&["run", "--backend", backend, "--jobs", "1"]);
    ran.exits(1)
        .gives("a", "pass")
        .gives("c", "pass")
        .gives("e", "pass")
        .gives("d_hang", "fail/timeout");
    assert!(
        matches!(ran.result("b_fault")["kind"].as_str(), Some("crash" | "out-of-bounds")),
        "{}",
        ran.text
    );
    assert_eq!(ran.result("d_hang")["cases"], 1, "a hang is not tried again");
}

fn memory_faults_are_named_whatever_the_tolerance(backend: &str) {
    let faults = [
        ("skips_last", "if (i < n - 1) y[i] = 2 * x[i];", "unwritten"),
        ("one_past", "if (i <= n) y[i] = 2 * x[i < n ? i : 0];", "out-of-bounds"),
        (
            "one_before",
            "if (i < n) y[i] = 2 * x[i]; if (i == 0) ((char*)y)[-1] = 0;",
            "out-of-bounds",
        ),
        (
            "in_place",
            "if (i < n) { y[i] = 2 * x[i]; const_cast<float*>(x)[i] = 0; }",
            "input-modified",
        ),
        ("keeps_larger", "if (i < n) y[i] = 0.5f * fmaxf(y[i], 4 * x[i]);", "uninitialized-read"),
    ];
    let project = Project::recorded(backend, &faults.map(|(name, ..)| name));
    for (name, body, _) in faults {
        project.kernel(name, body).edit(
            &format!("kernels/{name}.kernel.toml"),
            "ulp = 2",
            "ulp = 100000",
        );
    }
    let ran = project.run(backend);
    ran.exits(1);
    for (name, _, kind) in faults {
        ran.gives(name, &format!("fail/{kind}"));
    }
}

fn the_tolerance_is_held_to_the_ulp(backend: &str) {
    let project = Project::recorded(backend, &["k"]);
    project.kernel(
        "k",
        "if (i < n) y[i] = __int_as_float(__float_as_int(2 * x[i]) + (i == 32 ? OFF : 0));",
    );
    let off_by = |ulp: &str, flags: &[&str]| {
        project.warpdiff(
            &[&["run", "--backend", backend, "-D", &format!("OFF={ulp}")], flags].concat(),
        )
    };
    assert_eq!(off_by("2", &[]).exits(0).result("k")["max_ulp"], 2);
    off_by("2", &["--bitwise"]).exits(1);
    let ran = off_by("3", &[]);
    ran.exits(1).gives("k", "fail/mismatch").says("[32]");
    assert_eq!(
        (&ran.result("k")["max_ulp"], &ran.result("k")["params"]["n"]),
        (&3.into(), &33.into())
    );
}

fn record_refuses_what_depends_on_the_poison(backend: &str) {
    let project = Project::new();
    // The maximum drops a NaN, so only the finite poison shows.
    project.spec("k", SPEC).kernel("k", "if (i < n) y[i] = 0.5f * fmaxf(y[i], x[i]);");
    project
        .warpdiff(&["record", "--backend", backend])
        .exits(1)
        .gives("k", "fail/uninitialized-read")
        .says("nothing was recorded");
    assert!(project.files("golden").is_empty());
}

fn a_right_answer_that_looks_like_poison_passes(backend: &str) {
    let project = Project::new();
    let spec = SPEC.replace(
        r#"dtype = "f32", shape = ["n"], tolerance = { ulp = 2 }"#,
        r#"dtype = "u8", shape = ["n"]"#,
    );
    project.spec("k", &spec).kernel("k", "if (i < n) ((unsigned char*)y)[i] = i;");
    project.warpdiff(&["record", "--backend", backend]).exits(0);
    project.run(backend).exits(0);
    // These elements hold the first poison's byte whether or not they are written.
    project.kernel("k", "if (i < n && i != 0xa5) ((unsigned char*)y)[i] = i;");
    project.run(backend).gives("k", "fail/unwritten");
}

fn printing_does_not_disturb_a_run(backend: &str) {
    let project = Project::recorded(backend, &["chatty", "wrong"]);
    project.kernel("chatty", &format!(r#"for (int k = 0; k < 8; ++k) printf("thread %d has a great deal to say\n", i); {TWICE}"#));
    project.kernel("wrong", r#"if (i == 0) printf("n is %d\n", n); if (i < n) y[i] = x[i];"#);
    let ran = project.run(backend);
    ran.gives("chatty", "pass").gives("wrong", "fail/mismatch");
    assert_eq!(ran.result("wrong")["output"], "n is 1\n");
}

fn a_compile_error_points_into_the_users_file(backend: &str) {
    let project = Project::recorded(backend, &["good", "typo"]);
    project.kernel("typo", "if (i < n) y[i] = 2 * undeclared_name;");
    let ran = project.run(backend);
    ran.exits(1).gives("good", "pass").gives("typo", "fail/compile").says("undeclared_name");
    assert_eq!(
        ran.result("typo")["place"],
        serde_json::json!({ "file": project.path("kernels/typo.cu"), "line": 3 })
    );
}

fn a_launch_beyond_the_limits_is_a_resource_failure(backend: &str) {
    let project = Project::recorded(backend, &["bounded", "shared", "threads"]);
    project.edit("kernels/bounded.cu", "void kernel", "void __launch_bounds__(64) kernel");
    project.edit("kernels/shared.kernel.toml", "block = [128]", "block = [128]\nshared = 300000");
    project.edit("kernels/threads.kernel.toml", "block = [128]", "block = [128, 16]");
    project
        .run(backend)
        .exits(1)
        .gives("bounded", "fail/resource")
        .says("__launch_bounds__")
        .gives("shared", "fail/resource")
        .gives("threads", "fail/resource")
        .says("2048");
}
