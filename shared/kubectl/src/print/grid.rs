//! Aligned columns, as Go's tabwriter makes them.

/// Rows are kept as text until `take`, and widths are remembered after it, as a watch needs.
pub struct Grid {
    min_width: usize,
    padding: usize,
    widths: Vec<usize>,
    /// Cells end with a tab, which `clean` has taken out of their text.
    rows: String,
}

impl Default for Grid {
    fn default() -> Self {
        Self::new(6, 3)
    }
}

impl Grid {
    pub fn new(min_width: usize, padding: usize) -> Self {
        Self { min_width, padding, widths: Vec::new(), rows: String::new() }
    }

    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        for (column, cell) in cells.into_iter().enumerate() {
            let cell = clean(cell.as_ref());
            if column == self.widths.len() {
                self.widths.push(self.min_width);
            }
            self.widths[column] = self.widths[column].max(cell.chars().count() + self.padding);
            self.rows.extend([if column > 0 { "\t" } else { "" }, &cell]);
        }
        self.rows.push('\n');
    }

    pub fn take(&mut self) -> String {
        let mut out = String::new();
        for row in std::mem::take(&mut self.rows).lines() {
            let (padded, last) = row.rsplit_once('\t').map_or((None, row), |(padded, last)| (Some(padded), last));
            for (cell, width) in padded.into_iter().flat_map(|padded| padded.split('\t')).zip(&self.widths) {
                out.push_str(cell);
                out.extend(std::iter::repeat_n(' ', width - cell.chars().count()));
            }
            out.extend([last, "\n"]);
        }
        out
    }
}

/// One line, and nothing that a terminal would obey.
fn clean(cell: &str) -> String {
    let (line, more) = cell.split_once(['\n', '\r', '\u{C}']).map_or((cell, ""), |(line, _)| (line, "..."));
    line.replace('\u{1B}', "^[").replace('\t', " ") + more
}

#[test]
fn columns_are_as_wide_as_their_widest_cell() {
    let mut grid = Grid::default();
    grid.row(["A", "B", "C"]);
    grid.row(["naïve", "", "one\ntwo"]);
    assert_eq!(grid.take(), "A       B     C\nnaïve         one...\n");
}
