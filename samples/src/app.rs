//! JSON lines from a shop's services. Several traces are under way at once, and their lines interleave.
//!
//! | Record type | Fields |
//! |---|---|
//! | all | `ts`, `level`, `type`, `service`, `host`, `tenant`, `trace_id`, `message`; `user_id` if signed in |
//! | `request` | `method`, `path`, `status`, `duration_ms`, `bytes` |
//! | `query` | `db.table`, `db.rows` (a nested object), `duration_ms` |
//! | `cache` | `cache_key`, `cache_hit` |
//! | `job` | `job`, `attempt`, `duration_ms` |
//! | `payment` | `amount` |

mod messages;

use crate::line::Line;
use crate::random::{Random, assigned, scramble};
use crate::shop::{COLOURS, expand};

const OPEN_TRACES: usize = 6;
const TENANTS: u64 = 2000;
const USERS_PER_TENANT: u64 = 4000;
const HOSTS_PER_SERVICE: u64 = 24;

const SERVICES: &[&str] = &[
    "storefront",
    "catalog",
    "checkout",
    "search",
    "accounts",
    "inventory",
    "pricing",
    "shipping",
    "billing",
    "notifications",
    "recommendations",
    "reporting",
];
const TRADES: &[&str] = &["goods", "outlet", "market", "supply", "studio", "works", "trading", "store"];
const TABLES: &[&str] =
    &["products", "orders", "order_items", "customers", "stock_levels", "carts", "prices", "addresses", "invoices"];
const JOBS: &[&str] =
    &["send_receipt", "sync_stock", "resize_image", "deliver_webhook", "rebuild_index", "export_orders"];
const CACHE_KEYS: &[(u64, &str)] = &[(6, "product:{sku}"), (3, "price:{sku}:eur"), (1, "session:{hex}")];
const ROUTES: &[(u64, (&str, &str))] = &[
    (30, ("GET", "/api/v2/products/{sku}")),
    (8, ("GET", "/api/v2/products/{sku}/reviews")),
    (12, ("GET", "/api/v2/search?q={colour}+{goods}")),
    (12, ("GET", "/api/v2/cart")),
    (8, ("GET", "/api/v2/orders/{id}")),
    (6, ("GET", "/api/v2/account/profile")),
    (5, ("GET", "/healthz")),
    (8, ("POST", "/api/v2/cart/items")),
    (4, ("POST", "/api/v2/checkout")),
    (3, ("POST", "/api/v2/sessions")),
    (2, ("PUT", "/api/v2/cart/items/{sku}")),
    (2, ("DELETE", "/api/v2/cart/items/{sku}")),
];

#[derive(Clone, Copy)]
enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy)]
enum Record {
    Request,
    Query,
    Cache,
    Job,
    Payment,
}

const LEVELS: &[(u64, (Level, &str))] = &[
    (78, (Level::Info, "INFO")),
    (14, (Level::Debug, "DEBUG")),
    (6, (Level::Warn, "WARN")),
    (2, (Level::Error, "ERROR")),
];
const RECORDS: &[(u64, (Record, &str))] = &[
    (48, (Record::Request, "request")),
    (26, (Record::Query, "query")),
    (15, (Record::Cache, "cache")),
    (7, (Record::Job, "job")),
    (4, (Record::Payment, "payment")),
];

#[derive(Clone, Copy, Default)]
struct Trace {
    id: [u64; 2],
    tenant: u64,
    user_id: Option<u64>,
    service: u64,
    host: u64,
    lines_left: u64,
}

pub struct Log {
    random: Random,
    traces: [Trace; OPEN_TRACES],
}

impl Log {
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), traces: Default::default() }
    }

    pub fn compose(&mut self, epoch_ms: i64, line: &mut Line) {
        let trace = self.advance_trace();
        let (level, level_name) = self.random.weighted(LEVELS);
        let (record, record_name) = self.random.weighted(RECORDS);
        let service = SERVICES[trace.service as usize];

        line.text(r#"{"ts":""#).rfc3339_time(epoch_ms).text(r#"","level":""#).text(level_name);
        line.text(r#"","type":""#).text(record_name).text(r#"","service":""#).text(service);
        line.text(r#"","host":""#).text(service).text("-").hex(scramble(trace.host), 5);
        line.text(r#"","tenant":""#).text(assigned(trace.tenant, COLOURS)).text("-");
        line.text(assigned(!trace.tenant, TRADES)).text("-").number(trace.tenant + 1);
        line.text(r#"","trace_id":""#).hex(trace.id[0], 16).hex(trace.id[1], 16).text("\"");
        if let Some(user_id) = trace.user_id {
            line.text(r#","user_id":"#).number(user_id);
        }
        self.own_fields(record, level, line);
        line.text(r#","message":""#);
        expand(messages::template(record, level, &mut self.random), &mut self.random, line);
        line.text("\"}");
    }

    fn advance_trace(&mut self) -> Trace {
        let random = &mut self.random;
        let trace = &mut self.traces[random.below(OPEN_TRACES as u64) as usize];
        let starts = trace.lines_left == 0;
        if starts {
            trace.id = [random.bits(), random.bits()];
            trace.tenant = random.skewed(TENANTS);
            let user = trace.tenant * USERS_PER_TENANT + random.skewed(USERS_PER_TENANT);
            trace.user_id = random.percent(85).then(|| 1 + scramble(user) % 9_000_000);
            trace.lines_left = 1 + random.below(6);
        }
        if starts || random.percent(40) {
            trace.service = random.skewed(SERVICES.len() as u64);
            trace.host = trace.service * HOSTS_PER_SERVICE + random.skewed(HOSTS_PER_SERVICE);
        }
        trace.lines_left -= 1;
        *trace
    }

    fn own_fields(&mut self, record: Record, level: Level, line: &mut Line) {
        let random = &mut self.random;
        let slowdown = if matches!(level, Level::Warn | Level::Error) { 12 } else { 1 };
        match record {
            Record::Request => {
                let (method, path) = random.weighted(ROUTES);
                let status: u16 = match level {
                    Level::Debug | Level::Info => random.weighted(&[(88, 200), (4, 201), (3, 204), (5, 304)]),
                    Level::Warn => random.favour(&[404, 400, 401, 429, 403, 409]),
                    Level::Error => random.favour(&[500, 503, 502, 504]),
                };
                let bytes = if matches!(status, 204 | 304) { 0 } else { random.around(2400) };
                line.text(r#","method":""#).text(method).text(r#"","path":""#);
                expand(path, random, line);
                line.text(r#"","status":"#).number(status);
                line.text(r#","duration_ms":"#).number(random.around(45 * slowdown)).text(r#","bytes":"#).number(bytes);
            }
            Record::Query => {
                line.text(r#","db":{"table":""#).text(random.favour(TABLES));
                line.text(r#"","rows":"#).number(random.skewed(500));
                line.text(r#"},"duration_ms":"#).number(random.around(8 * slowdown));
            }
            Record::Cache => {
                line.text(r#","cache_key":""#);
                expand(random.weighted(CACHE_KEYS), random, line);
                line.text(r#"","cache_hit":"#).text(if random.percent(82) { "true" } else { "false" });
            }
            Record::Job => {
                line.text(r#","job":""#).text(random.favour(JOBS));
                line.text(r#"","attempt":"#).number(random.weighted(&[(90, 1), (7, 2), (2, 3), (1, 4)]));
                line.text(r#","duration_ms":"#).number(random.around(900 * slowdown));
            }
            Record::Payment => {
                let cents = random.around(4500);
                line.text(r#","amount":"#).number(cents / 100).text(".").digits((cents % 100) as u32, 2);
            }
        }
    }
}
