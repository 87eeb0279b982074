use clap::Parser;

fn main() -> std::process::ExitCode {
    endocart::os::program::run(|| endocart::cli::Command::parse().run())
}
