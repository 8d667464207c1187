//! `logmill serve`: the PostgreSQL server and the scheduler, until Ctrl-C or SIGTERM.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;

use logmill_engine::password::{self, ADMIN_VARIABLE, AdminPassword};
use logmill_engine::{ADMIN, DATABASE, Engine, Limits};
use logmill_server::{Encryption, MetastoreServer, Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Result;
use crate::runner::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on; port 0 takes any free port
    #[arg(long, default_value = "127.0.0.1:5433", value_name = "HOST:PORT")]
    listen: String,

    /// The server's certificate, and any that signed it, as PEM
    #[arg(long, env = "LOGMILL_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, env = "LOGMILL_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Listen beyond loopback without encryption
    #[arg(long, conflicts_with = "tls_cert")]
    no_tls: bool,

    /// Clients that may be connected at once
    #[arg(long, env = "LOGMILL_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = Limits::default().connections)]
    max_connections: usize,

    /// Queries of log tables that work at once, while the others wait [default: four for each core]
    #[arg(long, env = "LOGMILL_MAX_QUERIES", value_name = "COUNT")]
    max_queries: Option<NonZero<u16>>,

    /// Also serve the Hive Metastore protocol, which has no login, on this address
    #[arg(long, value_name = "HOST:PORT")]
    metastore_listen: Option<String>,

    /// The role that metastore clients act as [default: admin, on loopback only]
    #[arg(long, value_name = "ROLE", requires = "metastore_listen")]
    metastore_role: Option<String>,

    /// Let metastore clients create, change and drop external tables
    #[arg(long, requires = "metastore_listen")]
    metastore_writes: bool,
}

pub struct Listeners {
    postgresql: Server,
    metastore: Option<MetastoreServer>,
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<()> {
    let (server, engine) = open(home, arguments).await?;
    serve(server, engine, "").await
}

/// A port in use is found before the home is made.
pub async fn open(home: &Home, arguments: Arguments) -> Result<(Listeners, Engine)> {
    let encryption = match arguments.tls_cert.zip(arguments.tls_key) {
        Some((chain, key)) => Encryption::with_certificate(&chain, &key)?,
        None if arguments.no_tls => Encryption::Off,
        None => Encryption::Unset,
    };
    let queries = arguments.max_queries.map_or(home.limits.queries, |count| count.get().into());
    let limits = Limits { connections: arguments.max_connections, queries, ..home.limits };
    let (postgresql, role) = (Server::bind(&arguments.listen, encryption).await?, arguments.metastore_role);
    let metastore =
        arguments.metastore_listen.map(|address| MetastoreServer::bind(&address, role, arguments.metastore_writes));
    Ok((Listeners { postgresql, metastore: metastore.transpose()? }, Engine::open(&home.path, limits)?))
}

/// Prints `advice` and how to connect, and serves.
pub async fn serve(Listeners { postgresql: server, metastore }: Listeners, engine: Engine, advice: &str) -> Result<()> {
    let metastore = metastore.map(|metastore| metastore.start(&engine)).transpose()?;
    let metastore = metastore.map(|address| format!("Hive metastore on thrift://{address}\n")).unwrap_or_default();
    let psql = psql_line(server.address(), &password::ensure_admin(&engine)?)?;
    // Before the address is printed, so that whoever waits for it can stop the server cleanly.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // A server is of use even if nobody reads its output.
    let _ = writeln!(
        io::stdout(),
        "{advice}Listening on {}\n{metastore}Stop with Ctrl-C. Connect with:\n\n  {psql}\n",
        server.address()
    );
    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    engine.start_upkeep();
    engine.start_scheduler()?;
    server.run(engine, stop).await;
    Ok(())
}

/// The line tells the shell where the password is, and never holds it. Where the variable is not set, psql asks.
fn psql_line(address: SocketAddr, password: &AdminPassword) -> io::Result<String> {
    let password = match password {
        AdminPassword::Environment => format!("PGPASSWORD=\"${ADMIN_VARIABLE}\" "),
        AdminPassword::File(path) => {
            format!("PGPASSWORD=\"$(cat '{}')\" ", std::path::absolute(path)?.to_string_lossy().replace('\'', r"'\''"))
        }
        AdminPassword::Altered => String::new(),
    };
    let host = if address.ip().is_unspecified() { "localhost".to_owned() } else { address.ip().to_string() };
    Ok(format!("{password}psql -h {host} -p {} -U {ADMIN} {DATABASE}", address.port()))
}
