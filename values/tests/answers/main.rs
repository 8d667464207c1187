//! Each line of `cases.jsonl` is a function, its arguments, and PostgreSQL 15's answer or a refusal.

mod call;

use call::call;
use logmill_values::numeric::Numeric;

#[test]
fn gives_postgresqls_answers() {
    for line in include_str!("cases.jsonl").lines() {
        let case: Vec<String> = serde_json::from_str(line).unwrap();
        let case: Vec<&str> = case.iter().map(String::as_str).collect();
        let [name, arguments @ .., expected] = &case[..] else { panic!("no answer in {line}") };
        assert_eq!(call(name, arguments), *expected, "{line}");
    }
}

#[test]
fn large_input_is_refused_or_handled() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(call("json", &[&deep]), "array");
    assert_eq!(call("jsonb", &[&deep]), "!0A000");
    for pattern in ["(".repeat(100_000), "a*b*?".repeat(1_000), r"\w".repeat(100_000), "((a{255}){255}){255}".into()] {
        assert_eq!(call("is_match", &["a", &pattern, ""]), "!0A000");
    }
    assert_eq!(call("repeat", &["ab", "2147483647"]), "!54000");
    assert_eq!(call("format", &["%2000000000s", "a"]), "!54000");
}

#[test]
fn malformed_binary_numerics_are_errors() {
    for bytes in [&[][..], &[0; 9], &[0, 1, 0, 0, 0, 0, 0, 0], &[0, 1, 0, 0, 0, 0, 0, 0, 0xff, 0xff]] {
        assert_eq!(Numeric::from_binary(bytes).unwrap_err().sqlstate, "22P03");
    }
}
