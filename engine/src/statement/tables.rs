//! The grammar of the statements that create, alter, correct and tidy tables.

use datafusion::sql::sqlparser::ast::{DataType, ExactNumberInfo, TimezoneInfo};
use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::{ColumnType, LoadId, Options, Partition};

use super::grammar::Grammar;
use super::{ColumnChange, Define, Delete, Kind, Target, Write, parse_expression};
use crate::upkeep::duration_micros;
use crate::{Error, Result};

impl Grammar<'_> {
    pub(super) fn create_table(&mut self) -> Result<Define> {
        let (if_not_exists, table) = (self.words("IF NOT EXISTS"), self.table()?);
        let names = self.column_names()?;
        let columns = if self.is_next(&Token::LParen) {
            self.parenthesized(|grammar| grammar.list(Self::column))?
        } else {
            Vec::new()
        };
        if self.words("PARTITIONED BY") {
            let by_day = |grammar: &mut Self| {
                Ok(grammar.name()? == Partition::COLUMN
                    && (grammar.words("DATE") || grammar.parser.peek_token() == Token::RParen))
            };
            if !self.parenthesized(by_day).unwrap_or(false) {
                return Err(Error::unsupported("partitioning by anything but dt, the date of the time column,"));
            }
        }
        self.words("STORED AS PARQUET");
        let properties =
            if self.words("TBLPROPERTIES") || self.words("WITH") { self.options()? } else { Options::new() };
        if columns.is_empty() && self.words("AS") {
            let (query, with_data) = (self.query()?, self.words("WITH DATA") || !self.words("WITH NO DATA"));
            return Ok(Define::CreateTableAs { table, if_not_exists, names, properties, query, with_data });
        }
        if !names.is_empty() {
            return self.expected("AS, or a type for each column");
        }
        Ok(Define::CreateTable { table, if_not_exists, columns, properties })
    }

    pub(super) fn alter_table(&mut self) -> Result<Kind> {
        if self.words("IF EXISTS") {
            return Err(Error::unsupported("ALTER TABLE IF EXISTS"));
        }
        let table = self.table()?;
        Ok(if self.words("OWNER TO") {
            Kind::Define(Define::Owner { tag: "ALTER TABLE", object: Target::Relation(table), owner: self.name()? })
        } else if self.words("SET TBLPROPERTIES") {
            Kind::Define(Define::SetProperties { table, set: self.options()?, unset: Vec::new() })
        } else if self.words("UNSET TBLPROPERTIES") {
            Kind::Define(Define::SetProperties {
                table,
                set: Options::new(),
                unset: self.parenthesized(|grammar| grammar.list(Self::value))?,
            })
        } else if self.words("ADD COLUMNS") {
            let added = self.parenthesized(|grammar| grammar.list(Self::column))?.into_iter();
            Kind::Write(Write::Columns {
                table,
                changes: added.map(|(name, kind)| ColumnChange::Add { name, kind, if_not_exists: false }).collect(),
            })
        } else {
            Kind::Write(Write::Columns { table, changes: self.list(Self::column_change)? })
        })
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        if self.words("RENAME TO") || self.words("ADD PARTITION") || self.words("DROP PARTITION") {
            return Err(Error::unsupported("renaming a table, and adding or dropping a partition,"));
        }
        let Some(verb) = self.any_of(["ADD", "DROP", "RENAME", "ALTER"]) else {
            return self.expected("ADD, DROP, RENAME or ALTER COLUMN, or SET TBLPROPERTIES");
        };
        self.words("COLUMN");
        Ok(match verb {
            "ADD" => {
                let (if_not_exists, (name, kind)) = (self.words("IF NOT EXISTS"), self.column()?);
                ColumnChange::Add { name, kind, if_not_exists }
            }
            "DROP" => ColumnChange::Drop { if_exists: self.words("IF EXISTS"), name: self.name()? },
            "RENAME" => ColumnChange::Rename { name: self.name()?, to: self.expect("TO").and_then(|()| self.name())? },
            _ => match self.name()? {
                name if self.words("TYPE") || self.words("SET DATA TYPE") => {
                    ColumnChange::Retype { name, kind: self.column_type()? }
                }
                name if self.words("SET ON LOAD") => {
                    ColumnChange::OnLoad { name, expression: Some(self.parenthesized(Self::expression_text)?) }
                }
                name if self.words("DROP ON LOAD") => ColumnChange::OnLoad { name, expression: None },
                _ => return self.expected("TYPE, SET ON LOAD or DROP ON LOAD"),
            },
        })
    }

    /// `None` if the statement is of another kind.
    pub(super) fn correction(&mut self) -> Result<Option<Kind>> {
        Ok(Some(if self.words("DELETE FROM") {
            let table = self.table()?;
            let has_alias = self.words("AS")
                || !(self.at_end() || ["WHERE", "USING", "RETURNING"].iter().any(|word| self.comes(word)));
            let alias = if has_alias { self.name()? } else { table.name.clone() };
            let condition = if self.words("WHERE") { self.parser.parse_expr()? } else { parse_expression("true")? };
            if let Some(clause) = self.any_of(["USING", "RETURNING"]) {
                return Err(Error::unsupported(format!("DELETE … {clause}")));
            }
            Kind::Write(Write::Delete(Delete { table, alias, condition: condition.into() }))
        } else if self.words("TRUNCATE TABLE") || self.words("TRUNCATE") {
            Kind::Write(Write::Truncate(self.list(Self::table)?))
        } else if self.words("UNDO LOAD") {
            Kind::Write(Write::Undo(LoadId(self.parser.parse_literal_uint()? as i64)))
        } else if self.words("OPTIMIZE TABLE") || self.words("OPTIMIZE") {
            Kind::Write(Write::Optimize { table: self.table()?, partition: self.partition()? })
        } else if self.words("VACUUM TABLE") || self.words("VACUUM") {
            let retains = |grammar: &mut Self| {
                matches!(grammar.parser.peek_nth_token(1).token, Token::Number(..)) && grammar.words("RETAIN")
            };
            let (mut table, mut retain) = (None, retains(self));
            if !retain && !self.at_end() {
                (table, retain) = (Some(self.table()?), retains(self));
            }
            let retain_micros = retain
                .then(|| duration_micros("RETAIN", &format!("{} {}", self.value()?, self.value()?)))
                .transpose()?;
            Kind::Vacuum { table, retain_micros }
        } else {
            return Ok(None);
        }))
    }

    fn column(&mut self) -> Result<(String, ColumnType)> {
        let column = (self.name()?, self.column_type()?);
        self.words("NULL");
        match self.parser.peek_token().token {
            Token::Word(word) => Err(Error::unsupported(format!(
                "a column constraint or default ({word} …): CREATE ASSERTION checks what is loaded. It"
            ))),
            _ => Ok(column),
        }
    }

    fn column_type(&mut self) -> Result<ColumnType> {
        use DataType::*;
        let written = self.parser.parse_data_type()?;
        Ok(match &written {
            Bool | Boolean => ColumnType::Boolean,
            TinyInt(_) | SmallInt(_) | Int2(_) | Int(_) | Int4(_) | Integer(_) => ColumnType::Integer,
            BigInt(_) | Int8(_) => ColumnType::BigInt,
            Real | Float(_) | Float4 | Float8 | Double(_) | DoublePrecision => ColumnType::Double,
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
                ColumnType::Numeric { precision: precision as u8, scale: scale as u8 }
            }
            Date => ColumnType::Date,
            Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => ColumnType::TimestampTz,
            Timestamp(..) => ColumnType::Timestamp,
            Text | String(_) | Varchar(_) | CharacterVarying(_) | Char(_) | Character(_) | JSON | JSONB | Uuid => {
                ColumnType::Text
            }
            _ => return Err(Error::unsupported(format!("a column of type {written}"))),
        })
    }
}
