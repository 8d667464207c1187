//! A connection's start: encryption, the password by SCRAM-SHA-256, and the settings that the client asks for.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use logmill_engine::{Client, DATABASE, Engine, Session, password};
use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{ScramSecret, ScramServerAuth};
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, PasswordMessageFamily, SecretKey, Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Frontend, SslNegotiationMetaMessage as Negotiation};
use tokio::task::spawn_blocking;

use crate::fault::{Fault, Result, code};
use crate::socket::{Phase, Socket};
use crate::tls::{Encryption, is_loopback};

/// The first three are no settings. The client is told the values of the others, whatever it asked for, and goes by them.
const NOT_SET: [&str; 6] = ["user", "database", "options", "client_encoding", "datestyle", "intervalstyle"];

/// `None` if the connection only brought a cancel request.
pub async fn log_in(
    socket: &mut Socket,
    peer: SocketAddr,
    engine: &Engine,
    encryption: &Encryption,
) -> Result<Option<Session>> {
    let encrypted = negotiate_encryption(socket, encryption).await?;
    let startup = match receive(socket, Phase::Startup).await? {
        Frontend::Startup(startup) => startup,
        Frontend::CancelRequest(request) => {
            if let Some(secret) = request.secret_key.as_i32() {
                engine.cancel(request.pid, secret);
            }
            return Ok(None);
        }
        _ => return Err(Fault::fatal(code::PROTOCOL_VIOLATION, "expected a start-up message")),
    };
    if matches!(encryption, Encryption::Tls(_)) && !encrypted && !is_loopback(&peer) {
        return Err(Fault::fatal(
            code::INVALID_AUTHORIZATION,
            "this server takes only encrypted connections: set sslmode=require",
        ));
    }
    negotiate_version(socket, &startup)?;

    let parameter = |name| startup.parameters.get(name).filter(|value| !value.is_empty());
    let role = parameter("user").ok_or_else(|| Fault::fatal(code::INVALID_AUTHORIZATION, "no user name was given"))?;
    check_password(socket, engine, role).await?;
    let database = parameter("database").unwrap_or(role);
    if database != DATABASE {
        let message = format!("database \"{database}\" does not exist: connect to \"{DATABASE}\"");
        return Err(Fault::fatal(code::UNDEFINED_DATABASE, message));
    }

    let client = Client { address: Some(peer), encrypted, settings: settings(&startup.parameters)? };
    let session = engine.session(role, client).map_err(|error| Fault { fatal: true, ..error.into() })?;
    socket.send(BackendKeyData::new(session.handle().pid, SecretKey::I32(session.handle().secret)))?;
    Ok(Some(session))
}

async fn receive(socket: &mut Socket, phase: Phase) -> Result<Frontend> {
    socket.flush().await?;
    match socket.receive(phase).await? {
        Some(request) => Ok(request.message),
        None => Err(Fault::fatal(code::CONNECTION_FAILURE, "the client left before logging in")),
    }
}

/// Says whether the connection is encrypted from here on.
async fn negotiate_encryption(socket: &mut Socket, encryption: &Encryption) -> Result<bool> {
    loop {
        match (receive(socket, Phase::Encryption).await?, encryption) {
            (Frontend::SslNegotiation(Negotiation::PostgresSsl(_)), Encryption::Tls(acceptor)) => {
                socket.send(SslResponse::Accept)?;
                return socket.encrypt(acceptor).await.map(|()| true);
            }
            (Frontend::SslNegotiation(Negotiation::PostgresSsl(_)), _) => socket.send(SslResponse::Refuse)?,
            (Frontend::SslNegotiation(Negotiation::PostgresGss(_)), _) => socket.send(GssEncResponse::Refuse)?,
            _ => return Ok(false),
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

/// `options` holds more of them, as in `-c search_path=logs --TimeZone=Europe/Berlin`, where a backslash keeps a space.
fn settings(parameters: &BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    let (options, mut settings) =
        (parameters.get("options").map_or(String::new(), |options| options.replace("\\ ", "\0")), Vec::new());
    for word in options.split_whitespace().filter(|word| *word != "-c") {
        let setting = word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word).split_once('=');
        let (name, value) =
            setting.ok_or_else(|| Fault::fatal(code::SYNTAX, format!("options takes -c name=value, not {word}")))?;
        settings.push((name.replace('-', "_"), value.replace('\0', " ")));
    }
    settings.extend(parameters.clone());
    settings.retain(|(name, _)| !NOT_SET.contains(&&*name.to_lowercase()) && !name.starts_with("_pq_."));
    Ok(settings)
}
