//! Messages in and out of one TCP connection.

use std::future::pending;

use bytes::BytesMut;
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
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

pub struct Socket {
    stream: TcpStream,
    input: BytesMut,
    output: Vec<u8>,
    /// How much of `output` is whole messages. The rest is a row that an error or a panic cut short.
    whole: usize,
    scratch: BytesMut,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream, input: BytesMut::new(), output: Vec::new(), whole: 0, scratch: BytesMut::new() }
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

    /// Queues the message that `write` appends, unless it fails.
    pub fn send_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.output.truncate(self.whole);
        write(&mut self.output)?;
        self.whole = self.output.len();
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.whole >= FLUSH_BYTES
    }

    /// Waits for the client to take what is queued. If the future is dropped, the connection must be too.
    pub async fn flush(&mut self) -> Result<()> {
        let whole = std::mem::take(&mut self.whole);
        self.stream.write_all(&self.output[..whole]).await?;
        self.output.clear();
        self.output.shrink_to(2 * FLUSH_BYTES);
        Ok(())
    }
}
