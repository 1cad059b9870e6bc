//! Command-line parsing.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Command, value_parser};

pub struct Arguments {
    pub database_url: String,
    pub listen_address: String,
    pub public_url: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub session_lifetime: Duration,
}

impl Arguments {
    /// Parses the process arguments. Exits on a usage error, `--help` or `--version`.
    pub fn parse() -> Self {
        let build_option =
            |name, value_name, help| Arg::new(name).long(name).value_name(value_name).help(help);
        let mut matches = Command::new("chime-console")
            .version(env!("CARGO_PKG_VERSION"))
            .about(env!("CARGO_PKG_DESCRIPTION"))
            .args([
                Arg::new("DATABASE_URL")
                    .required(true)
                    .help("postgresql://host:port/database, without a password"),
                build_option("listen", "ADDRESS", "Where to listen")
                    .default_value("127.0.0.1:8642"),
                build_option(
                    "public-url",
                    "URL",
                    "The address that browsers use, if behind a proxy",
                ),
                build_option(
                    "ca-file",
                    "FILE",
                    "Require TLS, and trust the certificates in this PEM file",
                )
                .value_parser(value_parser!(PathBuf)),
                build_option("login-seconds", "SECONDS", "How long a login lasts")
                    .value_parser(value_parser!(u32).range(1..))
                    .default_value("28800"),
            ])
            .get_matches();
        let login_seconds: u32 = matches
            .remove_one("login-seconds")
            .expect("--login-seconds has a default value");
        Self {
            database_url: matches
                .remove_one("DATABASE_URL")
                .expect("DATABASE_URL is a required argument"),
            listen_address: matches
                .remove_one("listen")
                .expect("--listen has a default value"),
            public_url: matches.remove_one("public-url"),
            ca_file: matches.remove_one("ca-file"),
            session_lifetime: Duration::from_secs(login_seconds.into()),
        }
    }
}
