//! `explain` tells a fault from the harmless drift that it resembles.

use crate::explain::{has_causes, on_the_host, row_sum};
use crate::project::{Project, Ran, SPEC};

/// The count of lanes is on line 2.
const PER_SIDE: &str =
    "#ifdef __HIP_PLATFORM_AMD__\n#define LANES 64\n#else\n#define LANES 32\n#endif";

fn line(ran: &Ran, test: &str) -> Option<u64> {
    ran.result(test)["findings"][0]["place"]["line"].as_u64()
}

fn causes(ran: &Ran, test: &str) -> String {
    ran.result(test)["causes"].to_string()
}

#[test]
fn a_source_that_takes_64_lanes_for_granted_is_found_out_at_32() {
    let project = Project::new();
    row_sum(&project, "by_macro", PER_SIDE, ["LANES", "LANES / 2", ""]);
    let halved = "#ifdef __gfx1100__\n#define OWN 0.5f *\n#else\n#define OWN\n#endif";
    row_sum(&project, "not_the_width", halved, ["warpSize", "warpSize / 2", "OWN"]);
    let ran = project.warpdiff(&["explain", "--reference", "cpu", "--backend", "sim:gfx1100"]);
    let Some(ran) = ran.unless_unavailable() else { return };
    has_causes(&ran, &[("by_macro", "warp-size")]);
    assert_eq!(line(&ran, "by_macro"), Some(2));
    assert!(!causes(&ran, "not_the_width").contains("warp-size"), "{}", ran.text);
}

#[test]
fn a_near_constant_beside_a_macro_for_the_width_is_neither_harmless_nor_the_width() {
    let project = Project::new();
    let near = "#define NEAR(x) (x + 1e-5f)\n#else\n#define NEAR(x) (x + 1e-6f)";
    let head = PER_SIDE.replace("#else", near);
    row_sum(&project, "sum", &head, ["LANES", "LANES / 2", "NEAR"]);
    let ran = on_the_host(&project);
    assert!(
        !causes(&ran, "sum").contains("warp-size") && !ran.text.contains("calibrate"),
        "{}",
        ran.text
    );
    // Without the simulators, nothing follows the values to the constant.
    let is_harmful = |cause: &&str| causes(&ran, "sum").contains(cause);
    assert!(["different-code", "unknown"].iter().any(is_harmful), "{}", ran.text);
}

#[test]
fn an_intrinsic_outside_one_vendors_domain_is_not_the_math_library() {
    let project = Project::new();
    // CUDA's guide gives 0 for a divisor above 2^126. HIP's headers divide.
    project.spec("huge", SPEC).kernel("huge", "if (i < n) y[i] = __fdividef(1e38f, 1e38f * x[i]);");
    let ran = project.warpdiff(&["explain", "--reference", "sim:sm_90", "--backend", "sim:gfx942"]);
    let Some(ran) = ran.unless_unavailable() else { return };
    has_causes(&ran, &[("huge", "different-code")]);
}

#[test]
fn a_function_that_only_one_side_calls_is_not_the_math_library() {
    let project = Project::new();
    let body = "\n#ifdef __HIP_PLATFORM_AMD__\n#define EXP __expf\n#else\n#define EXP expf\n#endif\n\
                if (i < n) y[i] = EXP(8 * x[i]);";
    project.spec("exp", SPEC).kernel("exp", body);
    has_causes(&on_the_host(&project), &[("exp", "different-code")]);
}
