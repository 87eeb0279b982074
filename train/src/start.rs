//! The first weights of a run: a pretrained backbone's, or those of an exported model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use endocart::inference::model::Model;
use endocart::inference::onnx::{self, proto::ModelProto};
use endocart::model::card::Card;
use tch::{Kind, Tensor};

use crate::data::batch::sample_images;
use crate::data::manifest::Row;
use crate::network::backbone::Backbone;
use crate::network::graph::{Conv, Op, Value};
use crate::network::run::{Pass, positions_for};
use crate::network::weights::{NORM_EPSILON, Weights, assign};
use crate::network::{Network, heads, transformer};
use crate::recipe::{NetworkRecipe, Recipe, Start};

/// The deviation of the weights of a pretrained transformer's linear layers.
pub const TYPICAL_WEIGHT: f64 = 0.012;
const SAME_SHAPE: &str = "`backbone`, `depth` and `decoder` must be those of the recipe that trained it, which for a \
                          bundled model is in train/recipes/";

/// Gives random `weights` the start that the recipe names.
pub fn apply(recipe: &Recipe, network: &Network, weights: &Weights, training: &[&Row]) -> anyhow::Result<()> {
    let from_card = |card: &Path, deepened: bool| {
        let batches = sample_images(recipe, training, 96, weights.device())?;
        from_model(&recipe.network, network, weights, card, deepened, &batches)
            .with_context(|| format!("cannot start from {}", card.display()))
    };
    match &recipe.start {
        Start::Random => Ok(()),
        Start::Pretrained(name) => from_pretrained(&recipe.network, weights, &download(name)?),
        Start::PretrainedFile(file) => from_pretrained(&recipe.network, weights, file),
        Start::Model(card) => from_card(card, false),
        Start::Deepened { model, pretrained } => {
            from_pretrained(&recipe.network, weights, &download(pretrained)?)?;
            from_card(model, true)
        }
    }
}

/// The card of the model that training starts from, if it starts from one.
fn card(recipe: &Recipe) -> anyhow::Result<Option<Card>> {
    let (Start::Model(path) | Start::Deepened { model: path, .. }) = &recipe.start else { return Ok(None) };
    Ok(Some(Model::open(path)?.card))
}

/// The credits of the data that the first weights have learned from.
pub fn credits(recipe: &Recipe) -> anyhow::Result<Vec<String>> {
    Ok(card(recipe)?.map(|card| card.provenance.data).unwrap_or_default())
}

/// Gives a new card what it owes to the model that its training started from: the credits of that model's data, and
/// the thresholds that the recipe does not set. Export then fits anew those that it has enough images for.
pub fn inherit(recipe: &Recipe, card: &mut Card) -> anyhow::Result<()> {
    let Some(earlier) = self::card(recipe)? else { return Ok(()) };
    let mut credits = earlier.provenance.data;
    credits.retain(|credit| !card.provenance.data.contains(credit));
    card.provenance.data.extend(credits);

    let mut thresholds = toml::Table::try_from(&earlier.thresholds)?;
    let mut leave_out = |keys: &[&str]| thresholds.retain(|key, _| !keys.contains(&key));
    if earlier.classes != card.classes {
        leave_out(&["temperature", "class_by_name", "lesion_by_class"]);
    }
    if earlier.calibration.is_some() != card.calibration.is_some() {
        leave_out(&["score", "keep_score"]);
    } else {
        card.calibration = earlier.calibration;
    }
    for (key, value) in toml::Table::try_from(&card.thresholds)? {
        match (thresholds.get_mut(&key), value) {
            (Some(toml::Value::Table(by_class)), toml::Value::Table(own)) => by_class.extend(own),
            (_, own) if recipe.set_thresholds.contains(&key) => drop(thresholds.insert(key, own)),
            _ => {}
        }
    }
    card.thresholds = thresholds.try_into()?;
    Ok(())
}

fn from_pretrained(network: &NetworkRecipe, weights: &Weights, file: &Path) -> anyhow::Result<()> {
    let load = || {
        let published = Tensor::read_safetensors(file)?.into_iter();
        let mut published: BTreeMap<_, _> =
            published.map(|(name, tensor)| (name, tensor.to_kind(Kind::Float))).collect();
        match network.backbone {
            Backbone::DinoV2 => published = transformer::adapt(published, network.input)?,
            Backbone::ResNet => check_depth(network.backbone, weights, published.keys().map(String::as_str))?,
        }
        weights.fill(&published, |name| network.backbone.level(name).is_some())
    };
    load().with_context(|| format!("cannot start from {}", file.display()))
}

/// A shallower network would find all its layers in a deeper one's file, and compute something else with them.
fn check_depth<'a>(backbone: Backbone, weights: &Weights, names: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
    let mut layers = names.filter(|name| name.ends_with(".weight") && backbone.level(name).is_some());
    match layers.find(|&name| !weights.0.contains_key(name)) {
        Some(unused) => bail!("it has `{unused}`, so its `depth` is greater than the recipe's"),
        None => Ok(()),
    }
}

/// Fetches a model's weights from Hugging Face, once.
pub fn download(name: &str) -> anyhow::Result<PathBuf> {
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = cache.context("there is no home folder to keep downloads in")?.join("endocart/imagenet");
    let path = folder.join(format!("{}.safetensors", name.replace('/', "--")));
    if !path.exists() {
        let url = format!("https://huggingface.co/{name}/resolve/main/model.safetensors");
        log::info!("downloading {url}");
        let tls = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier).build();
        let response = ureq::Agent::config_builder().tls_config(tls).build().new_agent().get(&url).call();
        let response = response.with_context(|| format!("cannot fetch {url}; `pretrained_file` takes a local copy"))?;
        std::fs::create_dir_all(&folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&folder)?;
        std::io::copy(&mut response.into_body().into_reader(), &mut partial)?;
        partial.persist(&path)?;
    }
    Ok(path)
}

/// Loads an exported model so that the network computes what the file does. `batches` are training images.
fn from_model(
    recipe: &NetworkRecipe,
    network: &Network,
    weights: &Weights,
    card: &Path,
    deepened: bool,
    batches: &[Tensor],
) -> anyhow::Result<()> {
    let model = Model::open(card)?;
    let finest = *model.card.files.keys().max().expect("the card was checked");
    let mut graph = ModelProto::from_bytes(&model.onnx(finest)?)?.graph.unwrap_or_default();
    onnx::dequantise(&mut graph)?;
    let stored = graph.initializer.iter().filter_map(|tensor| {
        Some((&*tensor.name, Tensor::from_slice(&tensor.to_f32()?).f_reshape(&tensor.dims).ok()?))
    });
    let stored: BTreeMap<&str, Tensor> = stored.collect();
    check_depth(recipe.backbone, weights, stored.keys().copied())?;
    for step in &network.steps {
        let find = |owner: &str, part: &str| stored.get(format!("{owner}.{part}").as_str());
        let load = |owner: &str, part: &str| {
            let found = find(owner, part).with_context(|| format!("it has no `{owner}.{part}`; {SAME_SHAPE}"))?;
            assign(weights.get(owner, part), found);
            anyhow::Ok(())
        };
        let is_new = |layer: &str| {
            let may_be_new = heads::is_head(layer) || (deepened && recipe.backbone.level(layer).is_some());
            may_be_new && find(layer, "weight").is_none()
        };
        match &step.op {
            Op::Conv(Conv { name, .. }) | Op::LayerNorm(name) if is_new(name) => {}
            Op::Conv(conv) if conv.name == "classifier" && model.card.classes != recipe.classes => {
                log::info!("the classes differ from those of {}, so the class layer starts afresh", card.display());
            }
            Op::Conv(conv) => {
                let shape = weights.get(&conv.name, "weight").size();
                let expected = if conv.on_tokens { &shape[..2] } else { &shape[..] };
                let weight = find(&conv.name, "weight").filter(|weight| weight.size() == expected);
                let (weight, bias) = weight
                    .zip(find(&conv.name, "bias"))
                    .with_context(|| format!("it has no layer `{}` of shape {shape:?}; {SAME_SHAPE}", conv.name))?;
                let balance = network.balance_name(step.inputs[0]).and_then(|name| stored.get(name.as_str()));
                let weight = balance.map_or_else(|| weight.shallow_clone(), |balance| weight * balance);
                load_conv(conv, weights, weight.view(&shape[..]), bias.shallow_clone());
            }
            Op::Tokens(name) => {
                load(name, "cls_token")?;
                let (own, found) =
                    (weights.get(name, "positions"), find(name, "positions").context("it has no positions")?);
                assign(own, &positions_for(found, &own.size()[2..]));
            }
            Op::LayerNorm(name) => ["weight", "bias"].into_iter().try_for_each(|part| load(name, part))?,
            _ => {}
        }
    }
    unfold_norms(network, weights, batches);
    Ok(())
}

/// Sets a convolution from its folded weight and bias. Its batch norm then only adds the bias.
fn load_conv(conv: &Conv, weights: &Weights, mut weight: Tensor, mut bias: Tensor) {
    if conv.gain {
        // Left folded in, a small gain would make every step of the optimiser a large one.
        let gain = (weight.std_dim([1, 2, 3].as_slice(), false, false) / TYPICAL_WEIGHT).clamp_min(1e-6);
        (weight, bias) = (weight / gain.view([-1, 1, 1, 1]), bias / &gain);
        assign(weights.get(&conv.name, "gain"), &gain);
    }
    assign(weights.get(&conv.name, "weight"), &weight);
    assign(weights.get(conv.norm.as_ref().unwrap_or(&conv.name), "bias"), &bias);
    if let Some(norm) = conv.norm.as_ref().map(|name| weights.norm(name)) {
        assign(norm.scale, &(norm.variance + NORM_EPSILON).sqrt());
    }
}

/// Export folds batch norms away, and training would renormalise what is left. So each norm, which so far
/// only adds the bias, is given its input's real statistics and the scale and shift that undo them.
fn unfold_norms(network: &Network, weights: &Weights, batches: &[Tensor]) {
    let _no_gradients = tch::no_grad_guard();
    let norms = network.steps.iter().enumerate().filter_map(|(index, step)| match &step.op {
        Op::Conv(conv) => Some((Value(index), weights.norm(conv.norm.as_ref()?))),
        _ => None,
    });
    let norms: Vec<_> = norms.collect();
    let mut moments: Vec<Vec<Tensor>> = norms.iter().map(|_| Vec::new()).collect();
    for images in batches {
        let activations = network.run(weights, images, Pass::EXACT);
        for ((value, _), moments) in norms.iter().zip(&mut moments) {
            let (variance, mean) = activations.value(*value).var_mean_dim([0, 2, 3].as_slice(), false, false);
            moments.push(Tensor::stack(&[mean, variance], 0));
        }
    }
    for ((_, norm), moments) in norms.iter().zip(moments) {
        let moments = Tensor::stack(&moments, 0).mean_dim(0, false, Kind::Float);
        let (mean, variance) = (moments.get(0), moments.get(1));
        assign(norm.mean, &(&mean - norm.shift));
        assign(norm.variance, &variance);
        assign(norm.scale, &(variance + NORM_EPSILON).sqrt());
        assign(norm.shift, &mean);
    }
}
