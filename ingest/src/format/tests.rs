//! Each fast scanner against a plain reference parser, on seeded random lines, some of them damaged.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::value::RawValue;

use super::*;
use crate::batch::Kind;

/// A record's values by path, in the order written, or `None` for a reject.
type Record = Option<BTreeMap<String, Vec<String>>>;

/// One scanner reads all the blocks, so what it learned from one is tried on the next.
fn scanned(format: &Format, lines: &[String], rng: &mut Rng) -> Vec<Record> {
    let (mut scanner, mut batch) = format.scanner().unwrap();
    let mut records = Vec::new();
    for lines in lines.chunks(rng.usize(1..40)) {
        let mut block = Block::of(lines.join("\n").as_bytes());
        scan(&mut *scanner, &mut block, &mut batch);
        let mut found: BTreeMap<usize, Record> =
            batch.offsets.iter().map(|&at| (at as usize, Some(BTreeMap::new()))).collect();
        for field in &batch.fields {
            for cell in field.shadowed.iter().chain(&field.cells) {
                let text = str::from_utf8(cell.text(block.all())).unwrap();
                let value = if cell.kind == Kind::Text { format!("'{text}'") } else { text.to_owned() };
                let record = found.get_mut(&(batch.offsets[cell.row as usize] as usize)).unwrap().as_mut().unwrap();
                record.entry(field.path.clone()).or_default().push(value);
            }
        }
        found.extend(batch.rejected.iter().map(|rejected| (rejected.span.start, None)));
        records.extend(found.into_values());
    }
    records
}

fn check(
    format: Format,
    generate: impl Fn(&mut Rng) -> String,
    damage: &[char],
    reference: impl Fn(&str) -> Vec<Record>,
) {
    let (mut rows, mut rejects) = (0, 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut line = || {
            let mut line: Vec<char> = generate(&mut rng).chars().collect();
            let at = rng.usize(1..line.len());
            match rng.u8(..12) {
                0 => line.truncate(at),
                1 => drop(line.remove(at)),
                2 => line.insert(at, rng.choice(damage).copied().unwrap()),
                _ => {}
            }
            line.into_iter().collect::<String>()
        };
        let lines: Vec<_> = (0..100).map(|_| line()).collect();
        let mut actual = scanned(&format, &lines, &mut rng).into_iter();
        for line in &lines {
            for expected in reference(line) {
                (rows, rejects) = (rows + usize::from(expected.is_some()), rejects + usize::from(expected.is_none()));
                assert_eq!(actual.next(), Some(expected), "seed {seed}: {line}");
            }
        }
        assert_eq!(actual.next(), None, "seed {seed}");
    }
    assert!(rows > 10_000 && rejects > 500, "{rows} rows, {rejects} rejects");
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn json_value(rng: &mut Rng, depth: usize, blank: &str) -> String {
    let keys = [
        "a",
        "ab",
        "a.b",
        "b",
        "",
        "é",
        r"\u0061",
        r#"q\"q"#,
        "a_key_that_is_longer_than_one_window_1",
        "a_key_that_is_longer_than_one_window_2",
    ];
    let scalars =
        ["0", "-7", "1.50", "2e-3", "123456789012345678901", "0.1234567890123456789", "true", "false", "null"];
    let letters = ["x", "0123456789abcdef", " ", "é", "😀", r"\n", r"\\", r#"\""#, r"\u00e9", r"\/", "{", "}", ","];
    match if depth == 0 { 0 } else { rng.u8(u8::from(depth > 3) * 2..8) } {
        0 => {
            let members: Vec<_> = (0..rng.usize(..6))
                .map(|_| format!("\"{}\":{blank}{}", pick(rng, &keys), json_value(rng, depth + 1, blank)))
                .collect();
            format!("{{{blank}{}{}}}", members.join(&format!(",{blank}")), pick(rng, &["", blank]))
        }
        1 => format!(
            "[{}]",
            (0..rng.usize(..4)).map(|_| json_value(rng, depth + 1, blank)).collect::<Vec<_>>().join(",")
        ),
        2..5 => pick(rng, &scalars).to_owned(),
        _ => format!("\"{}\"", (0..rng.usize(..12)).map(|_| pick(rng, &letters)).collect::<String>()),
    }
}

/// An object's members, repeated keys included.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> serde::Deserialize<'a> for Members<'a> {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> serde::de::Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn flatten(prefix: &str, object: Members, into: &mut BTreeMap<String, Vec<String>>) {
    for (key, value) in object.0 {
        let (path, text) = (format!("{prefix}{key}"), value.get());
        match text.as_bytes()[0] {
            b'{' => flatten(&format!("{path}."), serde_json::from_str(text).unwrap(), into),
            b'"' => into.entry(path).or_default().push(format!("'{}'", serde_json::from_str::<String>(text).unwrap())),
            b'n' => {}
            _ => into.entry(path).or_default().push(text.to_owned()),
        }
    }
}

#[test]
fn json_agrees_with_serde_json() {
    let generate = |rng: &mut Rng| {
        let blank = pick(rng, &["", "", " ", "  "]);
        (0..1 + usize::from(rng.u8(..10) == 0)).map(|_| json_value(rng, 0, blank)).collect::<String>()
            + pick(rng, &["", "", " "])
    };
    let reference = |line: &str| {
        let record = |object| {
            let mut values = BTreeMap::new();
            flatten("", object, &mut values);
            Some(values)
        };
        let objects: Result<Vec<Members>, _> = serde_json::Deserializer::from_str(line).into_iter().collect();
        objects.map_or(vec![None], |objects| objects.into_iter().map(record).collect())
    };
    check(Format::Json, generate, &['"', '\\', ',', ':', '{', '}', '[', ']', '0', '-', '.', 'e', ' '], reference);
}

#[test]
fn json_takes_the_mistakes_that_mean_one_thing() {
    let line = "\u{feff}{\"a\":\"x\ty\",\"b\":\"\\ud83d\\ude00 \\ud83d!\",\"c\":NaN,\"d\":-Infinity}\r".to_owned();
    let values = scanned(&Format::Json, &[line], &mut Rng::with_seed(0)).remove(0).unwrap();
    assert_eq!(values.into_values().flatten().collect::<Vec<_>>(), ["'x\ty'", "'😀 \u{fffd}!'", "NaN", "-Infinity"]);
}

#[test]
fn json_nests_to_any_depth() {
    let deep = 200_000;
    let lines = [
        format!("{{\"a\":{}{}}}", "[".repeat(deep), "]".repeat(deep)),
        format!("{}1{}", "{\"a\":".repeat(deep), "}".repeat(deep)),
    ];
    let records = scanned(&Format::Json, &lines, &mut Rng::with_seed(0));
    assert_eq!(records.iter().map(|record| record.as_ref().unwrap().len()).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn access_agrees_with_a_regex() {
    let generate = |rng: &mut Rng| {
        let text = |rng: &mut Rng| {
            (0..rng.usize(..9))
                .map(|_| pick(rng, &["/", "index.html", "Mozilla/5.0 (X11)", "é", r#"\"x"#, r"\\", r"\x16", "-"]))
                .collect::<String>()
        };
        let request = match rng.u8(..8) {
            0 => pick(rng, &["", "-", r"\x16\x03", "GET /old"]).to_owned(),
            _ => format!("{} /{} {}", pick(rng, &["GET", "POST"]), text(rng), pick(rng, &["HTTP/1.1", "HTTP/2"])),
        };
        let rest = if rng.u8(..5) == 0 { String::new() } else { format!(" \"{}\" \"{}\"", text(rng), text(rng)) };
        let (address, user) = (pick(rng, &["192.0.2.1", "2001:db8::1"]), pick(rng, &["-", "-", "ann", "ann lee"]));
        format!(
            "{address} - {user} [01/Mar/2025:10:00:05 +0000] \"{request}\" {} {}{rest}",
            pick(rng, &["200", "404"]),
            pick(rng, &["0", "5120", "-"])
        )
    };
    let quoted = r#""((?:[^"\\]|\\.)*)""#;
    let line = regex::Regex::new(&format!(
        r"^(\S+) (\S+) (.*?) \[(\d[^\]]*)\] {quoted} (\d+|-) (\d+|-)(?: {quoted}(?: {quoted})?)?((?: +(?:{quoted}|[^\x22 ]\S*))*) *$"
    ))
    .unwrap();
    let request = regex::Regex::new(r"^([A-Za-z-]+) (.*?)(?: (HTTP/\S*))?$").unwrap();
    let words = regex::Regex::new(&format!(r"{quoted}|\S+")).unwrap();
    let escape = regex::Regex::new(r#"\\(["\\])"#).unwrap();
    let reference = |text: &str| {
        vec![line.captures(text).map(|parts| {
            let mut values = BTreeMap::new();
            let mut put = |name: &str, value: Option<regex::Match>, quoted: bool| {
                if let Some(value) = value.map(|value| value.as_str()).filter(|value| *value != "-") {
                    let is_number = ["status", "bytes"].contains(&name)
                        || (name.starts_with("extra") && value.parse::<u64>().is_ok());
                    values.insert(
                        name.to_owned(),
                        vec![if is_number {
                            value.to_owned()
                        } else {
                            format!("'{}'", if quoted { escape.replace_all(value, "$1") } else { value.into() })
                        }],
                    );
                }
            };
            let names = ["remote_addr", "ident", "remote_user", "ts", "", "status", "bytes", "referer", "user_agent"];
            names
                .iter()
                .zip(1..)
                .filter(|(name, _)| !name.is_empty())
                .for_each(|(name, at)| put(name, parts.get(at), at > 4));
            for (at, extra) in words.captures_iter(parts.get(10).unwrap().as_str()).enumerate() {
                put(
                    &format!("extra_{}", at + 1),
                    extra.get(1).or(extra.get(0)).filter(|extra| !extra.is_empty()),
                    extra.get(1).is_some(),
                );
            }
            match request.captures(&parts[5]).filter(|words| words[0].len() > words[1].len() + 1) {
                Some(words) => {
                    ["method", "path", "protocol"].iter().zip(1..).for_each(|(name, at)| put(name, words.get(at), true))
                }
                None => put("request", parts.get(5).filter(|request| !request.is_empty()), true),
            }
            values
        })]
    };
    check(Format::Access, generate, &['x', '7'], reference);
}
