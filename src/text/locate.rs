//! Finds the line that a problem speaks of, so that a check needs to know nothing of the file's layout.

use toml::de::DeTable;

/// A key with the tables above it, in lower case.
struct Entry {
    keys: Vec<String>,
    start: usize,
    /// As written, less its quotes. Empty for a table.
    value: String,
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
}

pub fn line_of(text: &str, problem: &str) -> Option<usize> {
    let mut entries = Vec::new();
    collect(text, DeTable::parse(text).ok()?.get_ref(), &[], &mut entries);
    let problem = problem.lines().next()?.to_lowercase();
    let words: Vec<_> = problem
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let table = problem.strip_prefix('[').and(words.first());
    let culprit = problem.rsplit_once(", not ").map(|(_, value)| value).or(problem.split('`').nth(1));
    let culprit = culprit.map(|value| value.trim_matches(['"', '`']));

    let score = |Entry { keys, value, .. }: &Entry| {
        let is_named = |key: &String| words.contains(&key.as_str());
        let is_subject = !value.is_empty() && words.len() >= keys.len() && keys.iter().zip(&words).all(|(a, b)| a == b);
        let is_culprit = culprit.is_some_and(|culprit| {
            culprit == value || keys.last().is_some_and(|key| key == culprit) || same_number(culprit, value)
        });
        // A key that goes unmentioned is a worse guess than its table's heading.
        let named = if keys.last().is_some_and(is_named) { keys.iter().filter(|key| is_named(key)).count() } else { 0 };
        100 * usize::from(is_subject) + 10 * usize::from(is_culprit) + named
    };
    let candidates = entries.iter().filter(|entry| table.is_none_or(|table| entry.keys[0] == *table));
    let (score, start) = candidates.map(|entry| (score(entry), entry.start)).max()?;
    (score > 0).then(|| line_at(text, start))
}

fn same_number(a: &str, b: &str) -> bool {
    a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a))
}

fn collect(text: &str, table: &DeTable, above: &[String], entries: &mut Vec<Entry>) {
    for (key, value) in table {
        let keys = [above, &[key.get_ref().to_lowercase().replace('-', "_")]].concat();
        let written = match value.get_ref().as_table() {
            Some(table) => {
                collect(text, table, &keys, entries);
                ""
            }
            None => text[value.span()].trim_matches(['"', '\'']),
        };
        entries.push(Entry { keys, start: key.span().start, value: written.to_lowercase() });
    }
}
