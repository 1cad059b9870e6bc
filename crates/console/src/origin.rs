//! The host names and origins that the console accepts, and the session cookie that belongs to them.

use std::net::SocketAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{Uri, header};
use cookie::{Cookie, SameSite};

use crate::error::{AppError, Result};

pub struct OriginPolicy {
    is_https: bool,
    /// The public host and port, in lower case, without the default port of the scheme.
    authority: String,
    /// Includes the listening port, because browsers share cookies between the ports of a host.
    cookie_name: String,
}

impl OriginPolicy {
    /// Uses `public_url` as the origin if it is given, and otherwise the listening `address`.
    pub fn new(address: SocketAddr, public_url: Option<&str>) -> Result<Self, String> {
        if public_url.is_none() && address.ip().is_unspecified() {
            return Err(format!(
                "to listen on {address}, give the address that browsers use as --public-url"
            ));
        }
        let url_text = public_url.map_or_else(|| format!("http://{address}"), str::to_lowercase);
        let invalid_url_error =
            || format!("--public-url must be like https://jobs.example.com, not {url_text}");
        let url: Uri = url_text.parse().map_err(|_| invalid_url_error())?;
        let (Some(scheme @ ("http" | "https")), Some(authority), "/") = (
            url.scheme_str(),
            url.authority().map(Authority::as_str),
            url.path(),
        ) else {
            return Err(invalid_url_error());
        };
        let is_https = scheme == "https";
        let default_port = if is_https { ":443" } else { ":80" };
        Ok(Self {
            is_https,
            authority: authority
                .strip_suffix(default_port)
                .unwrap_or(authority)
                .to_owned(),
            cookie_name: format!("chime_login_{}", address.port()),
        })
    }

    pub fn origin(&self) -> String {
        let scheme = if self.is_https { "https" } else { "http" };
        format!("{scheme}://{}", self.authority)
    }

    pub fn cookie_name(&self) -> &str {
        &self.cookie_name
    }

    pub fn build_session_cookie(&self, session_id: &str) -> Cookie<'static> {
        Cookie::build((self.cookie_name.clone(), session_id.to_owned()))
            .path("/")
            .http_only(true)
            .secure(self.is_https)
            .same_site(SameSite::Lax)
            .build()
    }

    /// Checks the `Host` header of `request` against DNS rebinding and, unless the method is safe,
    /// the `Origin` header against cross-site requests.
    pub fn check_request(&self, request: &Request) -> Result<()> {
        let get_header = |name| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let host = get_header(header::HOST).unwrap_or_default().to_lowercase();
        // Loopback hosts are accepted on any port, for SSH tunnels. DNS rebinding cannot produce them.
        let is_loopback = host.parse().is_ok_and(|host: Authority| {
            ["localhost", "127.0.0.1", "[::1]"].contains(&host.host())
        });
        if host != self.authority && !is_loopback {
            return Err(AppError::Forbidden(
                "The console does not answer to this host name. Start it with --public-url to add one.",
            ));
        }
        let is_allowed_origin =
            |origin| origin == self.origin() || is_loopback && origin == format!("http://{host}");
        if !request.method().is_safe() && !get_header(header::ORIGIN).is_some_and(is_allowed_origin)
        {
            return Err(AppError::Forbidden(
                "The form was not sent from a page of this console.",
            ));
        }
        Ok(())
    }
}
