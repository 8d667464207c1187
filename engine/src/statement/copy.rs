//! The grammar of `COPY INTO`, and of PostgreSQL's `COPY`.

use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::Options;
use logmill_values::scalar::parse_bool;

use super::grammar::Grammar;
use super::{Copy, CopyFrom, Kind, Write, parse_query, quote_identifier};
use crate::codec::{CopyFormat, Layout};
use crate::{Error, ErrorKind, Result};

impl Grammar<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn copy_statement(&mut self) -> Result<Option<Kind>> {
        Ok(Some(match self.any_of(["COPY INTO", "EXPLAIN COPY INTO", "COPY"]) {
            Some("COPY") => self.copy_rows()?,
            Some(opening) => Kind::Write(Write::Copy(self.copy_into(opening != "COPY INTO")?)),
            None => return Ok(None),
        }))
    }

    fn copy_into(&mut self, dry_run: bool) -> Result<Copy> {
        let table = self.table()?;
        self.expect("FROM")?;
        let (paths, inputs) = match self.parser.peek_token_ref().token {
            Token::Word(_) => (Vec::new(), self.list(Self::name)?),
            _ => (self.list(Self::string)?, Vec::new()),
        };
        let mut copy = Copy {
            table,
            paths,
            inputs,
            found: None,
            overwrite: false,
            dry_run,
            quiet: false,
            options: Options::new(),
            filter: None,
            partition: None,
        };
        loop {
            if self.words("OVERWRITE") {
                copy.overwrite = true;
            } else if self.words("QUIET") {
                copy.quiet = true;
            } else if copy.options.is_empty() && self.words("WITH") {
                copy.options = self.options()?;
            } else if copy.filter.is_none() && self.words("WHERE") {
                copy.filter = Some(self.expression_text()?);
            } else {
                return Ok(copy);
            }
        }
    }

    fn copy_rows(&mut self) -> Result<Kind> {
        let query = if self.is_next(&Token::LParen) {
            self.parenthesized(Self::query)?
        } else {
            let ((table, written), columns) = (self.with_text(Self::table)?, self.column_names()?);
            if self.words("FROM") {
                let (file, format) = (self.copy_file("STDIN")?, self.copy_format()?);
                return Ok(Kind::Write(Write::CopyFrom(CopyFrom { table, columns, file, format })));
            }
            let columns: Vec<_> = columns.iter().map(|name| quote_identifier(name)).collect();
            parse_query(&format!(
                "SELECT {} FROM {written}",
                if columns.is_empty() { "*".into() } else { columns.join(", ") }
            ))?
        };
        self.expect("TO")?;
        Ok(Kind::CopyTo { query, file: self.copy_file("STDOUT")?, format: self.copy_format()? })
    }

    fn copy_file(&mut self, client: &str) -> Result<Option<String>> {
        if self.words("PROGRAM") {
            return Err(Error::unsupported("COPY with a PROGRAM"));
        }
        (!self.words(client)).then(|| self.string()).transpose()
    }

    /// The options in parentheses, or else in the older form without them.
    fn copy_format(&mut self) -> Result<CopyFormat> {
        self.words("WITH");
        let option = |grammar: &mut Self| match grammar.name()? {
            name if grammar.parser.consume_token(&Token::Mul) => Ok((name, "*".to_owned())),
            name if grammar.is_next(&Token::LParen) => {
                Err(Error::unsupported(format!("COPY's {name} on some columns")))
            }
            name => Ok((name, grammar.option_value()?)),
        };
        let mut options =
            if self.is_next(&Token::LParen) { self.parenthesized(|grammar| grammar.list(option))? } else { Vec::new() };
        while let Some(word) =
            self.any_of(["BINARY", "CSV", "HEADER", "FORCE QUOTE", "DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING"])
        {
            self.words("AS");
            let (name, value) = match word {
                "BINARY" | "CSV" => ("format", word.to_owned()),
                "HEADER" => (word, "on".to_owned()),
                "FORCE QUOTE" => ("force_quote", self.parser.expect_token(&Token::Mul)?.to_string()),
                _ => (word, self.string()?),
            };
            options.push((name.to_lowercase(), value));
        }
        if self.comes("WHERE") {
            return Err(Error::unsupported("COPY … WHERE, as opposed to COPY INTO … WHERE,"));
        }
        copy_format(options)
    }
}

fn copy_format(options: Vec<(String, String)>) -> Result<CopyFormat> {
    let invalid = |message: String| Error::new(ErrorKind::InvalidOption, message);
    let named = options.iter().find(|(name, _)| name == "format").map(|(_, value)| value.to_lowercase());
    let mut format = CopyFormat::new(match named.as_deref().unwrap_or("text") {
        "text" => Layout::Text,
        "csv" => Layout::Csv,
        "binary" => Layout::Binary,
        other => return Err(invalid(format!("COPY format \"{other}\" not recognized"))),
    });
    let mut escape = None;
    for (name, value) in options {
        let byte = || match value.as_bytes() {
            [byte] if !b"\r\n".contains(byte) => Ok(*byte),
            _ => Err(invalid(format!("COPY {name} must be one single-byte character, and no line ending"))),
        };
        match (&*name, format.layout) {
            ("format" | "freeze", _) => {}
            ("encoding", _) if value.to_lowercase().replace('-', "") == "utf8" => {}
            ("delimiter", Layout::Text | Layout::Csv) => format.delimiter = byte()?,
            ("null", Layout::Text | Layout::Csv) => format.null = value,
            ("header", Layout::Text | Layout::Csv) if !value.eq_ignore_ascii_case("match") => {
                format.header = parse_bool(&value)?
            }
            ("quote", Layout::Csv) => format.quote = byte()?,
            ("escape", Layout::Csv) => escape = Some(byte()?),
            ("force_quote", Layout::Csv) => format.quotes_all = true,
            _ => return Err(Error::unsupported(format!("the option {name} '{value}' of COPY in this format"))),
        }
    }
    format.escape = escape.unwrap_or(format.quote);
    let is_taken = match format.layout {
        Layout::Text => b"\\.abcdefghijklmnopqrstuvwxyz0123456789".contains(&format.delimiter),
        _ => format.delimiter == format.quote,
    };
    if is_taken || format.null.as_bytes().contains(&format.delimiter) {
        return Err(invalid(format!("COPY delimiter cannot be \"{}\" here", char::from(format.delimiter))));
    }
    Ok(format)
}
