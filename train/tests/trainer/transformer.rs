//! The transformer's arithmetic, its published weights and its rounding.

use std::collections::BTreeMap;

use endocart::model::card::{InputSize, Mode};
use endocart_train::export::calibration::balanced;
use endocart_train::network::graph::{Op, Value};
use endocart_train::network::run::Pass;
use endocart_train::network::weights::Weights;
use endocart_train::network::{colon, transformer};
use tch::{Device, Tensor};

use crate::fixture::{CPU, TRANSFORMER, assert_near, largest_difference, recipe, seeded, tensor};

const KERNEL: &str = "embeddings.patch_embeddings.projection.weight";

#[test]
fn attention_is_libtorchs() {
    let network = colon::build(&recipe(Mode::Colon, &[TRANSFORMER]).network);
    let (weights, images) = seeded(0, || (Weights::random(&network, Device::Cpu), Tensor::rand([2, 3, 64, 64], CPU)));
    let activations = network.run(&weights, &images, Pass::EXACT);
    let index = network.steps.iter().position(|step| matches!(step.op, Op::Attention { .. })).unwrap();
    let by_head = |value| activations.value(value).view([2, 17, 6, 64]).transpose(1, 2);
    let [query, key, value] = [0, 1, 2].map(|role| by_head(network.steps[index].inputs[role]));
    let expected = Tensor::scaled_dot_product_attention(&query, &key, &value, None::<Tensor>, 0.0, false, None, false);
    assert!(largest_difference(&by_head(Value(index)), &expected) < 1e-6);
}

#[test]
fn published_weights_embed_a_picture_as_they_would_embed_it_shrunk() {
    let random = |shape: &[i64]| seeded(1, || Tensor::randn(shape, CPU));
    let (kernel, patch) = (random(&[1, 3, 14, 14]), random(&[1, 3, 16, 16]));
    let published = BTreeMap::from([
        (KERNEL.into(), kernel.copy()),
        ("embeddings.cls_token".into(), tensor([1, 1, 1], &[10.0])),
        ("embeddings.position_embeddings".into(), tensor([1, 5, 1], &[1.0, 2.0, 3.0, 4.0, 5.0])),
        ("encoder.layer.0.layer_scale2.lambda1".into(), tensor([1], &[0.5])),
    ]);
    let adapted = transformer::adapt(published, InputSize { width: 32, height: 32 }).unwrap();
    let shrunk = patch.upsample_bilinear2d([14, 14], false, None, None);
    assert!(largest_difference(&(&adapted[KERNEL] * &patch).sum(None), &(kernel * shrunk).sum(None)) < 1e-3);
    assert_near(&adapted["embeddings.cls_token"], &[11.0]);
    assert_near(&adapted["embeddings.positions"], &[2.0, 3.0, 4.0, 5.0]);
    assert_near(&adapted["encoder.layer.0.mlp.fc2.gain"], &[0.5]);

    let error = transformer::adapt(BTreeMap::new(), InputSize { width: 32, height: 32 }).unwrap_err();
    assert!(error.to_string().contains("is it DINOv2?"));
}

#[test]
fn a_large_channel_shares_its_size_with_the_weights_that_read_it() {
    let readers = [tensor([1, 2, 1, 1], &[1.0, 0.5]), tensor([1, 2, 1, 1], &[0.5, -4.0])];
    let range = balanced(&tensor([2], &[100.0, 1.0]), readers.into_iter());
    assert_near(&range.balance.unwrap(), &[0.1, 2.0]);
    assert_eq!(range.limit, 10.0);
}
