//! The filter of `get_partitions_by_filter`. It is not SQL: dates have no quotes, strings may have double ones, and
//! `LIKE` has `.*` for any text.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::iter::Peekable;
use std::sync::LazyLock;

use logmill_engine::hive::Declared;
use logmill_engine::{Error, ErrorKind, Result};
use regex::Regex;

const MAX_DEPTH: usize = 200;

static TOKEN: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|[<>!=]+|[\w.:`+-]+|\S"#));

/// Tells whether a partition's values pass.
pub type Filter = Box<dyn Fn(&[String]) -> bool>;

pub fn parse(text: &str, keys: &[Declared]) -> Result<Filter> {
    let tokens =
        TOKEN.as_ref().map_err(|cause| invalid(cause.to_string()))?.find_iter(text).map(|token| token.as_str());
    let tokens: Vec<_> = tokens.collect();
    let mut parser = Parser { tokens: tokens.iter().copied().peekable(), keys };
    let filter = if text.trim().is_empty() { Box::new(|_: &[String]| true) } else { parser.any(0)? };
    parser.tokens.next().map_or(Ok(filter), |token| Err(invalid(format!("{token} is out of place"))))
}

fn invalid(why: String) -> Error {
    Error::new(ErrorKind::Syntax, format!("cannot read the partition filter: {why}"))
}

struct Parser<'a, T: Iterator> {
    tokens: Peekable<T>,
    keys: &'a [Declared],
}

impl<'a, T: Iterator<Item = &'a str> + Clone> Parser<'a, T> {
    fn take(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| token.eq_ignore_ascii_case(word)).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        self.take(word).then_some(()).ok_or_else(|| invalid(format!("{word} is missing")))
    }

    fn operand(&mut self) -> Result<&'a str> {
        let token = self.tokens.next().ok_or_else(|| invalid("it ends too early".to_owned()))?;
        let typed = self.tokens.next_if(|next| token.eq_ignore_ascii_case("date") && next.starts_with(['\'', '"']));
        Ok(typed.unwrap_or(token))
    }

    fn joined(&mut self, word: &str, mut part: impl FnMut(&mut Self) -> Result<Filter>) -> Result<Vec<Filter>> {
        let mut parts = vec![part(self)?];
        while self.take(word) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn any(&mut self, depth: usize) -> Result<Filter> {
        let all = |parser: &mut Self| Ok(all(parser.joined("and", |parser| parser.test(depth))?));
        self.joined("or", all).map(any)
    }

    fn test(&mut self, depth: usize) -> Result<Filter> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("it nests more than {MAX_DEPTH} levels")));
        }
        // Spark puts the column of `in` in parentheses.
        let is_open = self.take("(");
        if is_open && self.tokens.clone().nth(1) != Some(")") {
            return self.any(depth + 1).and_then(|inner| self.expect(")").map(|()| inner));
        }
        let (left, _, is_negated) = (self.operand()?, is_open && self.take(")"), self.take("not"));
        let sign = self.operand()?.to_lowercase();
        let test = match &*sign {
            "between" => {
                let (low, high) = (self.operand()?, self.expect("and").and_then(|()| self.operand())?);
                all(vec![self.compare(left, &[Greater, Equal], low)?, self.compare(left, &[Less, Equal], high)?])
            }
            "in" => {
                self.expect("(")?;
                let equal =
                    |parser: &mut Self| parser.operand().and_then(|value| parser.compare(left, &[Equal], value));
                self.joined(",", equal).and_then(|tests| self.expect(")").map(|()| any(tests)))?
            }
            "like" => {
                let (key, parts): (_, Vec<_>) =
                    (self.key(left)?, unquoted(self.operand()?).split(".*").map(regex::escape).collect());
                let pattern =
                    Regex::new(&format!("(?s)^{}$", parts.join(".*"))).map_err(|cause| invalid(cause.to_string()))?;
                Box::new(move |values: &[String]| pattern.is_match(&values[key]))
            }
            "=" | "<" | "<=" | ">" | ">=" | "<>" | "!=" => {
                let (right, sign) = (self.operand()?, sign.replace("!=", "<>"));
                let orders =
                    [('<', Less), ('=', Equal), ('>', Greater)].into_iter().filter(|(own, _)| sign.contains(*own));
                let orders: Vec<_> = orders.map(|(_, order)| order).collect();
                match self.key(left) {
                    Err(_) if self.key(right).is_ok() => {
                        self.compare(right, &orders.iter().map(|order| order.reverse()).collect::<Vec<_>>(), left)?
                    }
                    _ => self.compare(left, &orders, right)?,
                }
            }
            _ => return Err(invalid(format!("{sign} is not a comparison"))),
        };
        Ok(if is_negated { Box::new(move |values| !test(values)) } else { test })
    }

    fn key(&self, name: &str) -> Result<usize> {
        let found = self.keys.iter().position(|key| key.name.eq_ignore_ascii_case(name.trim_matches('`')));
        found.ok_or_else(|| invalid(format!("{name} is not a partition column")))
    }

    fn compare(&self, name: &str, allowed: &[Ordering], value: &str) -> Result<Filter> {
        let (key, allowed) = (self.key(name)?, allowed.to_vec());
        let kind = self.keys[key].kind.stored();
        let value = kind
            .partition_value(unquoted(value))
            .ok_or_else(|| invalid(format!("{value} is not a value for {name}")))?;
        Ok(Box::new(move |values| {
            kind.partition_value(&values[key])
                .and_then(|own| own.partial_cmp(&value))
                .is_some_and(|order| allowed.contains(&order))
        }))
    }
}

fn all(parts: Vec<Filter>) -> Filter {
    Box::new(move |values| parts.iter().all(|part| part(values)))
}

fn any(parts: Vec<Filter>) -> Filter {
    Box::new(move |values| parts.iter().any(|part| part(values)))
}

fn unquoted(token: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| token.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(token)
}

#[cfg(test)]
mod tests {
    use logmill_engine::hive::{HiveType, PartitionName};

    use super::*;

    #[test]
    fn a_filter_compares_by_each_keys_type() {
        let keys = [("dt", HiveType::Date), ("hr", HiveType::Int), ("dc", HiveType::String)];
        let keys = keys.map(|(name, kind)| Declared { name: name.to_owned(), kind, comment: None });
        let partitions =
            [["2026-03-01", "9", "east"], ["2026-03-02", "10", "it's (a.b)"], [PartitionName::DEFAULT, "07", "west"]];
        let passing = |filter: &str| {
            let filter = parse(filter, &keys).map_err(|error| error.message)?;
            Ok::<_, String>((0..3).filter(|&at| filter(&partitions[at].map(str::to_owned))).collect::<Vec<_>>())
        };
        for (filter, expected) in [
            ("", &[0, 1, 2][..]),
            ("((hr) in (7, 9)) and (dc) not in ('west')", &[0]),
            ("dt >= 2026-03-02", &[1]),
            ("dt != date '2026-03-02'", &[0]),
            ("hr > 8 and hr < 10 or dc = 'west'", &[0, 2]),
            ("(hr = 7 or hr = 10) and 9 < hr", &[1]),
            ("dc = \"it's (a.b)\"", &[1]),
            ("dc like \".*st\" and hr not between 8 and 9", &[2]),
            ("dc like \".*(a.*\" or `hr` in (-1, 9)", &[0, 1]),
        ] {
            assert_eq!(passing(filter).unwrap(), expected, "{filter}");
        }
        assert!(passing("site = 1").unwrap_err().contains("site is not a partition column"));
        assert!(passing("hr = x").unwrap_err().contains("x is not a value for hr"));
        assert!(passing(&"(".repeat(1_000)).is_err() && passing("hr = 1)").is_err());
    }
}
