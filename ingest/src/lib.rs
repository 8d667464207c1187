//! Bytes to Parquet. This crate knows no SQL, and changes nothing that a query can see: it stages files and returns
//! a [`Change`](logmill_catalog::Change) for the caller to check and publish.
//!
//! [`Load::run`] (`load`) takes these steps:
//!
//! 1. `source` lists the files, compares them with the ledger, and divides what is new into lots.
//! 2. `convert` gives the lots to one worker for each core. A worker takes a block of records at a time:
//!    1. a `format` scanner finds each field's values in it, as a `batch` of cells;
//!    2. the `rules` drop the records and fields that are not wanted, and mask values;
//!    3. `schema` gives each field a column, and widens its type to suit the `summary` of its values;
//!    4. the values are converted (`number`, `time`) straight into the buffers of the Parquet writer (`write`).
//! 3. A lot that was written with a type that later changed is converted again.
//! 4. `rewrite` replaces the stored files that lose rows or hold a column that was changed (`evolve`).
//!
//! [`verify`] repeats step 2 for what the ledger lists, and compares the result with the stored files. `compact`
//! merges small files. `partitioning` says where a row belongs, and `external` reads files that are not logmill's own.
//! `times` tells which times a change touches.

mod arrays;
mod batch;
mod columnar;
mod compact;
mod convert;
mod digest;
mod evolve;
pub mod external;
mod format;
mod load;
mod number;
mod options;
pub mod parallel;
mod partitioning;
mod plan;
mod progress;
mod rewrite;
mod rules;
mod schema;
mod simd;
mod source;
mod summary;
mod time;
mod times;
mod verify;
mod write;

pub use arrays::{UTC, arrow_type, encode_column, words};
pub use columnar::footer;
pub use convert::path_pattern;
pub use load::{Load, Loaded, Report};
pub use options::LoadOptions;
pub use partitioning::{key_values, repeated};
pub use progress::Progress;
pub use rewrite::{Removal, Rewritten, Stored};
pub use rules::{Expression, Rules};
pub use schema::column_name;
pub use source::{Lookout, Paths, Reach, Watch};
pub use time::detect::rank as time_name_rank;
pub use times::extent_of;
pub use verify::{Finding, Replay, Verdict, verify};
pub use write::{Codec, Writer};
