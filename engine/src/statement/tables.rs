//! The grammar of the statements that alter, correct and tidy tables.

use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::{LoadId, Options};

use super::grammar::Grammar;
use super::{ColumnChange, Define, Delete, Kind, Orchestrate, Target, Write, parse_expression};
use crate::upkeep::duration_micros;
use crate::{Error, Result};

impl Grammar<'_> {
    pub(super) fn alter_table(&mut self) -> Result<Kind> {
        if self.words("IF EXISTS") {
            return Err(Error::unsupported("ALTER TABLE IF EXISTS"));
        }
        let table = self.table()?;
        if let Some(change) = self.partition_change(&table)? {
            return Ok(Kind::Write(change));
        }
        Ok(if self.words("NOTIFY") {
            let (channel, events) = (self.name()?, if self.words("OFF") { Default::default() } else { self.events()? });
            Kind::Orchestrate(Box::new(Orchestrate::Notify { table, channel, events }))
        } else if self.words("OWNER TO") {
            Kind::Define(Define::Owner { tag: "ALTER TABLE", object: Target::Relation(table), owner: self.name()? })
        } else if self.words("SET TBLPROPERTIES") {
            Kind::Define(Define::SetProperties { table, set: self.properties()?, unset: Vec::new() })
        } else if self.words("UNSET TBLPROPERTIES") {
            self.words("IF EXISTS");
            Kind::Define(Define::SetProperties {
                table,
                set: Options::new(),
                unset: self.parenthesized(|grammar| grammar.list(Self::property_name))?,
            })
        } else if self.words("ADD COLUMNS") {
            let added = self.parenthesized(|grammar| grammar.list(Self::column))?.into_iter();
            // A column is the whole table's in any case.
            self.any_of(["CASCADE", "RESTRICT"]);
            Kind::Write(Write::Columns {
                table,
                changes: added.map(|column| ColumnChange::Add { column, if_not_exists: false }).collect(),
            })
        } else {
            Kind::Write(Write::Columns { table, changes: self.list(Self::column_change)? })
        })
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        if self.words("RENAME TO") {
            return Err(Error::unsupported("renaming a table"));
        }
        let Some(verb) = self.any_of(["ADD", "DROP", "RENAME", "ALTER"]) else {
            return self.expected("ADD, DROP, RENAME or ALTER COLUMN, or SET TBLPROPERTIES");
        };
        self.words("COLUMN");
        Ok(match verb {
            "ADD" => ColumnChange::Add { if_not_exists: self.words("IF NOT EXISTS"), column: self.column()? },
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
            Kind::Write(Write::Truncate(self.list(|grammar| {
                Ok((grammar.table()?, grammar.after("PARTITION", Self::insert_partition)?.unwrap_or_default().0))
            })?))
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
}
