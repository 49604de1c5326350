//! Aligned columns.

use std::io;

use super::{Line, Style};
use crate::cli::Result;

const GAP: usize = 2;
const LEAST_FOR_LAST_COLUMN: usize = 12;

/// A table whose last column is cut to fit a terminal. In a pipe it is whole.
pub(crate) struct Table<const COLUMNS: usize> {
    rows: Vec<[Line; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub(crate) fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![headings.map(|heading| Style::Faint.paint(heading))] }
    }

    pub(crate) fn row(&mut self, cells: [Line; COLUMNS]) {
        self.rows.push(cells);
    }

    /// Prints the table. With no rows it says `otherwise` on stderr.
    pub(crate) fn print_or(self, otherwise: impl Into<Line>) -> Result<()> {
        if self.rows.len() == 1 {
            super::say(otherwise);
            return Ok(());
        }
        super::print_all(self.lines(super::width(io::stdout())))
    }

    fn lines(self, terminal_width: Option<usize>) -> impl Iterator<Item = Line> {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..COLUMNS - 1).map(|column| widest(column) + GAP).collect();
        let room = terminal_width.unwrap_or(usize::MAX).saturating_sub(widths.iter().sum()).max(LEAST_FOR_LAST_COLUMN);
        self.rows.into_iter().map(move |row| {
            let last_filled = row.iter().rposition(|cell| cell.width() > 0).unwrap_or(0);
            let cells = row.into_iter().take(last_filled + 1).enumerate();
            cells.fold(Line::default(), |line, (column, cell)| match widths.get(column) {
                Some(&width) if column < last_filled => line + cell.padded(width),
                Some(_) => line + cell,
                None => line + cell.clipped(room),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_display_width_and_the_last_fits_the_terminal() {
        let mut table = Table::new(["ID", "NOTE"]);
        table.row(["日本語".into(), "x".repeat(40).into()]);
        table.row(["a\nb".into(), "".into()]);
        let lines: Vec<_> = table.lines(Some(38)).map(|line| line.render(false)).collect();
        assert_eq!(lines, ["ID      NOTE".to_owned(), format!("日本語  {}…", "x".repeat(29)), r"a\nb".to_owned()]);
    }
}
