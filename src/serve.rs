//! `logmill serve`: the PostgreSQL server, until Ctrl-C or SIGTERM.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use logmill_engine::Engine;
use logmill_engine::password::{self, ADMIN_VARIABLE, AdminPassword};
use logmill_server::{DATABASE, Server};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Result;
use crate::runner::ROLE;

#[derive(clap::Args)]
pub struct Arguments {
    /// The loopback address to listen on; port 0 takes any free port
    #[arg(long, default_value = "127.0.0.1:5433", value_name = "HOST:PORT")]
    pub listen: String,
}

pub async fn run(home: &Path, arguments: Arguments) -> Result<()> {
    let server = Server::bind(&arguments.listen).await?;
    serve(server, Engine::open(home)?, "").await
}

/// Prints `advice` and how to connect, and serves.
pub async fn serve(server: Server, engine: Engine, advice: &str) -> Result<()> {
    let psql = psql_line(server.address(), &password::ensure_admin(&engine)?)?;
    // Before the address is printed, so that whoever waits for it can stop the server cleanly.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // A server is of use even if nobody reads its output.
    let _ = writeln!(
        io::stdout(),
        "{advice}Listening on {}\nStop with Ctrl-C. Connect with:\n\n  {psql}\n",
        server.address()
    );
    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    engine.start_upkeep();
    server.run(engine, stop).await;
    Ok(())
}

/// The line tells the shell where the password is, and never holds it. Where the variable is not set, psql asks.
fn psql_line(address: SocketAddr, password: &AdminPassword) -> io::Result<String> {
    let password = match password {
        AdminPassword::Environment => format!("${ADMIN_VARIABLE}"),
        AdminPassword::File(path) => {
            format!("$(cat '{}')", std::path::absolute(path)?.to_string_lossy().replace('\'', r"'\''"))
        }
    };
    Ok(format!("PGPASSWORD=\"{password}\" psql -h {} -p {} -U {ROLE} {DATABASE}", address.ip(), address.port()))
}
