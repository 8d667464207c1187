//! Takes one message to a mail server or a webhook.

use std::sync::LazyLock;
use std::time::Duration;

use lettre::message::header::{ContentType, To};
use lettre::message::{Mailbox, Mailboxes};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{SmtpTransport, Transport};
use logmill_catalog::pipeline::{Channel, Medium};
use logmill_pipeline::alert::Message;
use reqwest::{Client, Url};
use tokio::runtime::Runtime;

use crate::{Engine, Error, ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(15);
const SETTINGS: [&str; 7] = ["host", "port", "security", "user", "password", "from", "ca_file"];

pub struct Fault {
    /// It holds no secret of the channel's.
    pub why: String,
    /// The other side has answered that it does not want this message.
    pub is_refusal: bool,
}

impl<T: std::fmt::Display> From<T> for Fault {
    fn from(why: T) -> Fault {
        Fault { why: why.to_string(), is_refusal: false }
    }
}

/// Refuses an address that nothing could be sent to. Returns a warning if the mail server is not set up.
pub fn check(engine: &Engine, channel: &Channel) -> Result<Option<String>> {
    let checked = match channel.medium {
        Medium::Email => recipients(channel).map(|_| mail_server(engine).err().map(|fault| fault.why)),
        Medium::Webhook => url(channel).map(|_| None),
    };
    checked.map_err(|fault| Error::new(ErrorKind::InvalidOption, fault.why))
}

pub fn send(engine: &Engine, channel: &Channel, message: &Message) -> Result<(), Fault> {
    match channel.medium {
        Medium::Email => mail(engine, channel, message),
        Medium::Webhook => post(url(channel)?, message),
    }
}

fn recipients(channel: &Channel) -> Result<Mailboxes, Fault> {
    let all = channel.target.parse::<Mailboxes>().ok().filter(|all| all.iter().next().is_some());
    let all = all.filter(|_| !channel.target.contains(char::is_control));
    Ok(all.ok_or_else(|| format!("{:?} is not a mail address, or several with commas between them", channel.target))?)
}

fn url(channel: &Channel) -> Result<Url, Fault> {
    let url = Url::parse(&channel.target).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let is_masked = [Some(&channel.target), channel.routing_key.as_ref(), channel.template.as_ref()]
        .into_iter()
        .flatten()
        .any(|own| own.ends_with(super::show::HIDDEN));
    if is_masked {
        return Err("SHOW CREATE hides a channel's secrets: put them in place of the stars".into());
    }
    Ok(url.ok_or("a webhook needs a URL that starts with https:// or http://")?)
}

/// From `LOGMILL_SMTP_*`, or else from `[smtp]` in `logmill.toml`.
fn mail_server(engine: &Engine) -> Result<(SmtpTransport, Mailbox), Fault> {
    let section = engine.catalog().smtp();
    if let Some(unknown) = section.keys().find(|key| !SETTINGS.contains(&key.as_str())) {
        return Err(
            format!("[smtp] in logmill.toml has no setting {unknown}: there are {}", SETTINGS.join(", ")).into()
        );
    }
    let [host, port, security, user, password, from, ca_file] = SETTINGS.map(|name| {
        let variable = std::env::var(format!("LOGMILL_SMTP_{}", name.to_uppercase())).ok();
        variable.filter(|value| !value.is_empty()).or(section.get(name).cloned())
    });
    let host = host.ok_or("no mail server is set: give host under [smtp] in logmill.toml, or LOGMILL_SMTP_HOST")?;
    let port = port
        .map(|port| port.parse::<u16>().map_err(|_| format!("the SMTP port '{port}' is not a port")))
        .transpose()?;
    let is_near = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    let usual = if port == Some(465) {
        "tls"
    } else if is_near && user.is_none() {
        "none"
    } else {
        "starttls"
    };
    let parameters = || -> Result<_, Fault> {
        let mut parameters = TlsParameters::builder(host.clone());
        if let Some(path) = &ca_file {
            let pem =
                std::fs::read(engine.home().join(path)).map_err(|cause| format!("cannot read {path}: {cause}"))?;
            parameters = parameters.add_root_certificate(Certificate::from_pem(&pem)?);
        }
        Ok(parameters.build()?)
    };
    let (tls, usual_port) = match security.as_deref().unwrap_or(usual) {
        "tls" => (Tls::Wrapper(parameters()?), 465),
        "starttls" => (Tls::Required(parameters()?), 587),
        "none" => (Tls::None, 25),
        other => return Err(format!("the SMTP security must be starttls, tls or none, not '{other}'").into()),
    };
    let mut server =
        SmtpTransport::builder_dangerous(&host).port(port.unwrap_or(usual_port)).tls(tls).timeout(Some(TIMEOUT));
    if let Some(user) = &user {
        server = server.credentials(Credentials::new(user.clone(), password.unwrap_or_default()));
    }
    let from = from.or(user.filter(|user| user.contains('@'))).unwrap_or("logmill@localhost".to_owned());
    Ok((server.build(), from.parse().map_err(|_| format!("the SMTP sender '{from}' is not a mail address"))?))
}

fn mail(engine: &Engine, channel: &Channel, message: &Message) -> Result<(), Fault> {
    let (server, from) = mail_server(engine)?;
    // Some servers drop a mail whose id they have seen, so that of another home's notification must differ.
    let id = format!("<logmill.{}.{}@{}>", message.id, message.created_at, from.email.domain());
    let mail = lettre::Message::builder().from(from).mailbox(To::from(recipients(channel)?)).message_id(Some(id));
    let mail = mail.subject(&message.subject).header(ContentType::TEXT_PLAIN).body(message.body.clone())?;
    // Lower codes are about the server or the login, and would meet every message.
    let is_refusal = |cause: &lettre::transport::smtp::Error| cause.status().is_some_and(|code| u16::from(code) >= 550);
    server
        .send(&mail)
        .map(drop)
        .map_err(|cause| Fault { why: format!("the mail server: {cause}"), is_refusal: is_refusal(&cause) })
}

fn post(url: Url, message: &Message) -> Result<(), Fault> {
    static HTTP: LazyLock<Result<(Runtime, Client), String>> = LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        // A redirect would lead to an address that nobody has approved.
        let client = Client::builder()
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent("logmill")
            .build();
        Ok((runtime.map_err(|cause| cause.to_string())?, client.map_err(|cause| cause.to_string())?))
    });
    let (runtime, client) = HTTP.as_ref()?;
    let kind = if message.is_json { "application/json" } else { "text/plain; charset=utf-8" };
    let request =
        client.post(url).header("Content-Type", kind).header("Idempotency-Key", &message.id).body(message.body.clone());
    let status =
        runtime.block_on(async { request.send().await }).map(|response| response.status()).map_err(|cause| {
            let cause = cause.without_url();
            let root = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source()).last();
            format!("the webhook cannot be reached: {}", root.unwrap_or(&cause))
        })?;
    let is_refusal = matches!(status.as_u16(), 400 | 413 | 422);
    if status.is_success() { Ok(()) } else { Err(Fault { why: format!("the webhook answered {status}"), is_refusal }) }
}
