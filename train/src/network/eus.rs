//! Zhang et al.'s network: the wall guides the search for the tumour, and both guide the choice of its layer.

use tch::{Kind, Tensor};

use super::graph::{Conv, Network, Op, Value};
use super::losses::{Terms, class_loss, cross_entropy, enlarge, lesion_terms, mask_loss, mean_where, pool_over};
use super::run::Activations;
use super::{heads, pyramid};
use crate::data::batch::Batch;
use crate::recipe::{NetworkRecipe, Recipe};

/// The paper's K and Q: the features of each node of the graph, and the number of nodes.
const NODE_FEATURES: i64 = 256;
const NODES: i64 = 128;
/// The channels of F'₅ and of GFP's result.
const GFP_CHANNELS: [i64; 2] = [512, 256];

pub fn build(recipe: &NetworkRecipe) -> Network {
    let (parts, width) = (recipe.parts, recipe.decoder.into());
    let (mut net, image) = Network::new(recipe.input);
    let stages = recipe.backbone.stages(&mut net, image, recipe.depth);
    let features = pyramid::features(&mut net, stages, width);
    let wall = parts.wall.then(|| pyramid::mask_head(&mut net, features, "wall", width));
    let guided = enhance(&mut net, features, [wall.filter(|_| parts.lfe_loc)]).unwrap_or(features);
    let tumour = pyramid::mask_head(&mut net, guided, "lesion", width);

    let guides = [wall.filter(|_| parts.lfe_str_wall), parts.lfe_str_tumour.then_some(tumour)];
    // From stride 4 to stride 32.
    let pool = Op::MaxPool { kernel: 8, stride: 8, padding: 0 };
    let local = enhance(&mut net, features, guides).map(|local| net.apply(pool, &[local]));
    let global = parts.gfp.then(|| global_feature_perception(&mut net, stages[3]));
    let fused: Vec<Value> = [local, global, Some(stages[3])].into_iter().flatten().collect();
    let fused = net.apply(Op::Concat, &fused);
    pyramid::class_head(&mut net, fused, recipe.classes.len(), recipe.attention_bias);
    if recipe.inside {
        heads::add_inside(&mut net, stages[3]);
    }
    net
}

/// Equations 2 and 3, LFE-LOC and LFE-STR: F̂ ⊙ M for each guiding map, plus F̂. `None` if nothing guides.
pub fn enhance<const N: usize>(net: &mut Network, features: Value, maps: [Option<Value>; N]) -> Option<Value> {
    let inputs: Vec<Value> = std::iter::once(features).chain(maps.into_iter().flatten()).collect();
    (inputs.len() > 1).then(|| net.apply(Op::Enhance, &inputs))
}

/// Figure 5: to the nodes of a graph, V̂ = P̂ᵀĜ; reasoning among them; and back, Ĝ' = P̂Ẑ.
///
/// Both products are means where the paper has sums, which would overflow FP16. Learned layers follow each, so
/// the network can express the same.
pub fn global_feature_perception(net: &mut Network, f5: Value) -> Value {
    let entry = net.conv_relu(f5, Conv::normed("gfp.entry", GFP_CHANNELS[0], 1));
    let embedding = net.conv(entry, Conv::normed("gfp.embedding", NODE_FEATURES, 1));
    let projection = net.conv(entry, Conv::normed("gfp.projection", NODES, 1));
    let nodes = net.apply(Op::Project, &[projection, embedding]);
    let reasoned = graph_convolution(net, nodes);
    let back = net.apply(Op::Unproject, &[reasoned, projection]);
    let relations = net.conv(back, Conv { starts_silent: true, ..Conv::normed("gfp.expand", GFP_CHANNELS[0], 1) });
    let sum = net.apply(Op::Residual, &[relations, entry]);
    net.conv_relu(sum, Conv::normed("gfp.exit", GFP_CHANNELS[1], 1))
}

/// Equations 4 and 5, as in GloRe: mix the nodes, add them, ReLU, mix the features. From `[Q, K, 1]` to `[K, Q, 1]`.
pub fn graph_convolution(net: &mut Network, nodes: Value) -> Value {
    let [count, features, _] = net.shape(nodes);
    let mixed = net.conv(nodes, Conv::biased("gfp.adjacency", count));
    let sum = net.apply(Op::Add, &[mixed, nodes]);
    let active = net.apply(Op::Relu, &[sum]);
    let by_feature = net.apply(Op::Transpose, &[active]);
    net.conv(by_feature, Conv::biased("gfp.update", features))
}

/// Equation 12. Each term is the mean over the images that have its label; one without a tumour has no layer.
pub fn loss(recipe: &Recipe, activations: &Activations, batch: &Batch) -> Terms {
    let (weights, attention) = (&recipe.loss, activations.logits("attention"));
    let has_class = batch.classes.amin(1, false).eq(0.0).to_kind(Kind::Float);
    let class = class_loss(&activations.logits("classes").flatten(1, -1), &batch.classes);
    let pooled = class_loss(&pool_over(attention, &batch.lesion), &batch.classes);
    let mut terms = vec![
        ("class", mean_where(&class, &has_class) * weights.class),
        ("lesion class", mean_where(&pooled, &(has_class * batch.has_lesion())) * weights.lesion_class),
    ];
    terms.extend(lesion_terms(activations.logits("lesion"), batch, weights));
    let mut maps = vec![activations.output("lesion")];
    if recipe.network.parts.wall {
        let wall = mask_loss(activations.logits("wall"), &batch.wall);
        terms.push(("wall", mean_where(&wall, &batch.wall_known) * weights.wall));
        maps.push(activations.output("wall"));
    }
    terms.push(("attention", cam_loss(attention, &maps).mean(Kind::Float) * weights.attention));
    terms.extend(heads::inside_term(recipe, activations, batch));
    terms
}

/// Equation 11, for each image: the mean of the class activation maps is drawn toward the mean of `maps`, which
/// it must not draw toward itself.
pub fn cam_loss(attention: &Tensor, maps: &[&Tensor]) -> Tensor {
    let target = Tensor::cat(maps, 1).detach().mean_dim(1, true, Kind::Float);
    cross_entropy(&enlarge(&attention.mean_dim(1, true, Kind::Float), &target), &target)
}
