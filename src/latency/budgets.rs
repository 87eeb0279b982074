//! Upper limits for the report's figures, written in TOML under the names that the JSON gives them.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::report::Measured;
use crate::text;

/// Each figure's dotted name, and its limit.
#[derive(Clone, Debug, Default)]
pub struct Budgets(Vec<(String, f64)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BudgetResult {
    pub figure: String,
    pub limit: f64,
    pub measured: Option<f64>,
    /// Never for a figure that could not be measured.
    pub met: bool,
}

impl Budgets {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Self::from_table(text::read_toml(path)?).with_context(|| path.display().to_string())
    }

    fn from_table(table: toml::Table) -> anyhow::Result<Self> {
        let known = figures(&Measured::default());
        let mut limits = Vec::new();
        for (name, value) in leaves("", serde_json::to_value(table)?) {
            let name = name.to_lowercase();
            if !known.iter().any(|(known, _)| *known == name) {
                let names: Vec<_> = known.into_iter().map(|(name, _)| name).collect();
                bail!("`{name}` is not a figure of the report; these are: {}", names.join(", "));
            }
            let limit = value.as_f64().with_context(|| format!("the limit for `{name}` must be a number"))?;
            limits.push((name, limit));
        }
        ensure!(!limits.is_empty(), "it sets no limit; write one such as `video_delay_ms.p99 = 2`");
        Ok(Self(limits))
    }

    pub fn judge(&self, measured: &Measured) -> Vec<BudgetResult> {
        let figures = figures(measured);
        let has_lesions = measured.lesions.shown > 0;
        let result = |(figure, limit): &(String, f64)| {
            let measured = figures.iter().find(|(name, _)| name == figure).and_then(|(_, value)| value.as_f64());
            // With no lesion shown, none was missed, but nothing was measured either.
            let measured = if figure.starts_with("lesions.") && !has_lesions { None } else { measured };
            BudgetResult {
                figure: figure.clone(),
                limit: *limit,
                measured,
                met: measured.is_some_and(|it| it <= *limit),
            }
        };
        self.0.iter().map(result).collect()
    }
}

fn figures(measured: &Measured) -> Vec<(String, Value)> {
    leaves("", serde_json::to_value(measured).expect("figures are plain numbers"))
}

fn leaves(name: &str, value: Value) -> Vec<(String, Value)> {
    let Value::Object(fields) = value else { return vec![(name.into(), value)] };
    let below = |key: String| if name.is_empty() { key } else { format!("{name}.{key}") };
    fields.into_iter().flat_map(|(key, value)| leaves(&below(key), value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::latency::spread::Spread;

    fn budgets(text: &str) -> anyhow::Result<Budgets> {
        Budgets::from_table(text.parse()?)
    }

    #[test]
    fn a_figure_that_was_not_measured_misses_its_budget() {
        let measured = Measured { video_delay_ms: Spread::of([1.0, 3.0]), ..Measured::default() };
        let budgets =
            budgets("lesions.missed = 0\nmarker_delay_ms.p50 = 120\n[Video_Delay_ms]\np50 = 1\nmax = 2.5").unwrap();
        let verdicts = budgets.judge(&measured);
        let met: Vec<_> = verdicts.iter().filter(|result| result.met).map(|result| &result.figure).collect();
        assert!(verdicts.len() == 4 && met == ["video_delay_ms.p50"], "{verdicts:?}");
    }

    #[test]
    fn a_file_that_would_check_nothing_is_refused() {
        for text in ["", "video_delay_ms.p90 = 1", "video_delay_ms = 1", "drift_ms = '1'", "drift_ms = nan"] {
            assert!(budgets(text).is_err(), "{text}");
        }
    }
}
