//! The data of `COPY … TO STDOUT` and `COPY … FROM STDIN`.

use logmill_engine::codec::{CopyFormat, Form, Layout};
use logmill_engine::{CopyIn, Error, ErrorKind, Outcome, Rows};
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::copy::{CopyData, CopyDone, CopyInResponse, CopyOutResponse};

use crate::connection::{Connection, await_client};
use crate::fault::{Fault, Result, code};
use crate::socket::Phase;

impl Connection {
    /// Returns the command tag.
    pub async fn copy_out(&mut self, mut rows: Rows, format: &CopyFormat) -> Result<String> {
        let (binary, count) = (format.layout == Layout::Binary, rows.columns.len());
        self.socket.send(CopyOutResponse::new(binary.into(), count as i16, vec![binary.into(); count]))?;
        // Clients take each message for one row, and look for the binary header in the first row's.
        let mut opening = format.opening(&rows.columns);
        if !binary && !opening.is_empty() {
            self.socket.send(CopyData::new(std::mem::take(&mut opening).into()))?;
        }
        let sent = self.send_rows_after(&mut opening, &mut rows, Form::Copy(format), usize::MAX).await?;
        if binary {
            self.socket.send(CopyData::new([&opening, format.closing()].concat().into()))?;
        }
        self.socket.send(CopyDone::new()).map(|()| rows.tag(sent))
    }

    pub async fn copy_in(&mut self, mut copy: CopyIn) -> Result<Outcome> {
        self.socket.send(CopyInResponse::new(
            copy.binary.into(),
            copy.columns as i16,
            vec![copy.binary.into(); copy.columns],
        ))?;
        let received = self.pass_data(&mut copy).await;
        let outcome = self.session.copy_done(copy, received.as_ref().err().map(|fault| fault.error.clone())).await;
        received.and_then(|()| Ok(outcome?))
    }

    /// Ends early if the load has failed.
    async fn pass_data(&mut self, copy: &mut CopyIn) -> Result<()> {
        self.flush().await?;
        loop {
            let request = tokio::select! {
                reason = self.session.interrupted() => return Err(reason.into()),
                request = await_client(&self.session, self.socket.receive(Phase::Queries)) => request?,
            };
            match request.map(|request| request.message) {
                Some(Frontend::CopyData(piece)) if self.session.copy_data(copy, piece.data.clone()).await => {}
                Some(Frontend::CopyData(_) | Frontend::CopyDone(_)) => return Ok(()),
                Some(Frontend::Flush(_) | Frontend::Sync(_)) => {}
                Some(Frontend::CopyFail(failure)) => {
                    return Err(Error::new(
                        ErrorKind::Cancelled,
                        format!("COPY from stdin failed: {}", failure.message),
                    )
                    .into());
                }
                Some(_) => return Err(Fault::fatal(code::PROTOCOL_VIOLATION, "unexpected message during COPY")),
                None => return Err(Fault::fatal(code::CONNECTION_FAILURE, "the client left during COPY")),
            }
        }
    }
}
