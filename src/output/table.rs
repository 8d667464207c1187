//! Aligned columns, laid out as psql does.
//!
//! Rows are measured and printed a page at a time, so a column can widen part of the way down a long result.

use std::io::{self, Write};

use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::{Column, Rows};
use unicode_width::UnicodeWidthStr;

use super::{Printer, columns};
use crate::failure::Result;
use crate::terminal;

const PAGE_ROWS: usize = 1_000;
const PAGE_BYTES: usize = 4 << 20;

/// A longer value sticks out of its column, rather than have every other row padded to match it.
const MAX_WIDTH: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Alignment {
    Left,
    Centre,
    Right,
}

pub struct Table {
    /// Taken when it is printed.
    header: Option<Vec<String>>,
    alignments: Vec<Alignment>,
    widths: Vec<usize>,
    page: Vec<Vec<String>>,
    page_bytes: usize,
    row_count: u64,
}

impl Table {
    pub fn new(columns: &[Column]) -> Self {
        let fields = columns.iter();
        let header: Vec<String> = fields.clone().map(|field| terminal::escaped(&field.name)).collect();
        let alignment = |numeric| if numeric { Alignment::Right } else { Alignment::Left };
        Self {
            alignments: fields.map(|field| alignment(field.kind.is_number())).collect(),
            widths: header.iter().map(|name| width(name)).collect(),
            header: Some(header),
            page: Vec::new(),
            page_bytes: 0,
            row_count: 0,
        }
    }

    fn print_page(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            self.print_row(&header, &vec![Alignment::Centre; header.len()], out)?;
            let rules: Vec<String> = self.widths.iter().map(|width| "-".repeat(width + 2)).collect();
            writeln!(out, "{}", rules.join("+"))?;
        }
        self.page_bytes = 0;
        std::mem::take(&mut self.page).iter().try_for_each(|cells| self.print_row(cells, &self.alignments, out))
    }

    /// A cell of several lines ends all but its last with `+`.
    fn print_row(&self, cells: &[String], alignments: &[Alignment], out: &mut dyn Write) -> io::Result<()> {
        let mut cells: Vec<_> = cells.iter().map(|cell| cell.split('\n').peekable()).collect();
        while cells.iter_mut().any(|lines| lines.peek().is_some()) {
            for (index, lines) in cells.iter_mut().enumerate() {
                let (line, continues) = (lines.next().unwrap_or(""), lines.peek().is_some());
                let space = self.widths[index].saturating_sub(line.width());
                let before = match alignments[index] {
                    Alignment::Left => 0,
                    Alignment::Centre => space / 2,
                    Alignment::Right => space,
                };
                write!(out, "{} {:before$}{line}", if index > 0 { "|" } else { "" }, "")?;
                if continues || index + 1 < alignments.len() {
                    write!(out, "{:after$}{}", "", if continues { '+' } else { ' ' }, after = space - before)?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl Printer for Table {
    fn rows(&mut self, batch: &RecordBatch, rows: &Rows, out: &mut dyn Write) -> Result<()> {
        let columns = columns(batch, rows)?;
        let mut text = Vec::new();
        for row in 0..batch.num_rows() {
            let mut cells = Vec::with_capacity(columns.len());
            for (column, widest) in columns.iter().zip(&mut self.widths) {
                text.clear();
                if !column.is_null(row) {
                    column.write(row, &mut text);
                }
                let cell = terminal::escaped(&String::from_utf8_lossy(&text));
                *widest = width(&cell).max(*widest);
                self.page_bytes += cell.len();
                cells.push(cell);
            }
            self.page.push(cells);
            self.row_count += 1;
            if self.page.len() >= PAGE_ROWS || self.page_bytes >= PAGE_BYTES {
                self.print_page(out)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<()> {
        self.print_page(out)?;
        Ok(writeln!(out, "({} row{})\n", self.row_count, if self.row_count == 1 { "" } else { "s" })?)
    }
}

fn width(cell: &str) -> usize {
    cell.split('\n').map(UnicodeWidthStr::width).max().unwrap_or(0).min(MAX_WIDTH)
}
