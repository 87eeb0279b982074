//! The recipes that ship, and faulty ones.

use std::collections::BTreeSet;
use std::path::Path;

use endocart::inference::model::Model;
use endocart::model::card::Mode;
use endocart_train::network::{self, graph::Op};
use endocart_train::{export, recipe::Recipe};

use crate::fixture::{TRANSFORMER, recipe_text};

fn shipped(name: &str) -> Recipe {
    let recipe = Recipe::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes").join(name), None).unwrap();
    assert_eq!(export::check_card(&recipe), Ok(()));
    recipe
}

#[test]
fn each_recipe_builds_a_network_with_the_outputs_of_its_mode() {
    for name in ["colon.toml", "colon-resnet.toml", "colon-paper.toml", "eus-paper.toml", "eus-breast.toml"] {
        let outputs: Vec<_> = network::build(&shipped(name).network).network.outputs.into_keys().collect();
        assert_eq!(outputs, ["attention", "classes", "lesion", "wall"][..if name.starts_with("eus") { 4 } else { 3 }]);
    }
}

#[test]
fn the_bundled_models_have_the_cards_that_their_recipes_describe() {
    let colon = ["attention", "classes", "confidence", "inside", "lesion"];
    let eus = ["attention", "classes", "inside", "lesion", "wall"];
    for (name, expected) in [("colon-small.toml", colon), ("colon-large.toml", colon), ("eus.toml", eus)] {
        let recipe = shipped(name);
        let card = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../engines/{}.toml", recipe.stem()));
        let model = Model::open(&card).unwrap();
        let outputs: Vec<_> = network::build(&recipe.network).network.outputs.into_keys().collect();
        assert_eq!(outputs, expected);
        assert_eq!((&recipe.card.name, recipe.network.input), (&model.card.name, model.card.input));
        assert!(export::score::unfitted(&recipe).is_some() && model.card.calibration.is_some());
    }
    assert!(shipped("colon-negatives.toml").network.inside && shipped("colon-classes.toml").data.sets.len() == 1);
}

#[test]
fn the_eus_paper_recipe_gives_the_papers_shapes() {
    let network = network::build(&shipped("eus-paper.toml").network).network;
    let joined = network.steps.iter().filter(|step| matches!(step.op, Op::Concat)).map(|step| step.shape);
    assert_eq!(joined.collect::<Vec<_>>(), [[256, 120, 120], [1024, 15, 15]]);
    assert_eq!(network.shape(network.outputs["lesion"]), [1, 120, 120]);
}

#[test]
fn the_colon_paper_recipe_is_resnet_101_with_one_layer_on_top() {
    let network = network::build(&shipped("colon-paper.toml").network).network;
    let sizes = network
        .convs()
        .map(|(conv, shape)| shape.iter().product::<i64>() + shape[0] * (1 + i64::from(conv.norm.is_some())));
    // torchvision counts 44,549,160 parameters with a thousand classes.
    assert_eq!(sizes.sum::<i64>(), 44_549_160 - (1000 - 4) * 2049);
}

#[test]
fn a_faulty_recipe_is_refused_with_the_reason() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (mode, change, reason) in [
        (Mode::Colon, ("depth = 18", "depth = 20"), "depth must be"),
        (Mode::Colon, ("width = 64", "width = 100"), "multiples of 32"),
        (Mode::Colon, ("\"normal\", ", ""), "needs the class `normal`"),
        (Mode::Colon, ("decoder = 8", "decoder = 8, parts.gfp = false"), "only the EUS network"),
        (Mode::Colon, ("epochs", "epoch"), "unknown key `epoch`"),
        (Mode::Colon, ("start", "extends = \"../other.toml\"\nstart"), "in the same folder"),
        (Mode::Colon, ("depth = 18", "backbone = \"dinov2\", depth = 18"), "from 2 to 12 blocks"),
        (Mode::Colon, ("batch = 4", "batch = 4, backbone_rate = 0"), "above 0 and at most 1"),
        (Mode::Colon, ("decoder = 8", "decoder = 8, inside = true"), "a set with `outside = true`"),
        (Mode::Colon, ("warp", "distractors"), "a set with `distractors = true`"),
        (Mode::Colon, ("simulated = true", "stem = '../colon'"), "without a folder"),
        (Mode::Eus, ("decoder = 8", "decoder = 8, confidence = true"), "only a colon model"),
        (Mode::Colon, ("decoder = 8", "decoder = 8, grad_cam = true"), "without a decoder has `grad_cam`"),
        (Mode::Eus, TRANSFORMER, "needs a ResNet"),
        (Mode::Eus, ("decoder = 8", "decoder = 0"), "needs a decoder"),
        (Mode::Eus, ("\"SM\"", "\"mm\""), "a name of its own"),
    ] {
        std::fs::write(&file, recipe_text(mode, &[change])).unwrap();
        let error = format!("{:#}", Recipe::open(file.path(), None).unwrap_err());
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn an_experiment_changes_only_what_it_names() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes/experiments");
    let names = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let runs: BTreeSet<_> = names.map(|name| shipped(&format!("experiments/{name}")).training_text).collect();
    assert_eq!(runs.len(), 15);
    let [full, gfp] = ["experiments/eus-full.toml", "experiments/eus-gfp.toml"].map(shipped);
    assert!(gfp.network.parts.gfp && !gfp.network.parts.lfe_str_wall && gfp.set_thresholds.contains("peak"));
    assert_eq!([gfp.loss.attention, gfp.loss.class], [0.0, full.loss.class]);
}
