//! The grammar of Hive's own statements: those about partitions, `LOAD DATA`, and its `SHOW` and `DESCRIBE`.

use std::cmp::Ordering::{Equal, Greater, Less};

use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::{KeyTest, Placement};

use super::grammar::Grammar;
use super::{Control, Define, Kind, LoadData, Name, PartitionChange, Show, Spec, Target, Write};
use crate::Result;

impl Grammar<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn hive_statement(&mut self) -> Result<Option<Kind>> {
        Ok(Some(if self.words("USE") {
            Kind::Control(Control::Use(self.name()?))
        } else if self.words("CREATE DATABASE") {
            let (if_not_exists, name) = (self.words("IF NOT EXISTS"), self.name()?);
            Kind::Define(Define::CreateSchema { name, if_not_exists, owner: None, comment: self.database_clauses()? })
        } else if self.words("DROP DATABASE") {
            let (if_exists, objects) = (self.words("IF EXISTS"), vec![Target::Schema(self.name()?)]);
            let cascade = self.any_of(["CASCADE", "RESTRICT"]) == Some("CASCADE");
            Kind::Define(Define::Drop { noun: "SCHEMA", objects, if_exists, cascade })
        } else if self.words("MSCK") {
            let repairs = self.words("REPAIR");
            self.expect("TABLE")?;
            let (table, mode) = (self.table()?, self.any_of(["ADD PARTITIONS", "DROP PARTITIONS", "SYNC PARTITIONS"]));
            let (add, drop) = (mode != Some("DROP PARTITIONS"), mode.is_some_and(|mode| mode != "ADD PARTITIONS"));
            match repairs {
                true => Kind::Write(Write::Partitions { table, change: PartitionChange::Repair { add, drop } }),
                false => Kind::Show(Show::Repairs(table)),
            }
        } else if self.words("LOAD DATA") {
            let is_local = self.words("LOCAL");
            self.expect("INPATH")?;
            let (path, overwrite) = (self.text()?, self.words("OVERWRITE"));
            self.expect("INTO TABLE")?;
            Kind::Write(Write::LoadData(LoadData {
                path,
                is_local,
                overwrite,
                table: self.table()?,
                partition: self.partition()?,
            }))
        } else {
            return Ok(self.show()?.map(Kind::Show));
        }))
    }

    /// A database has no folder of its own here. Returns the comment.
    pub(super) fn database_clauses(&mut self) -> Result<Option<String>> {
        let comment = self.after("COMMENT", Self::escaped_text)?;
        self.after("LOCATION", Self::text)?;
        self.after("MANAGEDLOCATION", Self::text)?;
        self.after("WITH DBPROPERTIES", Self::properties)?;
        Ok(comment)
    }

    fn show(&mut self) -> Result<Option<Show>> {
        let pattern =
            |grammar: &mut Self| (grammar.words("LIKE") || !grammar.at_end()).then(|| grammar.text()).transpose();
        Ok(Some(if self.any_of(["DESCRIBE", "DESC", "SHOW COLUMNS FROM", "SHOW COLUMNS IN"]).is_some() {
            let modifier = |grammar: &mut Self, word| {
                !matches!(grammar.parser.peek_nth_token_ref(1).token, Token::EOF | Token::SemiColon | Token::Period)
                    && grammar.words(word)
            };
            self.words("TABLE");
            let (is_detailed, table) = (modifier(self, "FORMATTED") || modifier(self, "EXTENDED"), self.table()?);
            let partition = self.partition()?;
            if is_detailed { Show::Details { table, partition } } else { Show::Columns(table) }
        } else if self.words("SHOW TABLES") {
            Show::Tables {
                schema: self.any_of(["IN", "FROM"]).map(|_| self.name()).transpose()?,
                pattern: pattern(self)?,
            }
        } else if self.any_of(["SHOW DATABASES", "SHOW SCHEMAS"]).is_some() {
            Show::Schemas { pattern: pattern(self)? }
        } else if self.words("SHOW PARTITIONS") {
            Show::Partitions { table: self.table()?, partition: self.partition()? }
        } else if self.words("SHOW CREATE TABLE") {
            Show::Definition(self.table()?)
        } else if self.words("SHOW TBLPROPERTIES") {
            Show::Properties(self.table()?)
        } else {
            return Ok(None);
        }))
    }

    /// What follows `ALTER TABLE table`, if it is about partitions.
    pub(super) fn partition_change(&mut self, table: &Name) -> Result<Option<Write>> {
        let change = if self.comes_partition("ADD") || self.comes("ADD IF NOT EXISTS PARTITION") {
            self.words("ADD");
            let (if_not_exists, mut added) = (self.words("IF NOT EXISTS"), Vec::new());
            while added.is_empty() || self.parser.consume_token(&Token::Comma) || self.comes("PARTITION") {
                added.push((
                    self.named_partition()?,
                    Placement { location: self.after("LOCATION", Self::text)?, format: None },
                ));
            }
            PartitionChange::Add { if_not_exists, added }
        } else if self.comes_partition("DROP") || self.comes("DROP IF EXISTS PARTITION") {
            self.words("DROP");
            let (if_exists, dropped) = (self.words("IF EXISTS"), self.list(Self::named_partition)?);
            self.words("PURGE");
            PartitionChange::Drop { if_exists, dropped }
        } else if self.words("EXCHANGE") {
            let partition = self.named_partition()?;
            self.expect("WITH TABLE")?;
            PartitionChange::Exchange { partition, source: self.table()? }
        } else if self.words("RECOVER PARTITIONS") {
            PartitionChange::Repair { add: true, drop: false }
        } else {
            let partition = self.partition()?;
            if self.words("CONCATENATE") {
                return Ok(Some(Write::Optimize { table: table.clone(), partition }));
            } else if self.words("SET LOCATION") {
                PartitionChange::Relocate { partition, location: self.text()? }
            } else if partition.is_empty() {
                return Ok(None);
            } else if self.words("RENAME TO") {
                PartitionChange::Rename { partition, to: self.named_partition()? }
            } else {
                return self.expected("RENAME TO PARTITION, SET LOCATION or CONCATENATE");
            }
        };
        Ok(Some(Write::Partitions { table: table.clone(), change }))
    }

    /// As opposed to a column that is called `partition`.
    fn comes_partition(&self, verb: &str) -> bool {
        self.comes(&format!("{verb} PARTITION")) && self.parser.peek_nth_token_ref(2).token == Token::LParen
    }

    /// Empty if there is no such clause.
    pub(super) fn partition(&mut self) -> Result<Spec> {
        if self.comes("PARTITION") { self.named_partition() } else { Ok(Spec::new()) }
    }

    fn named_partition(&mut self) -> Result<Spec> {
        self.expect("PARTITION")?;
        self.parenthesized(|grammar| grammar.list(|grammar| grammar.name().and_then(|key| grammar.key_test(&key))))
    }

    /// The clause of `INSERT`: the keys that have a value, and those that the query gives.
    pub(super) fn insert_partition(&mut self) -> Result<(Spec, Vec<String>)> {
        let (mut fixed, mut open) = (Spec::new(), Vec::new());
        let mut key = |grammar: &mut Self| {
            let key = grammar.name()?;
            if grammar.is_next(&Token::Eq) {
                fixed.push(grammar.key_test(&key)?)
            } else {
                open.push(key)
            }
            Ok(())
        };
        self.parenthesized(|grammar| grammar.list(&mut key))?;
        Ok((fixed, open))
    }

    fn key_test(&mut self, key: &str) -> Result<KeyTest> {
        let allowed: &[_] = match self.parser.peek_token_ref().token {
            Token::Eq => &[Equal],
            Token::Lt => &[Less],
            Token::LtEq => &[Less, Equal],
            Token::Gt => &[Greater],
            Token::GtEq => &[Greater, Equal],
            Token::Neq => &[Less, Greater],
            _ => return self.expected(&format!("= and a value for {key}")),
        };
        self.parser.advance_token();
        self.any_of(["DATE", "TIMESTAMP"]);
        let value = match self.parser.peek_token().token {
            _ if self.words("NULL") => None,
            _ if let Some(flag) = self.any_of(["TRUE", "FALSE"]) => Some(flag.to_lowercase()),
            Token::Number(..) | Token::Minus => Some(self.value()?),
            Token::LParen => Some(self.run_time()?),
            _ => Some(self.text()?),
        };
        Ok(KeyTest { allowed, ..KeyTest::equal(key, value.as_deref()) })
    }

    /// A string, which Hive also writes in double quotes.
    pub(super) fn text(&mut self) -> Result<String> {
        match &self.parser.peek_token_ref().token {
            Token::Word(word) if word.quote_style == Some('"') => self.value(),
            _ => self.string(),
        }
    }

    /// The same with Hive's escapes, such as `\t` and `\001`.
    pub(super) fn escaped_text(&mut self) -> Result<String> {
        let is_raw =
            matches!(self.parser.peek_token_ref().token, Token::EscapedStringLiteral(_) | Token::DollarQuotedString(_));
        self.text().map(|text| if is_raw { text } else { unescaped(&text) })
    }
}

/// Hive drops the backslash of an escape that it does not know. It stays here, for the sake of patterns, unless the
/// text is just that escape.
fn unescaped(written: &str) -> String {
    let (mut text, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once('\\') {
        let code = |digits: std::ops::Range<usize>, radix| {
            Some((char::from_u32(u32::from_str_radix(after.get(digits.clone())?, radix).ok()?)?, digits.end))
        };
        let (c, len) = match after.chars().next() {
            Some('u') if let Some(found) = code(1..5, 16) => found,
            Some('0'..='3') if let Some(found) = code(0..3, 8) => found,
            Some(c) if let Some(at) = "0btnrZ".find(c) => (b"\0\x08\t\n\r\x1a"[at].into(), 1),
            Some(c) if "\\'\"".contains(c) || written.len() == 2 => (c, 1),
            _ => ('\\', 0),
        };
        text.extend(before.chars().chain([c]));
        rest = &after[len..];
    }
    text + rest
}

/// The text with Hive's `\'` and `\"` as doubled quotes. `None` if it has neither.
pub fn with_doubled_quotes(sql: &str) -> Option<String> {
    let (mut doubled, mut quote, mut chars) = (String::new(), None, sql.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote.is_some() => {
                let next = chars.next();
                doubled.extend([if next == quote { next } else { Some(c) }, next].into_iter().flatten());
            }
            '-' if quote.is_none() && chars.peek() == Some(&'-') => {
                doubled.extend([c].into_iter().chain(std::iter::from_fn(|| chars.next_if(|c| *c != '\n'))));
            }
            _ => {
                quote = if quote == Some(c) { None } else { quote.or("'\"`".contains(c).then_some(c)) };
                doubled.push(c);
            }
        }
    }
    Some(doubled).filter(|doubled| doubled != sql)
}
