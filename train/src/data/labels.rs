//! What a recipe says of a set's labels, so that sets made for other tasks can be used as they are.

use anyhow::{Context, ensure};
use endocart::model::card::Mode;

use super::manifest::{self, Label, Lesion, Row};
use crate::recipe::{NetworkRecipe, SetRecipe};

/// A set's rows, with their labels as the network is to understand them.
pub fn read(set: &SetRecipe, network: &NetworkRecipe) -> anyhow::Result<Vec<Row>> {
    let classes = [&network.classes[..], &set.other_classes[..]].concat();
    let mut rows = manifest::read(&set.manifest, &NetworkRecipe { classes, ..network.clone() })?;
    for row in &mut rows {
        if matches!(row.label, Label::Class(class) if class >= network.classes.len()) {
            row.label = Label::AnyLesion;
        }
        if set.lesion_free {
            mark_lesion_free(row).with_context(|| set.manifest.display().to_string())?;
        }
        // The cart keeps a colour picture from the EUS model, so only a grey one can be mistaken for a scan.
        row.greyed = set.outside && network.mode == Mode::Eus;
    }
    Ok(rows)
}

fn mark_lesion_free(row: &mut Row) -> anyhow::Result<()> {
    let is_unlabelled = row.label == Label::Unknown && row.lesion == Lesion::NotAnnotated;
    ensure!(
        is_unlabelled || row.label == Label::Normal,
        "the recipe says that this set is `lesion_free`, but {} has a lesion's label, mask or box",
        row.image.display()
    );
    row.label = Label::Normal;
    Ok(())
}
