//! Tests at the doors, against the real binary. They are one program because each one is slow to link.

mod cli;
mod home;
mod ledger;
mod loading;
mod pruning;
mod slt;
mod validate;
mod wire;
