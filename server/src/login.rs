//! A connection's start: encryption is declined, and the password is checked by SCRAM-SHA-256.

use std::collections::BTreeMap;

use logmill_engine::{Engine, SERVER_VERSION, password};
use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth};
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, ParameterStatus, PasswordMessageFamily, SecretKey,
    Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Frontend, SslNegotiationMetaMessage as Negotiation};
use tokio::task::spawn_blocking;

use crate::DATABASE;
use crate::cancel::{Key, Registration, Registry};
use crate::fault::{Fault, Result, code};
use crate::socket::{Phase, Socket};

pub struct Login {
    pub role: String,
    pub registration: Registration,
}

/// `None` if the connection only brought a cancel request.
pub async fn log_in(socket: &mut Socket, engine: &Engine, registry: &Registry) -> Result<Option<Login>> {
    decline_encryption(socket).await?;
    let startup = match receive(socket, Phase::Startup).await? {
        Frontend::Startup(startup) => startup,
        Frontend::CancelRequest(request) => {
            if let Some(secret) = request.secret_key.as_i32() {
                registry.cancel(Key { process: request.pid, secret });
            }
            return Ok(None);
        }
        _ => return Err(Fault::fatal(code::PROTOCOL_VIOLATION, "expected a start-up message")),
    };
    negotiate_version(socket, &startup)?;

    let parameter = |name| startup.parameters.get(name).filter(|value| !value.is_empty());
    let role = parameter("user").ok_or_else(|| Fault::fatal(code::INVALID_AUTHORIZATION, "no user name was given"))?;
    check_password(socket, engine, role).await?;
    let database = parameter("database").unwrap_or(role);
    if database != DATABASE {
        let message = format!("database \"{database}\" does not exist: connect to \"{DATABASE}\"");
        return Err(Fault::fatal(code::UNDEFINED_DATABASE, message));
    }

    let registration = registry.register()?;
    report_settings(socket, role, &startup.parameters)?;
    socket.send(BackendKeyData::new(registration.key.process, SecretKey::I32(registration.key.secret)))?;
    Ok(Some(Login { role: role.clone(), registration }))
}

async fn receive(socket: &mut Socket, phase: Phase) -> Result<Frontend> {
    socket.flush().await?;
    match socket.receive(phase).await? {
        Some(request) => Ok(request.message),
        None => Err(Fault::fatal(code::CONNECTION_FAILURE, "the client left before logging in")),
    }
}

async fn decline_encryption(socket: &mut Socket) -> Result<()> {
    loop {
        match receive(socket, Phase::Encryption).await? {
            Frontend::SslNegotiation(Negotiation::PostgresSsl(_)) => socket.send(SslResponse::Refuse)?,
            Frontend::SslNegotiation(Negotiation::PostgresGss(_)) => socket.send(GssEncResponse::Refuse)?,
            _ => return Ok(()),
        }
    }
}

/// Tells a client that asks for more than protocol 3.0 to do without.
fn negotiate_version(socket: &mut Socket, startup: &Startup) -> Result<()> {
    let options: Vec<String> = startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if startup.protocol_number_minor > 0 || !options.is_empty() {
        socket.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, options))?;
    }
    Ok(())
}

/// An unknown role goes through the same exchange as a known one, and ends in the same error as a wrong password.
async fn check_password(socket: &mut Socket, engine: &Engine, role: &str) -> Result<()> {
    let lookup = spawn_blocking({
        let (engine, role) = (engine.clone(), role.to_owned());
        move || password::login_verifier(&engine, &role)
    });
    let verifier = lookup.await.map_err(|error| Fault::fatal(code::INTERNAL, error.to_string()))?.map_err(|error| {
        tracing::error!("cannot look up a role: {error}");
        Fault::fatal(code::INTERNAL, "cannot read the roles: see the server's log")
    })?;
    let secret = ScramSecret::Verifier {
        salt: verifier.salt,
        iterations: verifier.iterations.get() as usize,
        stored_key: verifier.stored_key.to_vec(),
        server_key: verifier.server_key.to_vec(),
    };

    socket.send(Authentication::SASL(vec![SCRAM_SHA_256_METHOD.to_owned()]))?;
    let first = receive_password(socket).await?.into_sasl_initial_response()?;
    if first.auth_method != SCRAM_SHA_256_METHOD {
        return Err(Fault::fatal(code::PROTOCOL_VIOLATION, "the only way to log in is SCRAM-SHA-256"));
    }
    let (challenge, exchange) =
        ScramServerAuth::new().on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret)?;
    socket.send(Authentication::SASLContinue(challenge.into()))?;

    let proof = receive_password(socket).await?.into_sasl_response()?;
    let signature = exchange.on_client_final_message(&proof.data).map_err(|_| {
        tracing::warn!("password authentication failed for user {role:?}");
        Fault::fatal(code::INVALID_PASSWORD, format!("password authentication failed for user \"{role}\""))
    })?;
    socket.send(Authentication::SASLFinal(signature.into()))?;
    socket.send(Authentication::Ok)
}

async fn receive_password(socket: &mut Socket) -> Result<PasswordMessageFamily> {
    match receive(socket, Phase::Password).await? {
        Frontend::PasswordMessageFamily(message) => Ok(message),
        _ => Err(Fault::fatal(code::PROTOCOL_VIOLATION, "expected a password message")),
    }
}

/// These say how values are printed, whatever the client asked for, and drivers go by them.
fn report_settings(socket: &mut Socket, role: &str, asked: &BTreeMap<String, String>) -> Result<()> {
    let settings = [
        ("application_name", asked.get("application_name").map_or("", String::as_str)),
        ("client_encoding", "UTF8"),
        ("DateStyle", "ISO, MDY"),
        ("integer_datetimes", "on"),
        ("IntervalStyle", "postgres"),
        ("server_encoding", "UTF8"),
        ("server_version", SERVER_VERSION),
        ("session_authorization", role),
        ("standard_conforming_strings", "on"),
        ("TimeZone", "UTC"),
    ];
    settings.into_iter().try_for_each(|(name, value)| socket.send(ParameterStatus::new(name.into(), value.into())))
}
