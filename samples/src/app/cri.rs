//! A container's output as Kubernetes keeps it. The runtime cuts a long line into `P` parts and a last `F` part.

use super::event::{Event, Field};
use super::{Level, SERVICES};
use crate::line::Line;
use crate::random::{Random, assigned, scramble};
use crate::shop::expand;

/// containerd's default limit.
const PART_BYTES: usize = 16_384;
const RECORDS_PER_LONG_ONE: u64 = 5000;
const NS_BETWEEN_PARTS: u32 = 20_000;
const NAMESPACES: &[&str] = &["shop", "shop-staging", "back-office"];

/// `NAMESPACE_POD_UID/CONTAINER/0.log`
pub fn file_name(index: u64) -> String {
    let mut random = Random::new(index);
    let service = SERVICES[index as usize % SERVICES.len()];
    let mut name = Line::default();
    name.text(assigned(index, NAMESPACES)).text("_").text(service).text("-");
    name.hex(scramble(index % SERVICES.len() as u64), 10).text("-").hex(random.bits(), 5);
    for (separator, width) in [("_", 8), ("-", 4), ("-", 4), ("-", 4), ("-", 12)] {
        name.text(separator).hex(random.bits(), width);
    }
    name.text("/").text(service).text("/0.log").as_str().to_owned()
}

pub fn write(event: &Event, random: &mut Random, line: &mut Line) {
    let stream = if matches!(event.level, Level::Warn | Level::Error) { " stderr" } else { " stdout" };
    let mut extra_ns = random.below(900_000) as u32;
    let payload = payload(event, random);
    let mut rest = payload.as_str();
    // A cut never falls within a character: only the ASCII tail of a long payload reaches it.
    while rest.len() > PART_BYTES {
        let (part, after) = rest.split_at(PART_BYTES);
        line.cri_time(event.epoch_ms, extra_ns).text(stream).text(" P ").text(part).text("\n");
        extra_ns += NS_BETWEEN_PARTS;
        rest = after;
    }
    line.cri_time(event.epoch_ms, extra_ns).text(stream).text(" F ").text(rest);
}

fn payload(event: &Event, random: &mut Random) -> Line {
    let mut payload = Line::default();
    payload.text("[").text(event.get(Field::TraceId)).text("] ");
    // Any further line would be a record of its own.
    for character in event.message().take_while(|&character| character != '\n') {
        payload.character(character);
    }
    if random.below(RECORDS_PER_LONG_ONE) == 0 {
        let bytes = PART_BYTES + 1 + random.below(2 * PART_BYTES as u64) as usize;
        payload.text("; affected products:");
        while payload.as_bytes().len() < bytes {
            expand(" {slug}", random, &mut payload);
        }
    }
    payload
}
