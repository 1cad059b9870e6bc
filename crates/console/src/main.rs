//! A web console for pg_chime. It has no scheduling logic: each request calls the extension's public
//! SQL interface as the logged-in role.
//!
//! A module imports only from the rows below its own.
//!
//! | Modules | Contents |
//! | --- | --- |
//! | `router` | The mapping from URLs to handlers |
//! | `pages` | Request handlers |
//! | `components`, `service` | Markup that depends on the request; operations that save a form |
//! | `context`, `forms`, `middleware` | Per-request state; form parsing; host, login and CSRF checks |
//! | `state`, `view` | State shared by all requests; markup that does not depend on the request |
//! | `model`, `origin`, `session` | Row types and SQL fragments; accepted origins; login sessions |
//! | `database` | Connections and queries |
//! | `arguments`, `error`, `secret`, `url` | Command line, error type, random tokens, query strings |

#![forbid(unsafe_code)]

mod arguments;
mod components;
mod context;
mod database;
mod error;
mod forms;
mod middleware;
mod model;
mod origin;
mod pages;
mod router;
mod secret;
mod service;
mod session;
mod state;
mod url;
mod view;

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use arguments::Arguments;
use database::Database;
use error::format_error_chain;
use origin::OriginPolicy;
use router::build_router;
use secret::Secret;
use session::SessionStore;
use state::AppState;

const SESSION_CLEANUP_INTERVAL: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run_server(Arguments::parse()).await else {
        return ExitCode::SUCCESS;
    };
    eprintln!("chime-console: {}", format_error_chain(&*error));
    ExitCode::FAILURE
}

async fn run_server(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let database = Database::new(&arguments.database_url, arguments.ca_file.as_deref())?;
    let listener = TcpListener::bind(&arguments.listen_address)
        .await
        .map_err(|error| format!("cannot listen on {}: {error}", arguments.listen_address))?;
    let state = Arc::new(AppState {
        database,
        origin_policy: OriginPolicy::new(listener.local_addr()?, arguments.public_url.as_deref())?,
        sessions: SessionStore::new(arguments.session_lifetime),
        login_token: Secret::generate(),
    });
    println!(
        "Log in at {}/login?token={}",
        state.origin_policy.origin(),
        state.login_token.expose()
    );
    tokio::spawn(run_session_cleanup(Arc::clone(&state)));
    Ok(axum::serve(listener, build_router(state)).await?)
}

/// Removes expired sessions every `SESSION_CLEANUP_INTERVAL`, so that their passwords are dropped
/// even if no further request arrives.
async fn run_session_cleanup(state: Arc<AppState>) {
    loop {
        tokio::time::sleep(SESSION_CLEANUP_INTERVAL).await;
        state.sessions.remove_expired();
    }
}
