//! An object on each line, with the database's fields nested.

use super::event::{Event, Field};
use crate::line::Line;

pub fn write(event: &Event, line: &mut Line) {
    for (field, name, value) in event.fields() {
        line.text(if field == Field::Time { "{\"" } else { ",\"" });
        match field {
            Field::DbTable => line.text(r#"db":{"table":""#).text(value).text("\""),
            Field::DbRows => line.text(r#"rows":"#).text(value).text("}"),
            Field::UserId
            | Field::Status
            | Field::DurationMs
            | Field::Bytes
            | Field::CacheHit
            | Field::Attempt
            | Field::Amount => line.text(name).text("\":").text(value),
            _ => line.text(name).text("\":\"").text(value).text("\""),
        };
    }
    line.text("}");
}
