//! The pretrained part of a network.

use serde::Deserialize;

use super::graph::{Network, Value};
use super::{resnet, transformer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backbone {
    #[default]
    ResNet,
    DinoV2,
}

impl Backbone {
    /// Four sets of features, from the finest, at stride 4, to the deepest.
    pub fn stages(self, net: &mut Network, image: Value, depth: u32) -> [Value; 4] {
        match self {
            Self::ResNet => resnet::stages(net, image, depth),
            Self::DinoV2 => transformer::stages(net, image, depth),
        }
    }

    /// The number of levels: a ResNet's stages, or a transformer's blocks.
    pub fn levels(self, depth: u32) -> usize {
        match self {
            Self::ResNet => 4,
            Self::DinoV2 => depth as usize,
        }
    }

    /// The level, from 1, that a weight belongs to, or `None` if it is not pretrained. What comes before the first
    /// level goes with it.
    pub fn level(self, name: &str) -> Option<usize> {
        match self {
            Self::ResNet => resnet::stage(name),
            Self::DinoV2 => transformer::block_number(name),
        }
    }
}
