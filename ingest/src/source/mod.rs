//! From the paths that a user names to blocks of whole records that the table does not have yet.

mod block;
mod content;
mod find;
mod hadoop;
mod head;
mod list;
mod look;
mod lots;
mod parquet;
mod reach;
mod reader;
mod survey;

pub use block::Block;
pub use content::{Content, Input, folder_of};
pub use find::Finder;
pub use head::Head;
pub use list::{Listing, Paths, Rule, STANDARD_INPUT};
pub use look::{Lookout, Watch};
pub use lots::{Lot, Piece, lots, split};
pub use reach::Reach;
pub use reader::{Extent, LotReader, PieceRead};
pub use survey::{Stream, Survey, survey};
