//! The grammar of roles, schemas, grants, owners and comments, and of `DROP`.

use datafusion::sql::sqlparser::tokenizer::Token;
use logmill_catalog::Privilege;

use super::grammar::Grammar;
use super::{Define, Grant, Kind, Name, RoleChange, Target};
use crate::access::{RELATION_PRIVILEGES, SCHEMA_PRIVILEGES};
use crate::{DATABASE, Error, Result};

/// Every role has the first two, and none has the rest.
const FIXED_ATTRIBUTES: [&str; 6] =
    ["INHERIT", "ENCRYPTED", "NOCREATEDB", "NOCREATEROLE", "NOREPLICATION", "NOBYPASSRLS"];
/// They can be granted, and open nothing that logmill has.
const IDLE_PRIVILEGES: [&str; 7] = ["update", "references", "trigger", "execute", "connect", "temporary", "temp"];

impl Grammar<'_> {
    /// `None` if the statement is of another kind.
    pub(super) fn access_statement(&mut self) -> Result<Option<Kind>> {
        let statement = if let Some(opening) = self.any_of(["CREATE ROLE", "CREATE USER", "CREATE GROUP"]) {
            let (name, login) = (self.name()?, RoleChange::Login(opening == "CREATE USER"));
            Define::Role { name, create: true, changes: [vec![login], self.role_changes()?].concat() }
        } else if self.any_of(["ALTER ROLE", "ALTER USER"]).is_some() {
            if self.comes("ALL") {
                return Err(Error::unsupported("ALTER ROLE ALL"));
            }
            let name = self.name()?;
            self.after("IN DATABASE", Self::database)?;
            Define::Role { name, create: false, changes: self.role_changes()? }
        } else if self.words("CREATE SCHEMA") {
            let if_not_exists = self.words("IF NOT EXISTS");
            let name = (!self.comes("AUTHORIZATION")).then(|| self.name()).transpose()?;
            let owner = self.after("AUTHORIZATION", Self::name)?;
            Define::CreateSchema {
                name: name.or(owner.clone()).unwrap_or_default(),
                if_not_exists,
                owner,
                comment: self.database_clauses()?,
            }
        } else if let Some(tag) = self.any_of(["ALTER SCHEMA", "ALTER VIEW", "ALTER SOURCE", "ALTER CHANNEL"]) {
            let object = self.target(&tag["ALTER ".len()..])?;
            if !self.words("OWNER TO") {
                return Err(Error::unsupported(format!("{tag} other than OWNER TO")));
            }
            Define::Owner { tag, object, owner: self.name()? }
        } else if let Some(opening) = self.any_of([
            "DROP TABLE",
            "DROP VIEW",
            "DROP SCHEMA",
            "DROP ROLE",
            "DROP USER",
            "DROP GROUP",
            "DROP SOURCE",
            "DROP CHANNEL",
            "DROP PIPELINE",
        ]) {
            let noun =
                Some(&opening["DROP ".len()..]).filter(|noun| !["USER", "GROUP"].contains(noun)).unwrap_or("ROLE");
            let (if_exists, objects) = (self.words("IF EXISTS"), self.list(|grammar| grammar.target(noun))?);
            self.words("PURGE");
            Define::Drop { noun, objects, if_exists, cascade: self.any_of(["CASCADE", "RESTRICT"]) == Some("CASCADE") }
        } else if let Some(opening) = self.any_of(["DROP OWNED BY", "REASSIGN OWNED BY"]) {
            let roles = self.list(Self::name)?;
            let heir =
                (opening != "DROP OWNED BY").then(|| self.expect("TO").and_then(|()| self.name())).transpose()?;
            Define::Disown { roles, heir, cascade: self.any_of(["CASCADE", "RESTRICT"]) == Some("CASCADE") }
        } else if self.words("COMMENT ON") {
            self.comment()?
        } else if self.words("ALTER DEFAULT PRIVILEGES") {
            let names = |grammar: &mut Self| grammar.list(|grammar| grammar.name().map(Some));
            let creators = self.any_of(["FOR ROLE", "FOR USER"]).map_or(Ok(vec![None]), |_| names(self))?;
            let schemas = self.after("IN SCHEMA", names)?.unwrap_or(vec![None]);
            let future = creators.iter().flat_map(|creator| {
                schemas.iter().map(|schema| Target::Future { schema: schema.clone(), creator: creator.clone() })
            });
            Define::Grant(Grant { tag: "ALTER DEFAULT PRIVILEGES", ..self.grant(Some(future.collect()))? })
        } else if self.comes("GRANT") || self.comes("REVOKE") {
            Define::Grant(self.grant(None)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Kind::Define(statement)))
    }

    fn database(&mut self) -> Result<()> {
        let name = self.name()?;
        (name == DATABASE)
            .then_some(())
            .ok_or_else(|| Error::sql("3D000", format!("database \"{name}\" does not exist")))
    }

    pub(super) fn target(&mut self, noun: &str) -> Result<Target> {
        Ok(match noun {
            "SCHEMA" => Target::Schema(self.name()?),
            "VIEW" => Target::View(self.table()?),
            "ROLE" => Target::Role(self.name()?),
            "SOURCE" => Target::Source(self.name()?),
            "CHANNEL" => Target::Channel(self.name()?),
            "PIPELINE" => Target::Pipeline(self.pipeline_name()?),
            "LOCATION" => Target::Location(self.string()?),
            "ALL TABLES IN SCHEMA" => Target::AllIn(self.name()?),
            _ => Target::Relation(self.table()?),
        })
    }

    fn role_changes(&mut self) -> Result<Vec<RoleChange>> {
        self.words("WITH");
        let mut changes = Vec::new();
        while !self.at_end() {
            let known = [
                "SUPERUSER",
                "NOSUPERUSER",
                "LOGIN",
                "NOLOGIN",
                "CREATECHANNEL",
                "NOCREATECHANNEL",
                "PASSWORD",
                "CONNECTION LIMIT",
                "IN ROLE",
                "IN GROUP",
                "SET",
                "RESET",
            ];
            changes.push(match self.any_of(known) {
                Some(word @ ("SUPERUSER" | "NOSUPERUSER")) => RoleChange::Superuser(word == "SUPERUSER"),
                Some(word @ ("LOGIN" | "NOLOGIN")) => RoleChange::Login(word == "LOGIN"),
                Some(word @ ("CREATECHANNEL" | "NOCREATECHANNEL")) => {
                    RoleChange::CreatesChannels(word == "CREATECHANNEL")
                }
                Some("PASSWORD") if self.words("NULL") => RoleChange::Password(None),
                // The usual message would quote what was found.
                Some("PASSWORD") => RoleChange::Password(Some(
                    self.string().map_err(|_| Error::syntax("a password goes in single quotes"))?,
                )),
                Some("CONNECTION LIMIT") => RoleChange::ConnectionLimit(
                    logmill_values::scalar::parse_integer::<i32>(&self.value()?)?.try_into().ok(),
                ),
                Some("SET") => self.assignment().map(|(name, value)| RoleChange::Setting(Some(name), value))?,
                Some("RESET") => RoleChange::Setting((!self.words("ALL")).then(|| self.setting()).transpose()?, None),
                Some(_) => RoleChange::MemberOf(self.list(Self::name)?),
                None if self.any_of(FIXED_ATTRIBUTES).is_some() => continue,
                None if self.parser.peek_nth_token(2).to_string() == "'infinity'" && self.words("VALID UNTIL") => {
                    self.parser.advance_token();
                    continue;
                }
                None => match self.any_of([
                    "CREATEDB",
                    "CREATEROLE",
                    "NOINHERIT",
                    "REPLICATION",
                    "BYPASSRLS",
                    "VALID UNTIL",
                    "RENAME",
                    "ROLE",
                    "ADMIN",
                ]) {
                    Some(attribute) => return Err(Error::unsupported(format!("{attribute} for a role"))),
                    None => return Err(Error::syntax("expected an option of a role, such as LOGIN or PASSWORD")),
                },
            });
        }
        Ok(changes)
    }

    fn comment(&mut self) -> Result<Define> {
        let (object, column) = match self.any_of(["TABLE", "VIEW", "SCHEMA", "ROLE", "COLUMN"]) {
            Some("COLUMN") => {
                let mut parts = self.dotted_name()?;
                let column = parts.pop();
                (
                    Target::Relation(
                        Name::of_parts(parts).map_err(|_| Error::syntax("name the column with its table"))?,
                    ),
                    column,
                )
            }
            Some(noun) => (self.target(noun)?, None),
            None => return Err(Error::unsupported("a comment on anything but a table, view, column, schema or role")),
        };
        self.expect("IS")?;
        let text = (!self.words("NULL")).then(|| self.string()).transpose()?;
        Ok(Define::Comment { object, column, text: text.filter(|text| !text.is_empty()) })
    }

    fn grant(&mut self, future: Option<Vec<Target>>) -> Result<Grant> {
        let tag = self.any_of(["GRANT", "REVOKE"]).map_or_else(|| self.expected("GRANT or REVOKE"), Ok)?;
        if let Some(option) = self.any_of(["GRANT OPTION FOR", "ADMIN OPTION FOR"]) {
            return Err(Error::unsupported(option));
        }
        let (revoke, all) = (tag == "REVOKE", self.any_of(["ALL PRIVILEGES", "ALL"]).is_some());
        let words = if all { Vec::new() } else { self.list(Self::name)? };
        if self.is_next(&Token::LParen) {
            return Err(Error::unsupported("a grant on some columns, as opposed to one on a view of them,"));
        }
        let (tag, privileges, objects) = if self.words("ON") {
            let (noun, objects) = self.granted_on(future, revoke)?;
            let possible: &[Privilege] = match noun {
                "SCHEMA" => &SCHEMA_PRIVILEGES,
                "LOCATION" => &[Privilege::Read, Privilege::Write],
                "CHANNEL" => &[Privilege::Usage],
                "DATABASE" => &[],
                _ => &RELATION_PRIVILEGES,
            };
            let named = |word: &String| {
                let found = possible.iter().find(|privilege| privilege.to_string().eq_ignore_ascii_case(word)).copied();
                found.ok_or_else(|| Error::sql("0LP01", format!("invalid privilege type {} here", word.to_uppercase())))
            };
            let words =
                words.iter().filter(|word| !IDLE_PRIVILEGES.contains(&word.as_str()) && !noun.contains("SEQUENCES"));
            (tag, if all { possible.to_vec() } else { words.map(named).collect::<Result<_>>()? }, objects)
        } else {
            (
                if revoke { "REVOKE ROLE" } else { "GRANT ROLE" },
                vec![Privilege::Member],
                words.into_iter().map(Target::Role).collect(),
            )
        };
        self.expect(if revoke { "FROM" } else { "TO" })?;
        self.words("GROUP");
        let roles = self.list(Self::name)?;
        self.any_of(["CASCADE", "RESTRICT"]);
        match self.any_of(["WITH GRANT OPTION", "WITH ADMIN OPTION"]) {
            Some(option) => Err(Error::unsupported(option)),
            None => Ok(Grant { tag, revoke, privileges, objects, roles }),
        }
    }

    fn granted_on(&mut self, future: Option<Vec<Target>>, revoke: bool) -> Result<(&'static str, Vec<Target>)> {
        if let Some(future) = future {
            return match self.any_of(["TABLES", "SEQUENCES"]) {
                Some(noun) => Ok((noun, if noun == "TABLES" { future } else { Vec::new() })),
                None => Err(Error::unsupported("a default privilege on anything but tables")),
            };
        }
        let is_location =
            matches!(self.parser.peek_nth_token_ref(1).token, Token::SingleQuotedString(_)) && self.words("LOCATION");
        let nouns = [
            "TABLE",
            "SCHEMA",
            "DATABASE",
            "ALL TABLES IN SCHEMA",
            "ALL SEQUENCES IN SCHEMA",
            "ALL FUNCTIONS IN SCHEMA",
        ];
        // A table may be called so.
        let is_channel = matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_))
            && !self.comes("CHANNEL TO")
            && !self.comes("CHANNEL FROM")
            && self.words("CHANNEL");
        match if is_location {
            "LOCATION"
        } else if is_channel {
            "CHANNEL"
        } else {
            self.any_of(nouns).unwrap_or("TABLE")
        } {
            "DATABASE" if revoke => {
                Err(Error::unsupported("REVOKE on the database, as opposed to ALTER ROLE … NOLOGIN,"))
            }
            "DATABASE" => self.database().map(|()| ("DATABASE", Vec::new())),
            noun @ ("ALL SEQUENCES IN SCHEMA" | "ALL FUNCTIONS IN SCHEMA") => {
                self.list(Self::name).map(|_| (noun, Vec::new()))
            }
            noun => Ok((noun, self.list(|grammar| grammar.target(noun))?)),
        }
    }
}
