//! The grammar of `CREATE TABLE` and `ALTER TABLE`.

use datafusion::sql::sqlparser::ast::{DataType, ExactNumberInfo, TimezoneInfo};
use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::{ColumnType, Options, Partition};

use super::grammar::Grammar;
use super::{Define, Kind};
use crate::{Error, Result};

/// The scale of a `numeric` that states none.
const DEFAULT_SCALE: u64 = 9;

impl Grammar<'_> {
    pub(super) fn create_table(&mut self) -> Result<Define> {
        let (if_not_exists, table) = (self.words("IF NOT EXISTS"), self.table()?);
        if self.words("AS") {
            return Err(Error::unsupported("CREATE TABLE AS"));
        }
        let columns =
            if self.at_end() { Vec::new() } else { self.parenthesized(|grammar| grammar.list(Self::column))? };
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
        Ok(Define::CreateTable { table, if_not_exists, columns, properties })
    }

    pub(super) fn alter_table(&mut self) -> Result<Kind> {
        let table = self.table()?;
        self.expect("SET TBLPROPERTIES")?;
        Ok(Kind::Define(Define::SetProperties { table, properties: self.options()? }))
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
                    ExactNumberInfo::None => (ColumnType::MAX_PRECISION.into(), DEFAULT_SCALE),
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
