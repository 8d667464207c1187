//! A temporary home, and the `logmill` binary pointed at it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use tempfile::TempDir;
use tokio_postgres::{Client, Config, NoTls};

use crate::bucket::{Bucket, files_under};

pub const PASSWORD: &str = "correct horse";

pub struct Home {
    scratch: TempDir,
    /// Holds the warehouse and a copy of the log files, if the suite runs on S3.
    bucket: Option<Bucket>,
}

impl Home {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let home = Self { bucket: Bucket::for_folder(scratch.path()), scratch };
        fs::create_dir(home.path("")).unwrap();
        home
    }

    /// The home itself, which holds the metastore and `warehouse/`.
    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    /// A place for a log file, outside the home. Commands run in `path("")`, so they can name it by `name` alone.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("logs").join(name).components().collect()
    }

    /// What a statement calls `path(name)`.
    pub fn source(&self, name: &str) -> String {
        let local = || self.path(name).to_str().unwrap().to_owned();
        self.bucket.as_ref().map_or_else(local, |bucket| bucket.mirror(&self.path(""), name))
    }

    pub fn warehouse(&self) -> String {
        self.bucket.as_ref().map_or(format!("{}/warehouse", self.folder().display()), |bucket| bucket.warehouse().url())
    }

    /// How many files a folder of the warehouse has, at any depth.
    pub fn stored(&self, folder: &str) -> usize {
        let local = || files_under(&self.folder().join("warehouse").join(folder)).len();
        self.bucket.as_ref().map_or_else(local, |bucket| bucket.count(folder))
    }

    /// Writes `path(name)`, making its folders.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::File::options().append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// The table's data files, as the metastore lists them.
    pub fn files(&self, table: &str) -> Vec<PathBuf> {
        self.sql(&format!("SELECT path FROM system.files WHERE table_name = '{table}'"))
            .lines()
            .map(PathBuf::from)
            .collect()
    }

    pub fn indexes(&self) -> Vec<PathBuf> {
        let entries =
            fs::read_dir(self.folder().join("warehouse/_indexes")).unwrap().map(|entry| entry.unwrap().path());
        let mut indexes: Vec<_> = entries.filter(|path| path.extension().unwrap() == "index").collect();
        indexes.sort();
        indexes
    }

    /// The binary with no arguments yet, and none of the caller's `LOGMILL_` variables.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_logmill"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LOGMILL_")) {
            command.env_remove(name);
        }
        if self.bucket.is_some() {
            self.source("");
            command.env("LOGMILL_WAREHOUSE", self.warehouse());
        }
        command.env("LOGMILL_HOME", self.folder()).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().unwrap()
    }

    /// The rows of the statements as CSV, without the first line, a header, and without the last newline.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let csv = succeeded(self.run(&["sql", "--output", "csv", "--", sql]));
        let rows = csv.split_once('\n').map_or("", |(_, rows)| rows);
        rows.strip_suffix('\n').unwrap_or(rows).to_owned()
    }

    #[track_caller]
    pub fn sql_error(&self, sql: &str) -> String {
        failed(self.run(&["sql", "--", sql]))
    }

    /// `ingest`, whose first arguments are the names of log files.
    pub fn loader(&self, table: &str, arguments: &[&str]) -> Command {
        let names = arguments.iter().take_while(|name| self.bucket.is_some() && !name.starts_with('-'));
        let (urls, mut command): (Vec<_>, _) = (names.map(|name| self.source(name)).collect(), self.command());
        command.args(["ingest", table]).args(&urls).args(&arguments[urls.len()..]);
        command
    }

    /// The load's report, followed by its warnings.
    #[track_caller]
    pub fn ingest(&self, table: &str, arguments: &[&str]) -> String {
        let output = self.loader(table, arguments).output().unwrap();
        let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
        succeeded(output) + &warnings
    }

    #[track_caller]
    pub fn ingest_error(&self, table: &str, arguments: &[&str]) -> String {
        failed(self.loader(table, arguments).output().unwrap())
    }

    /// The error of a `serve` or `demo` command that must refuse to start. If it starts, it is killed.
    #[track_caller]
    pub fn serve_error(&self, arguments: &[&str]) -> String {
        let mut process = self.command().args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if BufReader::new(process.stdout.take().unwrap()).lines().any(|line| line.unwrap().starts_with("Listening")) {
            process.kill().unwrap();
        }
        failed(process.wait_with_output().unwrap())
    }

    /// A server on a free port, whose `admin` has [`PASSWORD`].
    pub fn serve(&self) -> Server {
        Server::start(self.command().arg("serve").env("LOGMILL_ADMIN_PASSWORD", PASSWORD))
    }
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The standard error of a command that must fail, and not by a panic or a signal.
#[track_caller]
pub fn failed(output: Output) -> String {
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {stdout}{stderr}", output.status);
    assert!(stderr.contains("error: ") && !stderr.contains("panicked"), "{stderr}");
    stderr.into_owned()
}

/// Killed when dropped.
pub struct Server {
    process: Child,
    pub address: SocketAddr,
    /// Its standard output, up to and including the psql line.
    pub greeting: String,
}

impl Server {
    /// Runs a `serve` or `demo` command on a free port, and waits until it listens.
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        let mut greeting = String::new();
        while !greeting.contains(" psql ") && stdout.read_line(&mut greeting).unwrap() > 0 {}
        match greeting.lines().find_map(|line| line.strip_prefix("Listening on ")?.parse().ok()) {
            Some(address) => Self { process, address, greeting },
            None => panic!("the server did not start: {:?} {greeting}", process.kill().and_then(|()| process.wait())),
        }
    }

    /// The settings with which `admin` logs in.
    pub fn config(&self) -> Config {
        let mut config = Config::new();
        config.hostaddr(self.address.ip()).port(self.address.port()).dbname("logmill").user("admin").password(PASSWORD);
        config
    }

    pub async fn connect(&self) -> Client {
        connect(&self.config()).await.unwrap()
    }

    /// Sends a signal such as `TERM`, and waits for the process to end.
    pub fn stop(&mut self, signal: &str) -> ExitStatus {
        let kill = format!("kill -s {signal} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub async fn connect(config: &Config) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A JSON line `{"n":…}` for each number.
pub fn numbered(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|n| format!("{{\"n\":{n}}}\n")).collect()
}
