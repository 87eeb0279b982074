//! `endocart manual`, which the package's build calls.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_mangen::roff::{Roff, roman};

use crate::config::SYSTEM_CONFIG;

/// Writes a page for each command into `man1`, and one for the configuration into `man5`.
pub fn write(folder: &Path) -> anyhow::Result<()> {
    let commands = folder.join("man1");
    let formats = folder.join("man5");
    fs::create_dir_all(&commands)?;
    fs::create_dir_all(&formats)?;
    clap_mangen::generate_to(super::Command::command(), commands)?;
    Ok(fs::write(formats.join("endocart.toml.5"), configuration().render())?)
}

/// The shipped file comments on every key, so it is the page.
fn configuration() -> Roff {
    let mut page = Roff::new();
    page.control("TH", ["endocart.toml", "5", "\"\"", concat!("endocart ", env!("CARGO_PKG_VERSION"))]);
    page.control("SH", ["NAME"]).text([roman("endocart.toml - the configuration of endocart")]);
    page.control("SH", ["SYNOPSIS"]).text([roman(SYSTEM_CONFIG)]);
    page.control("SH", ["DESCRIPTION"]).control("nf", []);
    for line in include_str!("../../config/cart.toml").lines() {
        page.text([roman(line)]);
    }
    page.control("fi", []).control("SH", ["SEE ALSO"]);
    page.text([roman("endocart(1), endocart-check(1), /usr/share/doc/endocart/docs/configuration.md")]);
    page
}
