//! The grammar of `CREATE TABLE`, in PostgreSQL's form and in Hive's, and of a column's type.

use datafusion::sql::sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};
use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::{ColumnType, FileFormat, HiveType, Options, Origin};

use super::grammar::Grammar;
use super::{Declared, DeclaredKey, Define, Definition};
use crate::define::OWN_PROPERTIES;
use crate::{Error, Result};

impl Grammar<'_> {
    pub(super) fn create_table(&mut self, is_external: bool) -> Result<Define> {
        let (if_not_exists, table) = (self.words("IF NOT EXISTS"), self.table()?);
        let (names, mut definition) = (self.column_names()?, Definition { is_external, ..Definition::default() });
        if self.is_next(&Token::LParen) {
            definition.columns = self.parenthesized(|grammar| grammar.list(Self::column))?;
        }
        self.table_clauses(&mut definition)?;
        if definition.columns.is_empty() && self.words("AS") {
            let (query, with_data) = (self.query()?, self.words("WITH DATA") || !self.words("WITH NO DATA"));
            return Ok(Define::CreateTableAs { table, if_not_exists, names, definition, query, with_data });
        }
        if !names.is_empty() {
            return self.expected("AS, or a type for each column");
        }
        Ok(Define::CreateTable { table, if_not_exists, definition })
    }

    fn table_clauses(&mut self, definition: &mut Definition) -> Result<()> {
        let (mut serde, mut properties) = (None, Options::new());
        let known = [
            "COMMENT",
            "PARTITIONED BY",
            "CLUSTERED BY",
            "SKEWED BY",
            "ROW FORMAT DELIMITED",
            "ROW FORMAT SERDE",
            "WITH SERDEPROPERTIES",
            "STORED AS INPUTFORMAT",
            "STORED AS",
            "USING",
            "STORED BY",
            "LOCATION",
            "TBLPROPERTIES",
            "WITH",
            "LIKE",
        ];
        while let Some(clause) = self.any_of(known) {
            match clause {
                "COMMENT" => definition.comment = Some(self.escaped_text()?),
                "PARTITIONED BY" => definition.keys = Some(self.parenthesized(|grammar| grammar.list(Self::key))?),
                // Buckets and skew change how Hive lays rows out, and not which rows there are.
                "CLUSTERED BY" => self.pass_over_until(|grammar| grammar.words("BUCKETS"))?,
                "SKEWED BY" => {
                    self.pass_over_until(|grammar| grammar.words("ON"))?;
                    self.pass_over_parentheses()?;
                    self.words("STORED AS DIRECTORIES");
                }
                "ROW FORMAT DELIMITED" => {
                    (serde, properties) = (Some(FileFormat::named("textfile")?.serde), self.delimiters()?)
                }
                "ROW FORMAT SERDE" => serde = Some(self.text()?),
                "WITH SERDEPROPERTIES" => properties.extend(self.properties()?),
                "STORED AS INPUTFORMAT" => {
                    let (input, output) = (self.text()?, self.expect("OUTPUTFORMAT").and_then(|()| self.text())?);
                    definition.format = Some(FileFormat { input, output, ..FileFormat::named("textfile")? });
                }
                "STORED AS" | "USING" => definition.format = Some(FileFormat::named(&self.value()?)?),
                "LOCATION" => definition.location = Some(self.text()?),
                "TBLPROPERTIES" | "WITH" => definition.properties.extend(self.properties()?),
                other => return Err(Error::unsupported(format!("CREATE TABLE … {other}"))),
            }
        }
        if let Some(serde) = serde {
            let format = definition.format.take().map_or_else(|| FileFormat::named("textfile"), Ok)?;
            // Delimiters mean nothing to Parquet or ORC.
            let is_overruled = serde.ends_with("LazySimpleSerDe") && !format.input.ends_with("TextInputFormat");
            definition.format =
                Some(FileFormat { serde: if is_overruled { format.serde.clone() } else { serde }, ..format });
        }
        definition.format.iter_mut().for_each(|format| format.properties.clone_from(&properties));
        Ok(())
    }

    pub(super) fn pass_over_until(&mut self, ends: impl Fn(&mut Self) -> bool) -> Result<()> {
        while !ends(self) {
            if self.at_end() {
                return self.expected("the rest of the clause");
            }
            self.parser.advance_token();
        }
        Ok(())
    }

    fn pass_over_parentheses(&mut self) -> Result<()> {
        let item = |grammar: &mut Self| Ok(grammar.parser.parse_expr()?);
        self.parenthesized(|grammar| grammar.list(item)).map(drop)
    }

    fn delimiters(&mut self) -> Result<Options> {
        let clauses = [
            ("FIELDS TERMINATED BY", "field.delim"),
            ("ESCAPED BY", "escape.delim"),
            ("COLLECTION ITEMS TERMINATED BY", "collection.delim"),
            ("MAP KEYS TERMINATED BY", "mapkey.delim"),
            ("LINES TERMINATED BY", "line.delim"),
            ("NULL DEFINED AS", "serialization.null.format"),
        ];
        let mut properties = Options::new();
        while let Some((_, name)) = clauses.iter().find(|(words, _)| self.words(words)) {
            properties.insert((*name).to_owned(), self.escaped_text()?);
        }
        // The Hive 2 in Spark knows only its own misspelling.
        properties
            .extend(properties.get("collection.delim").map(|value| ("colelction.delim".to_owned(), value.clone())));
        Ok(properties)
    }

    /// `(name = value, …)`. Other programs' names keep their case.
    pub(super) fn properties(&mut self) -> Result<Options> {
        let property = |grammar: &mut Self| {
            let name = grammar.property_name()?;
            grammar.parser.expect_token(&Token::Eq)?;
            let is_hives = !OWN_PROPERTIES.contains(&&*name);
            let is_text = match &grammar.parser.peek_token_ref().token {
                Token::Word(word) => word.quote_style.is_some(),
                token => matches!(token, Token::SingleQuotedString(_)),
            };
            Ok((name, if is_hives && is_text { grammar.escaped_text()? } else { grammar.value()? }))
        };
        self.distinct_pairs(property)
    }

    pub(super) fn property_name(&mut self) -> Result<String> {
        let name = self.value()?;
        Ok(Some(name.to_lowercase()).filter(|lower| OWN_PROPERTIES.contains(&&**lower)).unwrap_or(name))
    }

    fn key(&mut self) -> Result<DeclaredKey> {
        let name = self.name()?;
        let is_bare = [Token::Comma, Token::RParen].iter().any(|end| self.is_next(end)) || self.comes("FROM");
        let kind = (!is_bare).then(|| self.column_type()).transpose()?;
        let origin = match self.any_of(["FROM FIELD", "FROM DAY", "FROM HOUR", "FROM PATH"]) {
            None => None,
            Some("FROM FIELD") => Some(Origin::Field),
            Some("FROM DAY") => Some(Origin::Day),
            Some("FROM HOUR") => Some(Origin::Hour),
            Some(_) if matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_)) => {
                Some(Origin::Path(self.string()?))
            }
            Some(_) => Some(Origin::Path(String::new())),
        };
        Ok(DeclaredKey { name, kind, origin, comment: self.after("COMMENT", Self::escaped_text)? })
    }

    pub(super) fn column(&mut self) -> Result<Declared> {
        let (name, kind) = (self.name()?, self.column_type()?);
        self.words("NULL");
        let column = Declared { name, kind, comment: self.after("COMMENT", Self::escaped_text)? };
        match self.parser.peek_token().token {
            Token::Word(word) if column.comment.is_none() => Err(Error::unsupported(format!(
                "a column constraint or default ({word} …): CREATE ASSERTION checks what is loaded. It"
            ))),
            _ => Ok(column),
        }
    }

    pub(super) fn column_type(&mut self) -> Result<HiveType> {
        use DataType::*;
        if self.parser.peek_nth_token_ref(1).token == Token::Lt {
            return self.nested_type();
        } else if self.words("TIMESTAMP WITH LOCAL TIME ZONE") || self.words("TIMESTAMP_LTZ") {
            return Ok(HiveType::Instant);
        }
        let written = self.parser.parse_data_type()?;
        Ok(match &written {
            Bool | Boolean => HiveType::Boolean,
            TinyInt(_) => HiveType::TinyInt,
            SmallInt(_) | Int2(_) => HiveType::SmallInt,
            Int(_) | Int4(_) | Integer(_) => HiveType::Int,
            BigInt(_) | Int8(_) => HiveType::BigInt,
            Real | Float(ExactNumberInfo::None) | Float4 => HiveType::Float,
            Float(_) | Float8 | Double(_) | DoublePrecision => HiveType::Double,
            Numeric(size) | Decimal(size) => {
                let (precision, scale) = match *size {
                    ExactNumberInfo::None => (ColumnType::MAX_PRECISION.into(), ColumnType::DEFAULT_SCALE.into()),
                    ExactNumberInfo::Precision(precision) => (precision, 0),
                    ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale as u64),
                };
                if !(1..=ColumnType::MAX_PRECISION.into()).contains(&precision) || scale > precision {
                    return Err(Error::unsupported(format!(
                        "{written}, which does not have 1 to 38 digits with the scale among them,"
                    )));
                }
                HiveType::Decimal(precision as u8, scale as u8)
            }
            Date => HiveType::Date,
            Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => HiveType::Instant,
            Timestamp(..) | TimestampNtz(_) => HiveType::Timestamp,
            Varchar(Some(CharacterLength::IntegerLength { length: length @ 1..=65_535, .. })) => {
                HiveType::Varchar(*length as u32)
            }
            Char(Some(CharacterLength::IntegerLength { length: length @ 1..=255, .. })) => {
                HiveType::Char(*length as u32)
            }
            Text | String(_) | Varchar(_) | CharacterVarying(_) | Char(_) | Character(_) | JSON | JSONB | Uuid => {
                HiveType::String
            }
            Binary(_) | Bytea => HiveType::Binary,
            _ => return Err(Error::unsupported(format!("a column of type {written}"))),
        })
    }

    /// Such as `MAP<STRING, ARRAY<INT>>`, whose brackets the tokenizer takes for operators.
    fn nested_type(&mut self) -> Result<HiveType> {
        let (mut written, mut depth) = (self.value()?, 0_isize);
        loop {
            if !written.ends_with(['<', ',']) {
                self.after("COMMENT", Self::text)?;
            }
            match self.parser.peek_token().token {
                Token::EOF | Token::SemiColon => return self.expected("> at the end of the type"),
                Token::Word(word) => {
                    written +=
                        &format!("{}{}", if written.ends_with(char::is_alphabetic) { " " } else { "" }, word.value)
                }
                other => {
                    let signs = other.to_string();
                    depth += signs.matches('<').count() as isize - signs.matches('>').count() as isize;
                    written += &signs;
                }
            }
            self.parser.advance_token();
            if depth <= 0 {
                return Ok(written.parse()?);
            }
        }
    }
}
