//! Events from a shop's services, and the formats that they are written in. Several traces are under way at once,
//! and their events interleave. A seed gives the same events in every format.
//!
//! | Record type | Fields |
//! |---|---|
//! | all | `ts`, `level`, `type`, `service`, `host`, `tenant`, `trace_id`, `message`; `user_id` if signed in |
//! | `request` | `method`, `path`, `status`, `duration_ms`, `bytes` |
//! | `query` | `db.table`, `db.rows` (a nested object), `duration_ms` |
//! | `cache` | `cache_key`, `cache_hit` |
//! | `job` | `job`, `attempt`, `duration_ms` |
//! | `payment` | `amount` |

pub mod cri;
pub mod csv;
mod event;
pub mod json;
pub mod logfmt;
mod messages;
pub mod multiline;
pub mod syslog;

use self::event::{Event, Field};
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

#[derive(Clone, Copy, Default, PartialEq)]
enum Level {
    Debug,
    #[default]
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
    event: Event,
}

impl Log {
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), traces: Default::default(), event: Event::default() }
    }

    pub fn next_event(&mut self, epoch_ms: i64) -> &Event {
        let trace = self.advance_trace();
        let (level, level_name) = self.random.weighted(LEVELS);
        let (record, record_name) = self.random.weighted(RECORDS);
        let service = SERVICES[trace.service as usize];

        let event = &mut self.event;
        event.start(epoch_ms, level, scramble(trace.host));
        event.set(Field::Time).rfc3339_time(epoch_ms);
        event.set(Field::Level).text(level_name);
        event.set(Field::Type).text(record_name);
        event.set(Field::Service).text(service);
        event.set(Field::Host).text(service).text("-").hex(scramble(trace.host), 5);
        let tenant = event.set(Field::Tenant).text(assigned(trace.tenant, COLOURS)).text("-");
        tenant.text(assigned(!trace.tenant, TRADES)).text("-").number(trace.tenant + 1);
        event.set(Field::TraceId).hex(trace.id[0], 16).hex(trace.id[1], 16);
        if let Some(user_id) = trace.user_id {
            event.set(Field::UserId).number(user_id);
        }
        self.own_fields(record, level);
        let template = messages::template(record, level, &mut self.random);
        expand(template, &mut self.random, self.event.set(Field::Message));
        &self.event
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

    fn own_fields(&mut self, record: Record, level: Level) {
        let Self { random, event, .. } = self;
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
                event.set(Field::Method).text(method);
                expand(path, random, event.set(Field::Path));
                event.set(Field::Status).number(status);
                event.set(Field::DurationMs).number(random.around(45 * slowdown));
                event.set(Field::Bytes).number(bytes);
            }
            Record::Query => {
                event.set(Field::DbTable).text(random.favour(TABLES));
                event.set(Field::DbRows).number(random.skewed(500));
                event.set(Field::DurationMs).number(random.around(8 * slowdown));
            }
            Record::Cache => {
                expand(random.weighted(CACHE_KEYS), random, event.set(Field::CacheKey));
                event.set(Field::CacheHit).text(if random.percent(82) { "true" } else { "false" });
            }
            Record::Job => {
                event.set(Field::Job).text(random.favour(JOBS));
                event.set(Field::Attempt).number(random.weighted(&[(90, 1), (7, 2), (2, 3), (1, 4)]));
                event.set(Field::DurationMs).number(random.around(900 * slowdown));
            }
            Record::Payment => {
                let cents = random.around(4500);
                event.set(Field::Amount).number(cents / 100).text(".").digits((cents % 100) as u32, 2);
            }
        }
    }
}
