//! `endocart devices`

use crate::doctor::inventory::Inventory;
use crate::os::program;

pub fn run() -> anyhow::Result<()> {
    program::print(Inventory::take().to_string().trim_end())
}
