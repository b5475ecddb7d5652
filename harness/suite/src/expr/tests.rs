use super::{Expr, Scope, Value};
use crate::error::Span;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRng, TestRunner};

fn value(text: &str) -> Result<Value, String> {
    let mut scope = Scope::default();
    scope.set("n", Ok(Value::Int(10)));
    let value = Expr::parse(text, Span::default()).and_then(|expr| expr.eval(&scope));
    value.map_err(|fault| fault.message)
}

#[test]
fn whole_numbers_follow_c() {
    for (text, want) in [
        ("1 + 2 * 3", 7),
        ("n - 3 - 2", 5),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("1 << 2 + 1", 8),
        ("-8 >> 1", -4),
        ("6 & 3 | 8 ^ 1", 11),
        ("6 & 2 == 2", 0),
        ("1 < 2 == 1", 1),
        ("1 || 0 && 0", 1),
        ("!n + ~0", -1),
        ("n > 20 ? 1 : n > 5 ? 2 : 3", 2),
        ("0x1f + 1_000 + 2ull", 1033),
        ("ceil_div(n, 3) + ceil_div(9, 3)", 7),
        ("ceil_div(-7, 2)", -3),
        ("min(4, n, 2) + max(4, n)", 12),
        ("next_pow2(33) + next_pow2(64) + next_pow2(0)", 129),
        ("floor(-0.5) + ceil(2.1) + abs(-4)", 6),
        ("18446744073709551615", u64::MAX.into()),
    ] {
        assert_eq!(value(text), Ok(Value::Int(want)), "{text}");
    }
}

#[test]
fn one_float_makes_a_float() {
    for (text, want) in [("n / 4.0", 2.5), ("sqrt(16)", 4.0), ("1e-3", 0.001), (".5f * 3", 1.5)] {
        assert_eq!(value(text), Ok(Value::Float(want)), "{text}");
    }
}

#[test]
fn a_branch_that_is_not_taken_may_be_undefined() {
    for text in ["if(n > 0, 1, 1 / 0)", "n || 1 / 0", "!(0 && 1 / 0)"] {
        assert_eq!(value(text), Ok(Value::Int(1)), "{text}");
    }
}

#[test]
fn what_has_no_value_is_an_error() {
    for (text, cause) in [
        ("n / 0", "division by zero"),
        ("n % 0", "division by zero"),
        ("1.0 / 0.0", "division by zero"),
        ("ceil_div(n, 0)", "division by zero"),
        ("1 << 64", "overflow"),
        ("4294967296 * 4294967296", "overflow"),
        ("1e308 * 10", "overflow"),
        ("1 << -1", "a shift"),
        ("sqrt(-1)", "square root"),
        ("inf - inf", "not a number"),
        ("1.5 & 1", "a fraction"),
        ("99999999999999999999", "fits 64 bits"),
        ("(1", "expected `)`"),
        ("n n", "expected an operator"),
        ("", "the end of the expression"),
        ("min(1)", "wrong number of arguments"),
    ] {
        assert!(value(text).unwrap_err().contains(cause), "{text}: {:?}", value(text));
    }
}

#[test]
fn depth_is_limited_before_the_stack_is() {
    for piece in ["(", "-", "1+", "1?1:", "min(1,", "abs("] {
        let error = value(&(piece.repeat(100_000) + "1")).unwrap_err();
        assert!(
            error.contains("over the limit") || error.contains("500 terms"),
            "{piece}: {error}"
        );
    }
    assert_eq!(value(&("1+".repeat(400) + "1")), Ok(Value::Int(401)));
}

#[test]
fn no_text_makes_the_parser_or_the_evaluator_panic() {
    const TOKENS: &str = "n m 0 1 63 64 0x 0xffffffffffffffff 9223372036854775808 1e308 1e . 0.5 \
        inf nan + - * / % << >> < == & | ^ && ! ~ ? : ( ) ) , min( if( ceil_div( next_pow2( sqrt( \
        floor( abs( é \u{a0} 💥";
    let tokens: Vec<_> = TOKENS.split(' ').collect();
    let soup = prop::collection::vec(prop::sample::select(tokens.clone()), 0..12);
    // Few strings of tokens parse, so the evaluator gets trees as well.
    let leaf = prop::sample::select(tokens[..15].to_vec()).prop_map(String::from);
    let trees = leaf.prop_recursive(4, 16, 2, move |inner| {
        let operator = prop::sample::select(tokens[15..28].to_vec());
        let unary = prop::sample::select(["-", "~", "", "next_pow2", "floor", "abs"].to_vec());
        (unary, inner.clone(), operator, inner).prop_map(|(f, a, op, b)| format!("{f}({a}{op}{b})"))
    });
    let config = Config { cases: 20_000, failure_persistence: None, ..Config::default() };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let texts = prop_oneof![soup.prop_map(|tokens| tokens.concat()), trees];
    let outcome = TestRunner::new_with_rng(config, rng).run(&texts, |text| {
        if let Ok(Value::Int(n)) = value(&text) {
            prop_assert!(i64::try_from(n).is_ok() || u64::try_from(n).is_ok());
        }
        Ok(())
    });
    outcome.unwrap();
}
