//! `COPY … TO 'file'`, on the server.

use std::io::{BufWriter, Write};
use std::path::Path;

use logmill_catalog::{Context, Privilege};

use crate::codec::{CopyFormat, Form, RowWriter};
use crate::session::Caller;
use crate::{Error, Outcome, Result, Rows};

/// The file appears whole or not at all, readable by the server's user alone. It replaces a link, and never follows one.
pub fn run(caller: &Caller, mut rows: Rows, written: &str, format: &CopyFormat) -> Result<Outcome> {
    let (path, reach) = (Path::new(written), caller.reach(Privilege::Write));
    let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| path.is_absolute()) else {
        return Err(Error::sql("42602", "COPY to a file needs the file's absolute path"));
    };
    reach.check_named(written)?;
    let folder = reach.resolve(folder)?;
    let file = tempfile::NamedTempFile::new_in(&folder).cannot("write in", &folder)?;
    reach.check_open(file.as_file(), file.path())?;

    let format = CopyFormat { keeps_nuls: true, ..format.clone() };
    let (mut out, mut line, mut count) = (BufWriter::new(file.as_file()), format.opening(&rows.columns), 0);
    while let Some(batch) = caller.wait(rows.next(usize::MAX))? {
        let writer = RowWriter::new(&batch, &rows.columns, &rows.zone, Form::Copy(&format))?;
        (0..batch.num_rows()).try_for_each(|row| writer.write(row, &mut line))?;
        out.write_all(&line).cannot("write", path)?;
        line.clear();
        count += batch.num_rows();
    }
    out.write_all(&[&line, format.closing()].concat())
        .and_then(|()| out.into_inner()?.sync_all())
        .cannot("write", path)?;
    file.persist(folder.join(name)).cannot("write", path)?;
    Ok(Outcome::done(format!("COPY {count}")))
}
