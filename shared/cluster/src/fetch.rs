//! Downloading a manifest, on the same HTTP and TLS stack as clusters.

use bytes::Bytes;
use http::Uri;
use kubefn_core::MIB;

use crate::Stream;
use crate::connection::{CONNECT_TIMEOUT, describe};

const MAX_REDIRECTS: usize = 10;
const MAX_BYTES: usize = 64 * MIB;

pub fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// Whether the URL's host, or its host and port, is among a module's `hosts`.
pub fn admit_url(url: &str, hosts: &[String]) -> Result<(), String> {
    let uri: Uri = url.parse().map_err(|error| format!("the URL is not valid: {error}"))?;
    let host = uri.host().unwrap_or_default();
    let with_port = uri.port_u16().map(|port| format!("{host}:{port}"));
    match hosts.iter().any(|listed| listed.eq_ignore_ascii_case(host) || Some(listed) == with_port.as_ref()) {
        true => Ok(()),
        false => Err(format!("the host {host} is refused: it is not among the module's `hosts`")),
    }
}

/// Follows redirects. With `hosts`, each step must be on one of them.
pub async fn fetch(url: &str, hosts: Option<&[String]>) -> Result<Bytes, String> {
    // The query may be a signature, so no message shows it.
    let shown = url.split('?').next().unwrap_or_default();
    let fault = |why: String| format!("unable to read URL {shown:?}, {why}");
    let mut next = url.to_owned();
    for _ in 0..MAX_REDIRECTS {
        let uri: Uri = next.parse().map_err(|error| fault(format!("{error}")))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(fault("which is not an HTTP URL".into()));
        };
        if authority.as_str().contains('@') {
            return Err("a URL with a user name or password is not supported".into());
        }
        hosts.map_or(Ok(()), |hosts| admit_url(&next, hosts))?;
        let origin = format!("{scheme}://{authority}");
        let reply = get(&origin, uri.path_and_query().map_or("/", |path| path.as_str())).await.map_err(fault)?;
        let status = reply.status();
        next = match reply.headers().get(http::header::LOCATION).and_then(|location| location.to_str().ok()) {
            Some(location) if status.is_redirection() => match location {
                _ if location.contains("://") && !location.starts_with('/') => location.into(),
                _ if location.starts_with("//") => format!("{scheme}:{location}"),
                _ if location.starts_with('/') => format!("{origin}{location}"),
                _ => {
                    format!("{origin}{}/{location}", uri.path().rsplit_once('/').map_or("", |(directory, _)| directory))
                }
            },
            _ if status.is_success() => {
                return Stream::new(reply.into_body()).all(MAX_BYTES).await.map_err(|error| fault(error.to_string()));
            }
            _ => return Err(fault(format!("server reported {status}, status code={}", status.as_u16()))),
        };
    }
    Err(fault(format!("stopped after {MAX_REDIRECTS} redirects")))
}

async fn get(origin: &str, path: &str) -> Result<http::Response<kube::client::Body>, String> {
    let mut config = kube::Config::new(origin.parse().map_err(|error| format!("{error}"))?);
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.default_retry = false;
    if origin.starts_with("http://") {
        config.root_cert = Some(Vec::new());
    }
    let request = http::Request::get(path).header(http::header::USER_AGENT, "kubefn").body(kube::client::Body::empty());
    let client = kube::Client::try_from(config).map_err(|error| describe(&error))?;
    client.send(request.map_err(|error| error.to_string())?).await.map_err(|error| describe(&error))
}
