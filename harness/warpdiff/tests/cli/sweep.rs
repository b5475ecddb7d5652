//! `sweep` finds the worst error and its input.

use crate::project::{Project, Ran, on_every_device};

on_every_device!(one_wrong_input_is_found, every_16_bit_input_is_tried, doubles_are_sampled);

fn sweep(project: &Project, backend: &str, line: &str) -> Ran {
    let args = ["sweep", "--backend", backend].into_iter().chain(line.split(' '));
    project.warpdiff(&Vec::from_iter(args))
}

fn worst(ran: &Ran) -> (f64, &str, u64) {
    let result = &ran.results()[0];
    let [ulp, at, cases] = ["max_ulp", "at", "cases"].map(|key| &result[key]);
    (ulp.as_f64().unwrap(), at.as_str().unwrap(), cases.as_u64().unwrap())
}

fn one_wrong_input_is_found(backend: &str) {
    let project = Project::new();
    project.write(
        "f.cu",
        "__device__ float twice(float x) { return x == -1.25f ? -2.5f + 0x3p-22f : x == 3 ? NAN : 2 * x; }
         __device__ double exact(double x) { return 2 * x; }",
    );
    let line = "twice --source f.cu --truth exact --range";
    let ran = sweep(&project, backend, &format!("{line} -1.5 -0x1p0"));
    assert_eq!(worst(ran.exits(0)), (3.0, "-0x1.4p+0", (1 << 22) + 1));
    sweep(&project, backend, &format!("{line} -1.25 -1.25 --ulp 2.5")).exits(1);
    sweep(&project, backend, &format!("{line} 2.999 3.001")).exits(1).says("such as 0x1.8p+1");
}

fn every_16_bit_input_is_tried(backend: &str) {
    for dtype in ["f16", "bf16"] {
        // IEEE 754 rounds a root correctly, and twice rounding one does no harm.
        let ran = sweep(&Project::new(), backend, &format!("sqrtf --dtype {dtype} --ulp 0.5"));
        let (ulp, _, cases) = worst(ran.exits(0));
        assert!(ulp > 0.49 && cases == 65536, "{}", ran.text);
    }
}

fn doubles_are_sampled(backend: &str) {
    for function in ["sqrt", "__ddiv_rn"] {
        // The truth has 11 bits more than a double.
        let ran =
            sweep(&Project::new(), backend, &format!("{function} --samples 20000 --ulp 0.501"));
        let (ulp, _, cases) = worst(ran.exits(0));
        assert!(ulp > 0.49 && cases == 20000, "{}", ran.text);
    }
}

#[test]
fn a_sweep_that_makes_no_sense_says_why() {
    for (line, why) in [
        ("gelu", "--source"),
        ("sinf --range 2 1", "empty"),
        ("sinf --range 0 one", "not a number"),
        ("sinf --dtype f64", "function of f32"),
        ("f --source absent.cu --truth g", "absent.cu"),
    ] {
        sweep(&Project::new(), "cpu", line).exits(2).says(why);
    }
}
