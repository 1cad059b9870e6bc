//! Database connections and queries. Each request opens its own connection, so sessions share no
//! state, a password change takes effect immediately, and an outage leaves no stale pooled connection.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use native_tls::{Certificate, TlsConnector};
use postgres_native_tls::MakeTlsConnector;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Json, ToSql};
use tokio_postgres::{Client, Config};

use crate::error::{AppError, Result};

const MAX_CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Client-side limit on the age of a connection. Unlike `statement_timeout`, it also applies when
/// the server stops responding.
const MAX_CONNECTION_LIFETIME: Duration = Duration::from_secs(30);
const SESSION_SETTINGS_SQL: &str = "SET statement_timeout = '20s'; SET jit = off";

pub struct Credentials {
    pub role: String,
    pub password: Option<String>,
}

/// Opens connections to the database that the command line names.
pub struct Database {
    config: Config,
    tls: MakeTlsConnector,
    /// One permit for each open connection, up to `MAX_CONNECTIONS`.
    connection_permits: Arc<Semaphore>,
}

impl Database {
    /// Validates `url` and configures TLS, without connecting. If `ca_file` is given, TLS is required
    /// and its PEM certificates are added to the trusted roots.
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self, Box<dyn Error>> {
        let mut config: Config = url.parse()?;
        if config.get_password().is_some() {
            return Err("leave the password out of the URL: people log in with their own".into());
        }
        // With several hosts, one could request a password and another then accept the role without
        // checking it, which would bypass the login token.
        let host_count = config.get_hosts().len().max(config.get_hostaddrs().len());
        if host_count != 1 || config.get_dbname().is_none() {
            return Err("name one host and a database: postgresql://host:port/database".into());
        }
        config.application_name("chime-console");

        let mut tls = TlsConnector::builder();
        if let Some(path) = ca_file {
            let pem =
                std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
            let certificates = Certificate::stack_from_pem(&pem)?;
            if certificates.is_empty() {
                return Err(format!("{} holds no PEM certificate", path.display()).into());
            }
            for certificate in certificates {
                tls.add_root_certificate(certificate);
            }
            config.ssl_mode(SslMode::Require);
        }
        // As in libpq, `sslmode=prefer` does not verify the certificate: a man in the middle could
        // decline TLS anyway.
        tls.danger_accept_invalid_certs(config.get_ssl_mode() == SslMode::Prefer);
        Ok(Self {
            config,
            tls: MakeTlsConnector::new(tls.build()?),
            connection_permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        })
    }

    pub fn name(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    /// The user in the database URL, or an empty string. It prefills the login form.
    pub fn default_role(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    /// Connects with `credentials`. `CONNECT_TIMEOUT` includes the wait for a connection permit.
    pub async fn connect(&self, credentials: &Credentials) -> Result<Connection> {
        let mut config = self.config.clone();
        config.user(&credentials.role);
        if let Some(password) = &credentials.password {
            config.password(password);
        }
        let connect_future = async {
            let permit = Arc::clone(&self.connection_permits).acquire_owned().await;
            (permit, config.connect(self.tls.clone()).await)
        };
        let (permit, connect_result) = timeout(CONNECT_TIMEOUT, connect_future)
            .await
            .map_err(|_| AppError::DatabaseUnavailable("timed out while connecting".to_owned()))?;
        let (client, connection_future) = connect_result.map_err(AppError::from_connect_error)?;
        tokio::spawn(async move {
            // The next call on `client` reports any connection error.
            let _ = timeout(MAX_CONNECTION_LIFETIME, connection_future).await;
            drop(permit);
        });
        client.batch_execute(SESSION_SETTINGS_SQL).await?;
        Ok(Connection(client))
    }
}

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A connection as one role. Dropping the connection rolls back any open transaction.
pub struct Connection(Client);

impl Connection {
    /// Runs the query `sql` and deserializes each row into a `T`, matching columns to fields by name.
    pub async fn query_rows<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        let sql = format!("SELECT row_to_json(result) FROM ({sql}) result");
        let rows = self.0.query(&sql, parameters).await?;
        rows.iter()
            .map(|row| Ok(row.try_get::<_, Json<T>>(0)?.0))
            .collect()
    }

    /// Like `query_rows`, for a query of at most one row. Returns `AppError::NotFound` if it has none.
    pub async fn query_row<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        self.query_rows(sql, parameters)
            .await?
            .pop()
            .ok_or(AppError::NotFound)
    }

    /// Evaluates the scalar SQL `expression` and deserializes its value into a `T`.
    pub async fn query_value<T: DeserializeOwned>(
        &self,
        expression: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        let sql = format!("SELECT coalesce(to_json({expression}), 'null')");
        let row = self.0.query_one(&sql, parameters).await?;
        Ok(row.try_get::<_, Json<T>>(0)?.0)
    }

    pub async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.0.execute(sql, parameters).await?;
        Ok(())
    }
}
