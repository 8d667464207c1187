//! A web server's log in the combined format. Several visits are under way at once, and their lines interleave.

use crate::line::Line;
use crate::random::{Random, assigned, scramble};
use crate::shop::{COLOURS, expand};

const OPEN_VISITS: usize = 24;
const CLIENTS: u64 = 500_000;

/// Method, path and typical size in bytes.
const ROUTES: &[(u64, (&str, &str, u64))] = &[
    (8, ("GET", "/", 18_000)),
    (16, ("GET", "/products/{slug}", 24_000)),
    (7, ("GET", "/category/{goods}?page={n}", 31_000)),
    (5, ("GET", "/search?q={colour}+{goods}", 14_000)),
    (14, ("GET", "/static/js/{asset}.js", 52_000)),
    (8, ("GET", "/static/css/{asset}.css", 9000)),
    (18, ("GET", "/images/{sku}.webp", 41_000)),
    (4, ("GET", "/favicon.ico", 1150)),
    (8, ("GET", "/api/v2/cart", 700)),
    (2, ("GET", "/orders/{id}", 8000)),
    (1, ("GET", "/robots.txt", 120)),
    (5, ("POST", "/api/v2/cart/items", 400)),
    (2, ("POST", "/login", 300)),
    (1, ("DELETE", "/api/v2/cart/items/{sku}", 60)),
    (1, ("HEAD", "/healthz", 2)),
];
const STATUSES: &[(u64, u16)] =
    &[(820, 200), (90, 304), (25, 302), (10, 301), (35, 404), (6, 403), (4, 401), (3, 429), (4, 500), (3, 502)];
const REFERERS: &[(u64, &str)] = &[
    (40, "-"),
    (20, "https://example.com/"),
    (14, "https://example.com/products/{slug}"),
    (12, "https://example.com/category/{goods}"),
    (6, "https://example.com/cart"),
    (6, "https://search.example.org/?q={colour}+{goods}"),
    (2, "https://news.example.net/?utm_campaign={colour}"),
];
/// The text before and after a version number, and the newest version.
const AGENTS: &[(u64, (&str, u64, &str))] = &[
    (
        24,
        (
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/",
            144,
            ".0.0.0 Safari/537.36",
        ),
    ),
    (
        12,
        (
            "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/",
            144,
            ".0.0.0 Mobile Safari/537.36",
        ),
    ),
    (
        12,
        (
            "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/",
            26,
            ".1 Safari/605.1.15",
        ),
    ),
    (12, ("Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/", 147, ".0")),
    (14, ("ExampleShop/", 31, ".2 (iPhone; iOS 18.5)")),
    (8, ("okhttp/4.", 15, ".0")),
    (7, ("Mozilla/5.0 (compatible; ExampleBot/", 16, ".0; +https://example.org/bot)")),
    (5, ("python-requests/2.", 32, ".0")),
    (6, ("curl/8.", 16, ".0")),
];

#[derive(Clone, Copy, Default)]
struct Visit {
    /// The client's address, user, protocol and agent all follow from this.
    client: u64,
    /// Seeds the referer, which a page's requests share.
    page: u64,
    lines_left: u64,
}

pub struct Log {
    random: Random,
    visits: [Visit; OPEN_VISITS],
}

impl Log {
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), visits: Default::default() }
    }

    pub fn compose(&mut self, epoch_ms: i64, line: &mut Line) {
        let visit = self.advance_visit();
        let random = &mut self.random;
        let mut client = Random::new(visit.client);
        let mut page = Random::new(visit.page);
        let (method, path, typical_bytes) = random.weighted(ROUTES);
        let status = random.weighted(STATUSES);

        address(&mut client, line);
        if client.percent(6) {
            line.text(" - ").text(assigned(visit.client, COLOURS)).number(client.below(10_000));
        } else {
            line.text(" - -");
        }
        line.text(" [").access_time(epoch_ms).text("] \"").text(method).text(" ");
        let path_start = line.as_bytes().len();
        expand(path, random, line);
        // A static file has the same size each time it is served.
        let bytes = match path.contains('.') {
            true => Random::new(fingerprint(&line.as_bytes()[path_start..])).around(typical_bytes),
            false => random.around(typical_bytes),
        };
        line.text(client.weighted(&[(60, " HTTP/1.1\" "), (39, " HTTP/2.0\" "), (1, " HTTP/1.0\" ")])).number(status);
        match (method, status) {
            ("HEAD", _) | (_, 304) => line.text(" -"),
            (_, 200) => line.text(" ").number(bytes),
            _ => line.text(" ").number(150 + scramble(status.into()) % 400),
        };
        line.text(" \"");
        expand(page.weighted(REFERERS), &mut page, line);
        line.text("\" \"");
        agent(&mut client, line);
        line.text("\"");
    }

    fn advance_visit(&mut self) -> Visit {
        let random = &mut self.random;
        let visit = &mut self.visits[random.below(OPEN_VISITS as u64) as usize];
        let starts = visit.lines_left == 0;
        if starts {
            visit.client = scramble(random.skewed(CLIENTS));
            visit.lines_left = 1 + random.skewed(24);
        }
        if starts || random.percent(30) {
            visit.page = random.bits();
        }
        visit.lines_left -= 1;
        *visit
    }
}

fn address(client: &mut Random, line: &mut Line) {
    if client.percent(5) {
        line.text("2001:db8:").hex(0x1000 + client.below(0xf000), 4).text("::").number(1 + client.below(999));
    } else {
        line.text("10.").number(client.below(256)).text(".").number(client.below(256));
        line.text(".").number(1 + client.below(254));
    }
}

fn agent(client: &mut Random, line: &mut Line) {
    if client.percent(2) {
        line.text("-");
    } else {
        let (before, newest, after) = client.weighted(AGENTS);
        line.text(before).number(newest - client.skewed(15)).text(after);
    }
}

fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}
