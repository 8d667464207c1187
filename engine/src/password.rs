//! Passwords. The metastore holds only SCRAM-SHA-256 verifiers, in PostgreSQL's stored form.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use logmill_catalog::{Draft, Key};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use crate::{ADMIN, Engine, Error, ErrorKind, Result};

pub const ADMIN_VARIABLE: &str = "LOGMILL_ADMIN_PASSWORD";
const ADMIN_FILE: &str = "admin-password";
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const SALT_BYTES: usize = 16;

/// What a server needs to check a password that it does not know (RFC 5802). Not `Debug`, so that it cannot be logged.
#[derive(PartialEq)]
pub struct Verifier {
    pub iterations: NonZeroU32,
    pub salt: Vec<u8>,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

impl Verifier {
    /// What to store for a password, which a careful client has turned into a verifier already.
    pub(crate) fn stored_for(given: &str) -> Result<String> {
        let is_md5 = given
            .strip_prefix("md5")
            .is_some_and(|hash| hash.len() == 32 && hash.bytes().all(|b| b.is_ascii_hexdigit()));
        if is_md5 {
            return Err(Error::unsupported("a password hashed with MD5"));
        }
        Ok(Self::parse(given).map_or_else(|| Self::new(given), Ok)?.to_stored())
    }

    pub fn new(password: &str) -> Result<Self> {
        Ok(Self::derive(password, &random::<SALT_BYTES>()?, ITERATIONS))
    }

    fn derive(password: &str, salt: &[u8], iterations: NonZeroU32) -> Self {
        // As in clients, a password that SASLprep refuses is used as it is.
        let (password, mut salted) = (stringprep::saslprep(password).unwrap_or(password.into()), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, salt, password.as_bytes(), &mut salted);
        let mut stored_key = [0; 32];
        stored_key.copy_from_slice(digest::digest(&digest::SHA256, &sign(&salted, b"Client Key")).as_ref());
        Self { iterations, salt: salt.to_vec(), stored_key, server_key: sign(&salted, b"Server Key") }
    }

    /// Reads `SCRAM-SHA-256$iterations:salt$stored key:server key`.
    pub fn parse(stored: &str) -> Option<Self> {
        let (parameters, keys) = stored.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let (iterations, salt) = parameters.split_once(':')?;
        let (stored_key, server_key) = keys.split_once(':')?;
        Some(Self {
            iterations: iterations.parse().ok()?,
            salt: STANDARD.decode(salt).ok()?,
            stored_key: STANDARD.decode(stored_key).ok()?.try_into().ok()?,
            server_key: STANDARD.decode(server_key).ok()?.try_into().ok()?,
        })
    }

    pub fn to_stored(&self) -> String {
        let [salt, stored_key, server_key] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|bytes| STANDARD.encode(bytes));
        format!("SCRAM-SHA-256${}:{salt}${stored_key}:{server_key}", self.iterations)
    }

    fn is_for(&self, password: &str) -> bool {
        *self == Self::derive(password, &self.salt, self.iterations)
    }
}

/// The verifier to check a login against. A role that cannot log in gets one that no password fits, with a salt that
/// is the same each time, so that a client cannot learn which roles exist.
pub fn login_verifier(engine: &Engine, role: &str) -> Result<Verifier> {
    let directory = engine.directory()?;
    let stored = |name: &str| directory.get(&Key::Role(name.to_owned()))?.role.as_ref();
    let secret = stored(ADMIN).and_then(|admin| admin.configured.clone()).unwrap_or_default();
    let decoy = Verifier {
        iterations: ITERATIONS,
        salt: sign(secret.as_bytes(), role.as_bytes())[..SALT_BYTES].to_vec(),
        stored_key: random()?,
        server_key: random()?,
    };
    Ok(stored(role)
        .filter(|role| role.login)
        .and_then(|role| Verifier::parse(role.verifier.as_ref()?))
        .unwrap_or(decoy))
}

/// Where the user can find the password of `admin`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AdminPassword {
    /// In [`ADMIN_VARIABLE`].
    Environment,
    File(PathBuf),
    /// `ALTER ROLE` has changed it since either of those last changed.
    Altered,
}

/// Gives `admin` the password in [`ADMIN_VARIABLE`] or, if that is unset or empty, the one in the home's
/// `admin-password`, which is made if it is missing. It does so only if that password is new since the last time.
pub fn ensure_admin(engine: &Engine) -> Result<AdminPassword> {
    let (password, place) = match env::var(ADMIN_VARIABLE) {
        Ok(password) if !password.is_empty() => (password, AdminPassword::Environment),
        Err(env::VarError::NotUnicode(_)) => {
            return Err(Error::new(ErrorKind::InvalidOption, format!("{ADMIN_VARIABLE} is not UTF-8")));
        }
        _ => {
            let path = engine.home().join(ADMIN_FILE);
            let password = read_or_make(&path)
                .map_err(|error| Error::new(ErrorKind::Io, format!("{}: {error}", path.display())))?;
            (password, AdminPassword::File(path))
        }
    };
    let (directory, key) = (engine.directory()?, Key::Role(ADMIN.to_owned()));
    let mut admin = directory.get(&key).cloned().ok_or_else(|| Error::missing(&key))?;
    let role = admin.role.get_or_insert_default();
    if role.configured.as_deref().and_then(Verifier::parse).is_some_and(|verifier| verifier.is_for(&password)) {
        return Ok(if role.verifier == role.configured { place } else { AdminPassword::Altered });
    }
    role.configured = Some(Verifier::new(&password)?.to_stored());
    role.verifier.clone_from(&role.configured);
    let mut draft = Draft::default();
    draft.set(&directory, key, Some(admin));
    match engine.catalog().publish(&draft) {
        // Another server on this home started at the same moment.
        Err(error) if error.kind == ErrorKind::Conflict => ensure_admin(engine),
        published => Ok(published.map(|()| place)?),
    }
}

fn read_or_make(path: &Path) -> io::Result<String> {
    if !path.try_exists()? {
        // A temporary file has mode 0600 from the start, and of two servers that start together only one names its own.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        writeln!(file, "{}", URL_SAFE_NO_PAD.encode(random::<18>()?))?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => return Err(failure.error),
            _ => {}
        }
    }
    match fs::read_to_string(path)?.trim_end_matches(['\r', '\n']) {
        "" => Err(io::Error::other("the file is empty: write a password in it, or remove it to have one made")),
        password => Ok(password.to_owned()),
    }
}

fn sign(key: &[u8], message: &[u8]) -> [u8; 32] {
    let mut signature = [0; 32];
    signature.copy_from_slice(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref());
    signature
}

pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The password and salt of RFC 7677's example.
    const PENCIL: &str = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$\
                          WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";

    #[test]
    fn reads_and_writes_the_stored_form() {
        let verifier = Verifier::parse(PENCIL).unwrap();
        assert!(verifier.is_for("pencil"));
        assert!(!verifier.is_for("Pencil"));
        assert_eq!(verifier.to_stored(), PENCIL);
    }

    #[test]
    fn refuses_damaged_verifiers() {
        for stored in ["", "pencil", &PENCIL.replace("4096", "0"), &PENCIL[..PENCIL.len() - 4]] {
            assert!(Verifier::parse(stored).is_none(), "{stored}");
        }
    }

    #[test]
    fn salts_differ() {
        assert_ne!(Verifier::new("pencil").unwrap().salt, Verifier::new("pencil").unwrap().salt);
    }

    #[test]
    fn a_made_password_is_kept_and_an_empty_one_refused() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join(ADMIN_FILE);
        assert_eq!(read_or_make(&path).unwrap(), read_or_make(&path).unwrap());
        fs::write(&path, "\n").unwrap();
        assert!(read_or_make(&path).is_err());
    }
}
