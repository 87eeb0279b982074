//! Kwon and Choi's classifier with supervised attention, and our mask decoder beside it.

use tch::{Kind, Reduction, Tensor};

use super::graph::{Network, Op};
use super::losses::{Terms, class_loss, enlarge, lesion_terms, mean_where, pool_over};
use super::run::Activations;
use super::{heads, pyramid};
use crate::data::batch::{Batch, Task};
use crate::recipe::{NetworkRecipe, Recipe};

pub fn build(recipe: &NetworkRecipe) -> Network {
    let (mut net, image) = Network::new(recipe.input);
    let stages = recipe.backbone.stages(&mut net, image, recipe.depth);
    let attention = pyramid::class_head(&mut net, stages[3], recipe.classes.len(), recipe.attention_bias);
    if recipe.decoder > 0 {
        let features = pyramid::features(&mut net, stages, recipe.decoder.into());
        pyramid::mask_head(&mut net, features, "lesion", recipe.decoder.into());
    } else {
        let enlarged = net.resize(attention, stages[0]);
        let scaling = if recipe.grad_cam { Op::GradCam(pyramid::CLASSIFIER.into()) } else { Op::Sigmoid };
        let maps = net.apply(scaling, &[enlarged]);
        let except = recipe.normal_class().expect("the recipe was checked");
        let lesion = net.apply(Op::WinningMap { except }, &[maps, net.logits["classes"]]);
        net.outputs.insert("lesion", lesion);
    }
    if recipe.confidence {
        heads::add_confidence(&mut net, stages[3]);
    }
    if recipe.inside {
        heads::add_inside(&mut net, stages[3]);
    }
    net
}

pub fn loss(recipe: &Recipe, activations: &Activations, batch: &Batch) -> Terms {
    let (weights, mut terms) = (&recipe.loss, Terms::new());
    let (attention, logits) = (activations.logits("attention"), activations.logits("classes").flatten(1, -1));
    let has_guest = batch.guest_classes.amax(1, false);
    if batch.task != Task::Localise {
        let either = batch.classes.maximum(&batch.guest_classes);
        terms.push(("class", class_loss(&logits, &either).mean(Kind::Float) * weights.class));
        let own = class_loss(&pool_over(attention, &(&batch.lesion - &batch.guest)), &batch.classes);
        let guest = class_loss(&pool_over(attention, &batch.guest), &batch.guest_classes);
        let pooled = mean_where(&own, &batch.has_lesion()) + mean_where(&((&own + guest) / 2.0), &has_guest);
        terms.push(("lesion class", pooled * weights.lesion_class));
    }
    if batch.task != Task::Classify {
        let normal = recipe.network.normal_class().expect("the recipe was checked");
        let map = match weights.attention_mean {
            true => mean_lesion_attention(attention, &batch.classes, normal),
            false => lesion_attention(attention, &logits, &batch.classes, normal),
        };
        let loss = localisation_loss(&enlarge(&map, &batch.lesion), &batch.lesion, weights.attention_lesion_weight);
        // One class's map should not cover two lesions.
        terms.push(("attention", mean_where(&loss, &(&batch.lesion_known * (1.0 - has_guest))) * weights.attention));
        if recipe.network.decoder > 0 {
            terms.extend(lesion_terms(activations.logits("lesion"), batch, weights));
        }
        if recipe.network.confidence {
            let loss =
                heads::confidence_loss(activations.logits("confidence"), activations.logits("lesion"), &batch.lesion);
            terms.push(("confidence", mean_where(&loss, &batch.lesion_known) * weights.confidence));
        }
    }
    terms.extend(heads::inside_term(recipe, activations, batch));
    terms
}

/// The map that is supervised: that of the labelled class, or else of the strongest lesion class.
pub fn lesion_attention(attention: &Tensor, logits: &Tensor, possible: &Tensor, normal: usize) -> Tensor {
    let ranks = logits.detach() + possible * 1e3;
    let _ = ranks.select(1, normal as i64).fill_(f64::NEG_INFINITY);
    attention.take_along_dim(&ranks.argmax(1, true).view([-1, 1, 1, 1]), 1)
}

/// The labelled class's map, or else the mean of all lesion classes' maps. Raising only the strongest would teach that
/// every polyp of unknown class belongs to the commonest one; the mean leaves the choice to the class loss.
pub fn mean_lesion_attention(attention: &Tensor, possible: &Tensor, normal: usize) -> Tensor {
    let is_normal = possible.narrow(1, normal as i64, 1);
    let shares = possible.maximum(&is_normal);
    let _ = shares.select(1, normal as i64).zero_();
    let shares = &shares / shares.sum_dim_intlist(1, true, Kind::Float);
    (attention * shares.unsqueeze(2).unsqueeze(3)).sum_dim_intlist(1, true, Kind::Float)
}

/// Equation 2, for each image: cross-entropy in which lesion pixels weigh `w`.
pub fn localisation_loss(logits: &Tensor, mask: &Tensor, w: f64) -> Tensor {
    let w = Tensor::from(w as f32).to(logits.device());
    let loss = logits.binary_cross_entropy_with_logits(mask, None, Some(&w), Reduction::None);
    loss.mean_dim([1, 2, 3].as_slice(), false, Kind::Float)
}
