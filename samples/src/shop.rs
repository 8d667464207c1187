//! The imaginary shop behind all the logs: its words, and templates that draw on them.

use crate::line::Line;
use crate::random::{Random, assigned, scramble};

pub const COLOURS: &[&str] = &[
    "amber", "azure", "black", "bronze", "coral", "crimson", "golden", "green", "indigo", "ivory", "jade", "navy",
    "olive", "silver", "teal", "violet",
];
const GOODS: &[&str] = &[
    "shoes", "jacket", "lamp", "kettle", "backpack", "chair", "blanket", "watch", "mug", "desk", "scarf", "tent",
    "pillow", "helmet", "wallet", "speaker", "rug", "gloves", "bottle", "mirror", "notebook", "umbrella", "vase",
];
const PEERS: &[&str] = &["inventory", "pricing", "accounts", "shipping", "tax", "fraud", "recommendations"];

/// Writes `template`, with a fresh value for each placeholder:
///
/// | | |
/// |---|---|
/// | `{n}` | a small count |
/// | `{ms}` | a latency |
/// | `{id}` | an order number, seldom repeated |
/// | `{hex}` | eight random hexadecimal digits |
/// | `{ip}` | an internal address |
/// | `{peer}` | another service |
/// | `{goods}`, `{colour}` | a word |
/// | `{sku}`, `{slug}` | a product's number or name, popular ones more often |
/// | `{asset}` | a static file's name and content hash |
pub fn expand(template: &str, random: &mut Random, line: &mut Line) {
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after.split_once('}').expect("templates close their placeholders");
        line.text(before);
        match name {
            "n" => line.number(1 + random.skewed(40)),
            "ms" => line.number(random.around(400)),
            "id" => line.number(40_000_000 + random.below(2_000_000)),
            "hex" => line.hex(random.bits(), 8),
            "ip" => line.text("10.0.").number(random.below(8)).text(".").number(2 + random.below(250)),
            "peer" => line.text(random.favour(PEERS)),
            "goods" => line.text(random.favour(GOODS)),
            "colour" => line.text(random.favour(COLOURS)),
            "sku" => line.number(sku(random)),
            "slug" => {
                let sku = sku(random);
                line.text(assigned(sku, COLOURS)).text("-").text(assigned(sku, GOODS)).text("-").number(sku)
            }
            "asset" => {
                let asset = random.skewed(60);
                line.text("chunk-").number(asset).text(".").hex(scramble(asset), 8)
            }
            _ => unreachable!("unknown placeholder in {template}"),
        };
        rest = after;
    }
    line.text(rest);
}

fn sku(random: &mut Random) -> u64 {
    100_000 + scramble(random.skewed(60_000)) % 900_000
}
