//! Files on disk and objects in S3, GCS, Azure or HDFS, behind calls that block.
//!
//! 1. A location that [`is_url`] is brought to its one spelling (`url`).
//! 2. [`Stores`] turns it into a [`Place`], with a client that has the credentials for its bucket (`stores`).
//! 3. A place is listed, written, moved or deleted (`place`). Its content is a [`Blob`], as is that of a local file,
//!    and is read by ranges or as a [`Stream`] (`blob`).
//!
//! Requests run on threads of their own, many at a time (`requests`). `object_store` retries them. No error holds a
//! credential.

mod blob;
mod place;
mod requests;
mod stores;
mod url;

pub use blob::{Blob, Stream};
pub use place::{Object, Place};
pub use requests::Pending;
pub use stores::{Settings, Stores, is_outage};
pub use url::{common_form, is_url, normal_url};
