use clap::Parser;

fn main() -> std::process::ExitCode {
    endocart::os::program::run(|| endocart_train::cli::Command::parse().run())
}
