//! The outbox. A notification joins it in the transaction that it tells of, and stays until it has been delivered.

use std::fs::File;

use serde::{Deserialize, Serialize};

use crate::pipeline::{Event, words};
use crate::stage::try_lock;
use crate::{Catalog, Key, Object, Oid, Reader, Result, TableName, Update, Value};

const MAX_DETAIL_BYTES: usize = 8000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub event: Event,
    /// The name of the pipeline or table.
    pub subject: String,
    /// A run's start and end.
    pub interval: Option<(i64, i64)>,
    /// One line.
    pub summary: String,
    pub detail: String,
    /// The statement that runs it again.
    pub rerun: Option<String>,
}

impl Alert {
    /// `statement` is its kind, and `text` all of it.
    pub fn of_failure(table: &TableName, statement: &str, text: Option<&str>, error: &str) -> Alert {
        Alert {
            event: Event::Failed,
            subject: table.to_string(),
            interval: None,
            summary: format!("{statement} failed on table {table}"),
            detail: error.to_owned(),
            rerun: text.map(str::to_owned),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notification {
    pub id: i64,
    pub created_at: i64,
    pub alert: Alert,
}

words! {
    Delivery {
        Pending = "pending",
        Sent = "sent",
        /// It has been given up.
        Failed = "failed",
    }
}

impl Update<'_> {
    /// Adds a notification for each channel that a pipeline or table tells of the event. False if there is none.
    pub fn notify(&self, subject: &Object, alert: &Alert, now: i64) -> Result<bool> {
        let (directory, mut is_told) = (self.directory()?, false);
        let wanted = subject.notify.iter().filter(|(_, events)| events.contains(&alert.event));
        for channel in wanted.filter_map(|(name, _)| directory.get(&Key::Channel(name.clone()))) {
            let detail = alert.detail[..alert.detail.floor_char_boundary(MAX_DETAIL_BYTES)].to_owned();
            let (id, alert) = (self.tx.advance("notification", 1)?, Value::json(&Alert { detail, ..alert.clone() })?);
            self.tx.execute(
                "insert_notification",
                &[id.into(), channel.oid.into(), subject.oid.into(), alert, now.into()],
            )?;
            is_told = true;
        }
        Ok(is_told)
    }

    /// Records one try at delivering them.
    pub fn tried(&self, notifications: &[Notification], state: Delivery, error: Option<&str>, now: i64) -> Result<()> {
        let sent_at = (state == Delivery::Sent).then_some(now);
        let row = |each: &Notification| [each.id.into(), state.word().into(), sent_at.into(), error.into()];
        notifications.iter().try_for_each(|each| self.tx.execute("try_notification", &row(each)).map(drop))
    }
}

impl Reader<'_> {
    /// The id of the latest notification.
    pub fn last_notification(&self) -> Result<i64> {
        self.tx.counter("notification")
    }

    pub fn channels_with_mail(&self) -> Result<Vec<Oid>> {
        self.tx.query("pending_channels", &[], |row| row.oid(0))
    }

    /// A channel's undelivered notifications after an id, in order.
    pub fn pending(&self, channel: Oid, after: i64, limit: usize) -> Result<Vec<Notification>> {
        self.tx.query("pending_notifications", &[channel.into(), after.into(), limit.into()], |row| {
            Ok(Notification { id: row.int(0)?, created_at: row.int(1)?, alert: row.json(2)? })
        })
    }
}

impl Catalog {
    /// Held while a channel's notifications are sent. `None` if another process is at it.
    pub fn lock_channel(&self, channel: Oid) -> Result<Option<File>> {
        try_lock(&self.warehouse.locks().join(format!("channel-{}", channel.0)))
    }
}
