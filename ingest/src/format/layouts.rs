//! The delimited formats: those with fixed columns, and those whose header names them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::delimited::{Dialect, Holds, Layout};
use crate::batch::Kind;
use crate::schema::column_name;
use crate::time::civil;

/// A name, how a line starts, and the columns, with `#` before those that hold numbers.
const FIXED: [(&str, &str, &str); 4] = [
    (
        "alb",
        r"^(https?|h2|grpcs|wss?) \d{4}-\S+Z \S+ \S+:\d+ ",
        "type ts elb client target #request_processing_time #target_processing_time #response_processing_time \
         #elb_status_code #target_status_code #received_bytes #sent_bytes request user_agent ssl_cipher ssl_protocol \
         target_group_arn trace_id domain_name chosen_cert_arn #matched_rule_priority request_creation_time \
         actions_executed redirect_url error_reason target_port_list target_status_code_list classification \
         classification_reason conn_trace_id",
    ),
    (
        "nlb",
        r"^tls \d\.\d \d{4}-\S+ \S+ \S+ \S+:\d+ ",
        "type version ts elb listener client destination #connection_time #tls_handshake_time #received_bytes \
         #sent_bytes incoming_tls_alert chosen_cert_arn chosen_cert_serial tls_cipher tls_protocol_version \
         tls_named_group domain_name alpn_fe_protocol alpn_be_protocol alpn_client_preference_list \
         tls_connection_creation_time",
    ),
    (
        "s3",
        r"^[0-9a-f]{64} \S+ \[\d\d/\w+/\d{4}:",
        "bucket_owner bucket ts remote_ip requester request_id operation key request_uri #http_status error_code \
         #bytes_sent #object_size #total_time #turn_around_time referer user_agent version_id host_id \
         signature_version cipher_suite authentication_type host_header tls_version access_point_arn acl_required",
    ),
    (
        "vpc",
        r"^2 (\d{12}|unknown) eni-[0-9a-f]+ ",
        "#version account-id interface-id srcaddr dstaddr #srcport #dstport #protocol #packets #bytes #start #end \
         action log-status",
    ),
];
const SEPARATORS: [u8; 4] = *b"\t,;|";
const MAX_TITLE_ROWS: usize = 12;

static OPENINGS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| FIXED.iter().flat_map(|(_, opening, _)| Regex::new(&format!("(?-u){opening}"))).collect());

fn blank(name: &str, separator: u8, dialect: Dialect) -> Layout {
    Layout {
        name: name.to_owned(),
        separator,
        dialect,
        columns: Vec::new(),
        data_start: 0,
        decimal_comma: false,
        padded: false,
    }
}

pub fn fixed(name: &str) -> Option<Layout> {
    let column = |column: &str| match column.strip_prefix('#') {
        Some("start") => ("start".to_owned(), Holds::Start),
        Some(name) => (name.to_owned(), Holds::Any),
        None => (column.to_owned(), Holds::Text),
    };
    let (_, _, columns) = FIXED.iter().find(|fixed| fixed.0 == name)?;
    Some(Layout { columns: columns.split_whitespace().map(column).collect(), ..blank(name, b' ', Dialect::Log) })
}

/// The AWS log that a file is, by its first line.
pub fn aws(first: &[u8]) -> Option<Layout> {
    let names: Vec<_> = str::from_utf8(first).ok()?.split_whitespace().collect();
    let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    if names.iter().all(is_name) && names.contains(&"srcaddr") && names.contains(&"dstaddr") {
        let holds = |name: &str| {
            if name == "start" {
                Holds::Start
            } else if name.ends_with("-id") {
                Holds::Text
            } else {
                Holds::Any
            }
        };
        let columns = names.into_iter().map(|name| (name.to_owned(), holds(name))).collect();
        return Some(Layout { columns, data_start: first.len() as u64, ..blank("vpc", b' ', Dialect::Log) });
    }
    // Compiling the expressions would double the time of a small load that has no use for them.
    let is_possible = names.len() >= 10 && (names[0].len() <= 5 || names[0].len() == 64);
    FIXED
        .iter()
        .zip(is_possible.then(|| &*OPENINGS)?)
        .find(|(_, opening)| opening.is_match(first))
        .and_then(|((name, ..), _)| fixed(name))
}

pub fn names_columns(line: &[u8]) -> bool {
    line.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"#fields"))
}

/// W3C or Zeek. `tabs` says whether its rows have any.
pub fn directives(name: &str, tabs: bool) -> Layout {
    blank(name, if tabs || name == "zeek" { b'\t' } else { b' ' }, Dialect::Directives)
}

/// Returns whether the line changed the columns.
pub fn apply_directive(layout: &mut Layout, line: &str) -> bool {
    let words = line.split_whitespace().skip(1);
    if names_columns(line.as_bytes()) {
        layout.columns = words.map(|name| (name.to_owned(), Holds::Any)).collect();
        pair_date_and_clock(layout, |_, _| true);
        return true;
    }
    for ((_, holds), kind) in layout.columns.iter_mut().zip(words).filter(|_| line.starts_with("#types")) {
        *holds = match kind {
            "time" | "interval" | "count" | "int" | "double" | "port" => Holds::Any,
            "bool" => Holds::Flag,
            _ => Holds::Text,
        };
    }
    line.starts_with("#types")
}

/// Columns named `date` and `time` are one value, if `are_halves` agrees.
fn pair_date_and_clock(layout: &mut Layout, are_halves: impl Fn(usize, usize) -> bool) {
    let find = |wanted: &str| layout.columns.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted));
    if let (Some(date), Some(clock), None) = (find("date"), find("time"), find("ts"))
        && are_halves(date, clock)
    {
        (layout.columns[date].1, layout.columns[clock].1) = (Holds::Date, Holds::Clock);
    }
}

/// The number of digits after the comma, if the text is a number written with one.
pub fn comma_fraction(text: &[u8]) -> Option<usize> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let comma = digits.iter().position(|byte| !byte.is_ascii_digit()).filter(|&at| at > 0 && digits[at] == b',')?;
    Some(digits.len() - comma - 1)
        .filter(|&fraction| fraction > 0 && digits[comma + 1..].iter().all(u8::is_ascii_digit))
}

/// The separator and the header of a CSV file. Unless `named`, the lines must leave no doubt that it is one.
/// `data_start` is an offset into `head`.
pub fn csv(head: &[u8], named: Option<&str>) -> Option<Layout> {
    let separators = if named == Some("tsv") { &SEPARATORS[..1] } else { &SEPARATORS };
    let candidates = separators.iter().rev().filter(|separator| head.contains(separator) || named.is_some());
    candidates
        .filter_map(|&separator| with_separator(head, separator, named.is_some()))
        .max_by_key(|layout| layout.columns.len())
}

fn with_separator(head: &[u8], separator: u8, named: bool) -> Option<Layout> {
    let mut layout =
        Layout { padded: true, ..blank(if separator == b'\t' { "tsv" } else { "csv" }, separator, Dialect::Csv) };
    let mut rows = layout.rows(head);
    rows.retain(|(values, _)| values.iter().any(|value| !value.is_empty()));
    let used = |values: &[String]| values.iter().filter(|value| !value.is_empty()).count();
    let width = rows
        .iter()
        .map(|(values, _)| values.len())
        .max_by_key(|&width| (rows.iter().take(64).filter(|row| row.0.len() == width).count(), width))?;
    // A spreadsheet pads its title with separators, so a header is told by how much of it is filled.
    let fullest = rows.iter().map(|(values, _)| used(values)).filter(|&used| used <= width).max()?;
    let at = rows.iter().take(MAX_TITLE_ROWS).position(|(values, _)| {
        values.len() + 1 >= fullest && used(values) * 3 > fullest * 2 && (values.len() >= fullest || fullest > 4)
    })?;
    let (titles, (header, end), data) = (&rows[..at], &rows[at], &rows[at + 1..]);

    let is_value =
        |text: &String| Kind::of_bare(text.as_bytes()) != Kind::Text || civil::parse(text.as_bytes()).is_some();
    let repeats = |(column, name): (usize, &String)| {
        !name.is_empty() && data.iter().any(|(values, _)| values.get(column) == Some(name) && values != header)
    };
    let is_header = !header.iter().any(is_value)
        && header.iter().enumerate().filter(|&column| repeats(column)).count() * 2 < header.len();
    let line = &head[titles.last().map_or(0, |title| title.1)..head.len().min(*end)];
    layout.padded =
        separator != b'\t' && line.windows(2).any(|pair| pair == [separator, b' '] || pair == [b' ', separator]);
    if !named {
        let is_name =
            |name: &String| name.len() <= 80 && name.split(' ').count() <= 6 && !name.contains(['=', '{', '!']);
        let has_types = data.first().is_some_and(|(values, _)| values.iter().any(is_value));
        let is_terse = !layout.padded && titles.is_empty() && header.iter().all(|name| !name.contains(' '));
        let agreeing = data.iter().filter(|(values, _)| values.len() == width).count();
        let is_log = |(values, _): &(Vec<String>, usize)| {
            civil::parse(values[0].as_bytes()).is_some_and(|time| time.clock.is_some())
        };
        if fullest < 2
            || !is_header
            || !header.iter().all(is_name)
            || !(has_types || is_terse)
            || agreeing * 2 < data.len()
            || titles.iter().any(is_log)
        {
            return None;
        }
    }

    let mut taken = std::collections::HashSet::new();
    for (column, name) in
        header.iter().chain(std::iter::repeat_n(&String::new(), width.saturating_sub(header.len()))).enumerate()
    {
        let name = if is_header && !name.is_empty() { name.clone() } else { format!("column_{}", column + 1) };
        let unique = [name.clone()]
            .into_iter()
            .chain((2..).map(|n| format!("{}_{n}", column_name(&name))))
            .find(|name| !taken.contains(name))?;
        taken.insert(unique.clone());
        layout.columns.push((unique, Holds::Any));
    }
    // A separator at the end of the header alone makes no column.
    layout.columns.truncate(if data.is_empty() { header.len() } else { width.max(used(header)) });
    layout.data_start = if is_header { *end as u64 } else { 0 };
    // 1,234 could be a thousand and more, so it takes another length of fraction to show that commas are points.
    let fractions = || data.iter().flat_map(|(values, _)| values).filter_map(|value| comma_fraction(value.as_bytes()));
    layout.decimal_comma = separator == b';' && fractions().any(|fraction| fraction != 3);
    let first = |column: usize| data.first().and_then(|(values, _)| values.get(column)).map_or("", String::as_str);
    pair_date_and_clock(&mut layout, |date, clock| {
        let joined = format!("{} {}", first(date), first(clock));
        civil::parse(joined.as_bytes()).is_some_and(|time| time.len == joined.len() && time.clock.is_some())
    });
    Some(layout)
}
