//! Message templates, already escaped for JSON, the commonest of each list first.
//! The benchmark's text searches look for phrases from here.

use super::{Level, Record};
use crate::random::Random;

const REQUEST: &[&str] = &[
    "Request completed after {n} upstream calls",
    "Request completed, response served from {peer} replica {ip}",
    "Rendered {n} results for category {goods}",
    "Session refreshed for client {ip}, expires in {n} minutes",
    "Cart updated: added {n} of {slug}",
    "Order {id} moved to state confirmed",
    r#"Search for \"{colour} {goods}\" matched {n} products"#,
    "Shipping quote for order {id} to München: {n} € with tracking",
    r"Address checked for order {id}: S\u00e3o Paulo, zone {n}",
    "注文 {id} を受け付けました",
];
const QUERY: &[&str] = &[
    "Statement executed on replica {ip} using a prepared plan",
    "Transaction committed with {n} statements in {ms} ms",
    "Connection acquired from pool, {n} idle and {n} in use",
    r#"SELECT \"id\", \"price\", \"stock\" FROM \"products\" WHERE \"sku\" = {sku}"#,
    "Row lock on order {id} released after {ms} ms",
];
const CACHE: &[&str] = &[
    "Cache lookup finished on shard {n} at {ip}",
    "Entry refreshed from {peer}, expires in {ms} seconds",
    "Evicted {n} entries to stay within the memory budget",
];
const JOB: &[&str] = &[
    "Job {hex} finished, {n} items processed and {n} left in the queue",
    "Webhook delivered to https://hooks.example.com/{colour}/orders/{id}",
    r"Export written to \\\\files.example.net\\exports\\{hex}.csv",
];
const PAYMENT: &[&str] = &[
    "Payment authorized for order {id}, provider reference ch_{hex}",
    "Payment captured for order {id} after {n} minutes",
    "Refund issued for order {id}: returned {slug}",
];
const WARNING: &[&str] = &[
    "Slow response from {peer}: {ms} ms is over the budget",
    "Retrying call to {peer} at {ip}, attempt {n}",
    "Rate limit reached for client {ip}, retry in {n} seconds",
    r#"Validation failed for order {id}: field \"postcode\" is missing"#,
];
const ERROR: &[&str] = &[
    "Timeout after {ms} ms waiting for {peer} at {ip}",
    "Connection refused by {peer} at {ip}:8443",
    "Upstream {peer} returned an invalid response for order {id}",
    concat!(
        r"java.lang.IllegalStateException: order {id} has no price",
        r"\n\tat com.example.shop.Pricing.total(Pricing.java:{ms})",
        r"\n\tat com.example.shop.Checkout.submit(Checkout.java:88)",
    ),
];
const RARE_ERROR: &[&str] = &[
    "Aborted: deadlock detected while updating order {id}",
    "Read failed: checksum mismatch in block {hex}",
    "Handshake with {ip} failed: certificate has expired",
    "Write failed: no space left on device /dev/nvme{n}n1",
    "Worker {n} killed: out of memory after {ms} seconds",
    "Accept failed on {ip}: too many open files",
];

pub(super) fn template(record: Record, level: Level, random: &mut Random) -> &'static str {
    let templates = match (level, record) {
        (Level::Error, _) if random.percent(1) => return RARE_ERROR[random.below(RARE_ERROR.len() as u64) as usize],
        (Level::Error, _) => ERROR,
        (Level::Warn, _) => WARNING,
        (_, Record::Request) => REQUEST,
        (_, Record::Query) => QUERY,
        (_, Record::Cache) => CACHE,
        (_, Record::Job) => JOB,
        (_, Record::Payment) => PAYMENT,
    };
    random.favour(templates)
}
