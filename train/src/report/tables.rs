//! The tables of counts by class, and of two models side by side.

use maud::{Markup, html};

use crate::evaluation::comparison::Comparison;
use crate::evaluation::figures::Estimate;
use crate::evaluation::{Evaluation, counts};

pub fn estimate(found: Option<&Estimate>) -> Markup {
    html! { @if let Some(found) = found {
        (format!("{:.3} ", found.value)) small { (format!("{:.3} to {:.3}", found.low, found.high)) }
    }}
}

/// Sensitivity, specificity, PPV and NPV, each with its counts.
pub fn by_class(evaluation: &Evaluation) -> Markup {
    html! { .wide { table {
        tr { @for heading in ["", "", "TP", "FP", "FN", "TN", "Sensitivity", "Specificity", "PPV", "NPV"] { th { (heading) } } }
        @for (set, estimates) in &evaluation.sets {
            @for (class, counts) in counts::tables(&evaluation.card, &evaluation.cases_of(set)) { tr {
                th { (set) }
                th { (class) }
                @for (_, count) in counts.named() { td { (count) } }
                @for (rate, part, whole) in counts.rates() {
                    td { (estimate(estimates.get(&format!("{class} {rate}")))) br; small { (part) " of " (whole) } }
                }
            }}
        }
    }}}
}

pub fn comparison(comparison: &Comparison) -> Markup {
    let Comparison { own, other, sets } = comparison;
    let [own_name, other_name] = [own, other].map(|evaluation| &evaluation.card.name);
    html! {
        h2 { "Against " (other_name) }
        p {
            "Both models saw the same images. Each difference is the first model's figure less the second's. Its interval "
            "comes from resampling the same groups for both, and is not adjusted for the number of figures."
        }
        .wide { table {
            tr { th {} th {} th { (own_name) } th { (other_name) } th { "Difference" } }
            @for (set, differences) in sets { @for (name, difference) in differences { tr {
                th { (set) }
                th { (name) }
                td { (estimate(own.estimate(set, name))) }
                td { (estimate(other.estimate(set, name))) }
                td { (estimate(Some(difference))) }
            }}}
        }}
        h3 { "Images that are marked" }
        .wide { table {
            tr { th {} th { "by both" } th { "by " (own_name) " alone" } th { "by " (other_name) " alone" } th { "by neither" } }
            @for (has_lesion, counts) in comparison.agreement() { tr {
                th { (if has_lesion { "with a lesion" } else { "without" }) }
                @for count in counts { td { (count) } }
            }}
        }}
        h3 { (other_name) " by class" }
        (by_class(other))
    }
}
