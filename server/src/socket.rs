//! Messages in and out of one TCP connection.

use std::future::pending;

use bytes::BytesMut;
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use pgwire::tokio::tokio_rustls::TlsAcceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fault::{Fault, Result, code};

/// Before login pgwire refuses, by its header, any message over 10,000 bytes. This is the limit afterwards.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const READ_BYTES: usize = 16 << 10;
const HEADER_BYTES: usize = 5;

/// Output is sent once there is this much, which bounds what a connection holds for a slow client.
const FLUSH_BYTES: usize = 128 << 10;

/// Messages are framed differently as a connection goes through these.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Encryption,
    Startup,
    Password,
    Queries,
}

pub struct Request {
    pub message: PgWireFrontendMessage,
    /// False if the message's SQL was not UTF-8. pgwire would hand it over with characters replaced.
    pub intact: bool,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Socket {
    stream: Box<dyn Stream>,
    input: BytesMut,
    output: Vec<u8>,
    /// How much of `output` is whole messages. The rest is a row that an error or a panic cut short.
    whole: usize,
    /// How much of that the client has taken.
    written: usize,
    scratch: BytesMut,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        Self {
            stream: Box::new(stream),
            input: BytesMut::new(),
            output: Vec::new(),
            whole: 0,
            written: 0,
            scratch: BytesMut::new(),
        }
    }

    pub async fn encrypt(&mut self, acceptor: &TlsAcceptor) -> Result<()> {
        // Anyone on the way could have added it.
        if !self.input.is_empty() {
            return Err(Fault::fatal(code::PROTOCOL_VIOLATION, "received unencrypted data after the request for TLS"));
        }
        self.flush().await?;
        let plain = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        self.stream = Box::new(acceptor.accept(plain).await?);
        Ok(())
    }

    /// The next message, or `None` once the client has gone. Nothing is lost if the future is dropped.
    pub async fn receive(&mut self, phase: Phase) -> Result<Option<Request>> {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = phase == Phase::Encryption;
        context.awaiting_frontend_startup = phase <= Phase::Startup;
        context.authentication_in_progress = phase == Phase::Password;
        loop {
            let intact = phase != Phase::Queries || self.inspect()?;
            if let Some(message) = PgWireFrontendMessage::decode(&mut self.input, &context)? {
                return Ok(Some(Request { message, intact }));
            }
            self.input.reserve(READ_BYTES);
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Ok(None);
            }
        }
    }

    /// Refuses a message that is too long, and says whether the SQL of one that has arrived in full is UTF-8.
    fn inspect(&self) -> Result<bool> {
        let Some(&[kind, a, b, c, d]) = self.input.first_chunk::<HEADER_BYTES>() else { return Ok(true) };
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        if length > MAX_MESSAGE_BYTES {
            let message = format!("a message of {length} bytes is over the limit of {MAX_MESSAGE_BYTES}");
            return Err(Fault::fatal(code::LIMIT, message));
        }
        let mut strings = self.input.get(HEADER_BYTES..=length).unwrap_or_default().split(|&byte| byte == 0);
        let sql = match kind {
            b'Q' => strings.next(),
            b'P' => strings.nth(1),
            _ => None,
        };
        Ok(sql.is_none_or(|sql| str::from_utf8(sql).is_ok()))
    }

    /// Completes if the client hangs up. What it sends meanwhile is kept, and past a bound is left unread.
    pub async fn closed(&mut self) {
        while self.input.len() < READ_BYTES {
            self.input.reserve(READ_BYTES);
            if !matches!(self.stream.read_buf(&mut self.input).await, Ok(1..)) {
                return;
            }
        }
        pending().await
    }

    /// Queues a message for the next flush.
    pub fn send(&mut self, message: impl Message) -> Result<()> {
        self.scratch.clear();
        message.encode(&mut self.scratch)?;
        self.output.truncate(self.whole);
        self.output.extend_from_slice(&self.scratch);
        self.whole = self.output.len();
        Ok(())
    }

    /// Queues a message of this kind with the body that `write` appends, unless that fails.
    #[inline]
    pub fn send_with(&mut self, kind: u8, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.output.truncate(self.whole);
        self.output.extend_from_slice(&[kind, 0, 0, 0, 0]);
        write(&mut self.output)?;
        let length = i32::try_from(self.output.len() - self.whole - 1)
            .map_err(|_| Fault::error(code::LIMIT, "a row is over 2 GB"))?;
        self.output[self.whole + 1..self.whole + HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
        self.whole = self.output.len();
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.whole >= FLUSH_BYTES
    }

    /// Waits for the client to take what is queued. Nothing is lost if the future is dropped.
    pub async fn flush(&mut self) -> Result<()> {
        while self.written < self.whole {
            let taken = self.stream.write(&self.output[self.written..self.whole]).await?;
            self.written +=
                Some(taken).filter(|taken| *taken > 0).ok_or(std::io::Error::from(std::io::ErrorKind::WriteZero))?;
        }
        self.stream.flush().await?;
        (self.whole, self.written) = (0, 0);
        self.output.clear();
        self.output.shrink_to(2 * FLUSH_BYTES);
        Ok(())
    }
}
