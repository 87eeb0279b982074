//! A CSV table, as a spreadsheet may have saved it: with any common separator, a title above it, and empty rows.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many lines.
const MAX_TITLE_LINES: usize = 100;

pub struct Table {
    path: PathBuf,
    /// In lower case, with `_` for each space or hyphen.
    pub columns: Vec<String>,
    separator: u8,
    title_lines: usize,
    /// From the header on.
    text: String,
}

pub struct Row {
    /// In the file, from 1.
    pub line: usize,
    cells: StringRecord,
}

impl Table {
    /// The header is the first line whose column names satisfy `is_header`. `None` if there is no such line.
    pub fn read(path: &Path, limit: u64, is_header: impl Fn(&[String]) -> bool) -> anyhow::Result<Option<Self>> {
        let text = super::read(path, limit)?.replace("\r\n", "\n").replace('\r', "\n");
        let mut start = 0;
        for (title_lines, line) in text.split_inclusive('\n').take(MAX_TITLE_LINES).enumerate() {
            let readings = SEPARATORS.map(|separator| (separator, column_names(line, separator)));
            if let Some((separator, columns)) = readings.into_iter().find(|(_, columns)| is_header(columns)) {
                return Ok(Some(Self {
                    path: path.into(),
                    columns,
                    separator,
                    title_lines,
                    text: text[start..].into(),
                }));
            }
            start += line.len();
        }
        Ok(None)
    }

    /// The place of the column that has one of these names.
    pub fn column(&self, names: &[&str]) -> anyhow::Result<Option<usize>> {
        let mut found = (0..self.columns.len()).filter(|&index| names.contains(&self.columns[index].as_str()));
        let first = found.next();
        if let (Some(first), Some(second)) = (first, found.next()) {
            let [first, second] = [first, second].map(|index| &self.columns[index]);
            anyhow::bail!("{} has both a `{first}` and a `{second}` column; remove one", self.path.display());
        }
        Ok(first)
    }

    /// Those below the header that are not empty.
    pub fn rows(&self) -> impl Iterator<Item = anyhow::Result<Row>> {
        let records = reader(&self.text, self.separator).into_records().skip(1);
        let filled = records.filter(|record| !record.as_ref().is_ok_and(|cells| cells.iter().all(str::is_empty)));
        filled.map(|record| {
            let cells = record.with_context(|| format!("cannot read {}", self.path.display()))?;
            // The reader's position is before the empty lines that it skipped.
            let position = cells.position().expect("it comes from a reader");
            let skipped = self.text[position.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count();
            let line = self.title_lines + position.line() as usize + skipped;
            let has_surplus = cells.iter().skip(self.columns.len()).any(|cell| !cell.is_empty());
            ensure!(!has_surplus, "{}, line {line}: it has more cells than the header", self.path.display());
            Ok(Row { line, cells })
        })
    }
}

impl Row {
    /// Empty if the table or this row has no such column.
    pub fn cell(&self, column: Option<usize>) -> &str {
        column.and_then(|index| self.cells.get(index)).unwrap_or_default().trim()
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

fn column_names(line: &str, separator: u8) -> Vec<String> {
    let cells = reader(line, separator).into_records().next().and_then(Result::ok).unwrap_or_default();
    cells.iter().map(|name| name.trim().trim_matches('"').to_lowercase().replace([' ', '-'], "_")).collect()
}
