//! Lets a test make the Nth call to the metastore or the warehouse fail.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::{Context, Error, ErrorKind, Result};

/// The calls counted so far, and those that fail. None does unless a test says so.
#[derive(Debug, Clone, Default)]
pub struct Faults(Arc<Mutex<(u64, Range<u64>)>>);

impl Faults {
    /// Counts from 0 again. A range with no end in sight is a crash: nothing after its start takes effect.
    pub fn fail(&self, calls: Range<u64>) -> Result<()> {
        *self.0.lock().internal()? = (0, calls);
        Ok(())
    }

    pub fn calls(&self) -> Result<u64> {
        Ok(self.0.lock().internal()?.0)
    }

    pub(crate) fn step(&self) -> Result<()> {
        let (count, failing) = &mut *self.0.lock().internal()?;
        *count += 1;
        if failing.contains(&(*count - 1)) { Err(Error::new(ErrorKind::Io, "an injected fault")) } else { Ok(()) }
    }
}
