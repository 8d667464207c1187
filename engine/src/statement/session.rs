//! The grammar of transactions, settings, prepared statements and cursors.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::grammar::Grammar;
use super::{Control, Cursor, Kind};
use crate::{Error, Result, bind};

impl Grammar<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn session_statement(&mut self) -> Result<Option<Kind>> {
        let control = if let Some(opening) = self.any_of(["BEGIN", "START TRANSACTION"]) {
            self.any_of(["WORK", "TRANSACTION"]);
            Control::Begin { tag: opening, modes: self.modes("")? }
        } else if let Some(ending) = self.any_of(["COMMIT", "END", "ROLLBACK", "ABORT"]) {
            self.any_of(["WORK", "TRANSACTION"]);
            if let Some(clause) = self.any_of(["AND CHAIN", "PREPARED"]) {
                return Err(Error::unsupported(format!("{ending} {clause}")));
            }
            self.words("AND NO CHAIN");
            match ending {
                "COMMIT" | "END" => Control::Commit,
                _ => Control::Rollback { to: self.after("TO", Self::savepoint)? },
            }
        } else if self.words("SAVEPOINT") {
            Control::Savepoint(self.name()?)
        } else if self.words("RELEASE") {
            Control::Release(self.savepoint()?)
        } else if self.words("SET") {
            self.set()?
        } else if self.words("RESET ALL") {
            Control::ResetAll
        } else if self.words("RESET") {
            Control::Set { tag: "RESET", values: vec![(self.setting()?, None)], local: false }
        } else if self.words("DISCARD ALL") {
            Control::DiscardAll
        } else if let Some(tag) =
            self.any_of(["DISCARD PLANS", "DISCARD SEQUENCES", "DISCARD TEMP", "DISCARD TEMPORARY"])
        {
            Control::Nothing(tag)
        } else if self.words("UNLISTEN") {
            self.parser.advance_token();
            Control::Nothing("UNLISTEN")
        } else if self.words("DEALLOCATE") {
            self.words("PREPARE");
            Control::Deallocate(self.name_or_all()?)
        } else if self.words("PREPARE") {
            self.prepare()?
        } else if self.words("EXECUTE") {
            let (name, arguments) = (self.name()?, self.optional_list(|grammar| Ok(grammar.parser.parse_expr()?))?);
            return Ok(Some(Kind::Execute { name, arguments }));
        } else {
            return Ok(self.cursor()?.map(Kind::Cursor));
        };
        Ok(Some(Kind::Control(control)))
    }

    fn savepoint(&mut self) -> Result<String> {
        self.words("SAVEPOINT");
        self.name()
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        (!self.words("ALL")).then(|| self.name()).transpose()
    }

    fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.is_next(&Token::LParen) { self.parenthesized(|grammar| grammar.list(item)) } else { Ok(Vec::new()) }
    }

    fn modes(&mut self, prefix: &str) -> Result<Vec<(String, String)>> {
        let mut modes = Vec::new();
        while !self.at_end() {
            let (name, value) = if self.words("ISOLATION LEVEL") {
                let level = self.any_of(["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]);
                ("isolation", level.map_or_else(|| self.expected("an isolation level"), Ok)?)
            } else if let Some(access) = self.any_of(["READ ONLY", "READ WRITE"]) {
                ("read_only", if access == "READ ONLY" { "on" } else { "off" })
            } else if self.any_of(["DEFERRABLE", "NOT DEFERRABLE"]).is_some()
                || self.parser.consume_token(&Token::Comma)
            {
                continue;
            } else if self.comes("SNAPSHOT") {
                return Err(Error::unsupported("SET TRANSACTION SNAPSHOT"));
            } else {
                return self.expected("ISOLATION LEVEL, READ ONLY or READ WRITE");
            };
            modes.push((format!("{prefix}transaction_{name}"), value.to_lowercase()));
        }
        Ok(modes)
    }

    pub(super) fn setting(&mut self) -> Result<String> {
        let phrases = ["TIME ZONE", "TRANSACTION ISOLATION LEVEL", "SESSION AUTHORIZATION", "NAMES", "SCHEMA"];
        Ok(match self.any_of(phrases) {
            Some("TIME ZONE") => "timezone".to_owned(),
            Some("TRANSACTION ISOLATION LEVEL") => "transaction_isolation".to_owned(),
            Some("SESSION AUTHORIZATION") => "session_authorization".to_owned(),
            Some("NAMES") => "client_encoding".to_owned(),
            Some(_) => "search_path".to_owned(),
            None => self.dotted_name()?.join(".").to_lowercase(),
        })
    }

    /// A setting, and its value unless that is the default.
    pub(super) fn assignment(&mut self) -> Result<(String, Option<String>)> {
        let name = self.setting()?;
        let _ = self.words("TO") || self.parser.consume_token(&Token::Eq);
        if self.words("DEFAULT") || (name == "timezone" && self.words("LOCAL")) {
            return Ok((name, None));
        }
        // Hadoop's settings take the rest of the statement, such as a class's name.
        if ["hive.", "mapred.", "mapreduce.", "spark.", "tez."].iter().any(|start| name.starts_with(start))
            && !matches!(self.parser.peek_nth_token_ref(1).token, Token::EOF | Token::SemiColon)
        {
            let rest = self.with_text(|grammar| grammar.pass_over_until(|grammar| grammar.at_end()))?.1;
            return Ok((name, Some(rest.to_owned())));
        }
        if name == "timezone" && self.words("INTERVAL") {
            let offset = logmill_values::time::Interval::parse(&self.string()?)?;
            self.words("HOUR TO MINUTE");
            return Ok((name, Some((offset.micros as f64 / 3.6e9).to_string())));
        }
        let values = self.list(|grammar| {
            let is_word = matches!(grammar.parser.peek_token_ref().token, Token::Word(_));
            let value = if is_word { grammar.name()? } else { grammar.value()? };
            let mut quoted = String::new();
            logmill_values::text::quote_ident(&value, &mut quoted);
            Ok(if name == "search_path" { quoted } else { value })
        })?;
        Ok((name, Some(values.join(", "))))
    }

    fn set(&mut self) -> Result<Control> {
        let with_values =
            |modes: Vec<(String, String)>| modes.into_iter().map(|(name, value)| (name, Some(value))).collect();
        let (values, local) = if self.words("SESSION CHARACTERISTICS AS TRANSACTION") {
            (with_values(self.modes("default_")?), false)
        } else if self.any_of(["TRANSACTION", "SESSION TRANSACTION", "LOCAL TRANSACTION"]).is_some() {
            (with_values(self.modes("")?), true)
        } else {
            let local = !self.comes("SESSION AUTHORIZATION") && self.any_of(["SESSION", "LOCAL"]) == Some("LOCAL");
            (vec![self.assignment()?], local)
        };
        Ok(Control::Set { tag: "SET", values, local })
    }

    fn prepare(&mut self) -> Result<Control> {
        let name = self.name()?;
        let types = self.optional_list(|grammar| Ok(bind::written_type(&grammar.parser.parse_data_type()?)?.0))?;
        self.expect("AS")?;
        if !self.starts_query() && !self.comes("INSERT") && !self.comes("DELETE") && !self.comes("UPDATE") {
            return self.expected("a query, INSERT or DELETE");
        }
        let statement = Box::new(self.statement()?);
        Ok(Control::Prepare { name, types, statement })
    }

    fn cursor(&mut self) -> Result<Option<Cursor>> {
        Ok(Some(match self.any_of(["DECLARE", "FETCH", "MOVE", "CLOSE"]) {
            None => return Ok(None),
            Some("CLOSE") => Cursor::Close(self.name_or_all()?),
            Some("DECLARE") => {
                let name = self.name()?;
                while self.any_of(["ASENSITIVE", "INSENSITIVE", "NO SCROLL"]).is_some() {}
                if let Some(kind) = self.any_of(["BINARY", "SCROLL"]) {
                    return Err(Error::unsupported(format!("a {kind} cursor")));
                }
                self.expect("CURSOR")?;
                let held = self.any_of(["WITH HOLD", "WITHOUT HOLD"]) == Some("WITH HOLD");
                self.expect("FOR")?;
                Cursor::Declare { name, held, query: self.query()? }
            }
            Some(verb) => {
                self.any_of(["NEXT", "FORWARD"]);
                let turns = self.any_of(["PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD"]).is_some();
                let count = match self.parser.peek_token_ref().token {
                    Token::Number(..) | Token::Minus | Token::Plus => {
                        self.value()?.parse().ok().filter(|&count| count > 0)
                    }
                    _ => Some(if self.words("ALL") { usize::MAX } else { 1 }),
                };
                let count =
                    count.filter(|_| !turns).ok_or_else(|| Error::unsupported("moving a cursor other than forward"))?;
                self.any_of(["FROM", "IN"]);
                Cursor::Fetch { name: self.name()?, count, discard: verb == "MOVE" }
            }
        }))
    }
}
