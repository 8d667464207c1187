//! OpenTelemetry's JSON export: a record for each log record, with its resource and scope.

use serde_json::{Map, Value};

/// `None` if the document is not an export of logs.
pub fn flatten(document: &[u8]) -> Option<Vec<Vec<u8>>> {
    let document: Value = serde_json::from_slice(document).ok()?;
    let mut lines = Vec::new();
    for resource in document.get("resourceLogs")?.as_array()? {
        for scope in items(resource, "scopeLogs") {
            for record in items(scope, "logRecords") {
                let mut fields = members(record);
                // A record whose own time is unknown has 0 there, and the time at which it was collected.
                let times = ["timeUnixNano", "observedTimeUnixNano"]
                    .map(|name| record.get(name).filter(|time| **time != "0" && **time != 0));
                fields.shift_remove("timeUnixNano");
                fields.shift_insert(0, "ts".to_owned(), times[0].or(times[1]).cloned().unwrap_or_default());
                for (name, owner) in [("resource", resource), ("scope", scope)] {
                    let mut own = members(&owner[name]);
                    if let Some(Value::Object(attributes)) = own.shift_remove("attributes") {
                        own.extend(attributes);
                    }
                    fields.insert(name.to_owned(), own.into());
                }
                lines.push(serde_json::to_vec(&fields).ok()?);
            }
        }
    }
    Some(lines)
}

fn items<'a>(owner: &'a Value, name: &str) -> &'a [Value] {
    owner[name].as_array().map_or(&[], Vec::as_slice)
}

fn members(object: &Value) -> Map<String, Value> {
    let member = |(name, value): (&String, &Value)| match name.as_str() {
        "attributes" => (name.clone(), pairs(items(object, name))),
        "body" => (name.clone(), plain(value)),
        _ => (name.clone(), value.clone()),
    };
    object.as_object().into_iter().flatten().map(member).collect()
}

fn pairs(pairs: &[Value]) -> Value {
    pairs.iter().map(|pair| (pair["key"].as_str().unwrap_or_default(), plain(&pair["value"]))).collect()
}

/// Unwraps an `AnyValue`, such as `{"intValue": "7"}`.
fn plain(any: &Value) -> Value {
    match any.as_object().and_then(|object| object.iter().next()).map(|(kind, value)| (kind.as_str(), value)) {
        Some(("intValue", Value::String(digits))) => {
            digits.parse::<i64>().map_or_else(|_| digits.as_str().into(), Value::from)
        }
        Some(("kvlistValue", list)) => pairs(items(list, "values")),
        Some(("arrayValue", list)) => items(list, "values").iter().map(plain).collect(),
        Some((kind, value)) if kind.ends_with("Value") => value.clone(),
        _ => any.clone(),
    }
}
