//! Reads data files quickly, a row group at a time. A row group is called a [`Block`] here. This crate knows no SQL.
//!
//! 1. A [`Reader`] opens a data file and lists its blocks (`block`).
//! 2. A block's column is decoded into a [`Vector`] (`decode`, `text`), which keeps the file's dictionary: a function
//!    of it is worked out once for each distinct value. Files never change, so the [`Cache`] is never stale.
//! 3. A test of a vector gives the [`Rows`] that pass. A [`Needle`] finds text in a whole dictionary at once.
//! 4. [`Groups`] splits rows by the keys of vectors, and `fold` adds them up.
//!
//! A large file gets an `index`, which answers some questions about its blocks without their columns.

mod block;
mod cache;
mod decode;
mod fold;
mod groups;
pub mod index;
mod needle;
mod rows;
mod text;
mod vector;

pub use block::{Block, MINUTE, Reader, SECOND};
pub use cache::Cache;
pub use fold::Fold;
pub use groups::Groups;
pub use needle::Needle;
pub use rows::Rows;
pub use vector::{Keys, Vector};

#[cfg(test)]
mod tests;
