//! Tests at the doors, against the real binary. They are one program because each one is slow to link.

mod bucket;
mod cli;
mod docs;
mod fast_paths;
mod formats;
mod home;
mod indexes;
mod ledger;
mod loading;
mod model;
mod pipelines;
mod pruning;
mod slt;
mod upgrade;
mod upkeep;
mod validate;
mod wire;
