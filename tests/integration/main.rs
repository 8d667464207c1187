//! Tests at the doors, against the real binary. They are one program because each one is slow to link.

mod cli;
mod home;
mod slt;
mod wire;
