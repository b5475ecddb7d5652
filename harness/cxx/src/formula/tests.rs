use super::Scope;
use crate::lexer;
use proptest::prelude::*;

fn words(text: &str) -> Vec<String> {
    lexer::flat(text).map(|token| token.text.into_owned()).collect()
}

/// The axes of `launched` after `code`, where the spec has `n` and the file a constant `TILE`.
fn axes(code: &str, launched: &str) -> Option<String> {
    let (code, n) = (words(code), words("n"));
    let constant = |name: &str| (name == "TILE").then(|| words("16u"));
    let mut scope = Scope::new(&code, &constant);
    scope.bind(&n, "n");
    Some(scope.dimensions(&words(launched))?.join(" x "))
}

#[test]
fn variables_are_followed_to_their_last_values() {
    for (code, launched, expected) in [
        ("int t = 256; int b = (n + t - 1) / t;", "b", "(n + 256 - 1) / 256"),
        ("dim3 block(TILE, TILE), grid(cdiv(n, block.x), 1);", "grid", "ceil_div(n, 16)"),
        ("dim3 g; g.y = n >> 1; g.x = 0x10;", "g", "16 x n >> 1"),
        ("", "dim3(std::min<int>(n, 1024), 2)", "min(n, 1024) x 2"),
        ("size_t s = static_cast<size_t>(n) * sizeof(double);", "s", "n * 8"),
        ("int b = (int)ceil((float)n / 32);", "b", "ceil(1.0 * n / 32)"),
        ("int t = 64; t = n < 128 ? 32 : t * 2;", "t", "if(n < 128, 32, 64 * 2)"),
        ("int t = 64; if (n) { int t = 8; t = 9; }", "t", "64"),
        ("", "n - (TILE - 1) / prop.warpSize", "n - (16 - 1) / warp_size"),
    ] {
        assert_eq!(axes(code, launched).as_deref(), Some(expected), "{code}");
    }
}

#[test]
fn a_value_that_may_have_changed_is_not_known() {
    for code in [
        "int t = 64; if (n > 9) t = 128;",
        "int t = 64; if (n > 9) { t = 128; }",
        "int t = 64; while (t < n) t *= 2;",
        "int t = 64; query(&t);",
        "for (int t = 32; t < 99; t = t + 1) {",
        "dim3 t(4); if (n) t.y = 2;",
        "int t = x.size(0);",
        "int t = t + 1;",
        "void f(int t) {",
    ] {
        assert_eq!(axes(code, "t"), None, "{code}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_tokens_give_balanced_brackets_or_nothing(
        code in "((t|n|int|dim3|=|;|,|\\(|\\)|\\{|\\}|\\.|x|1) ){0,14}",
        launched in "((t|n|int|dim3|static_cast|sizeof|min|<|>|,|\\(|\\)|\\?|:|-|\\*|1) ){0,9}",
    ) {
        let found = axes(&code, &launched).unwrap_or_default();
        prop_assert_eq!(found.matches('(').count(), found.matches(')').count());
    }
}
