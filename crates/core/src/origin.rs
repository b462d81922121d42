//! A web origin: scheme, host and effective port, in one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Origin {
    secure: bool,
    host: Host,
    port: u16,
}

/// None of these repeats the URL, which may hold a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OriginError {
    #[error("it is not a valid URL ({0})")]
    Syntax(url::ParseError),
    #[error("it does not start with http:// or https://")]
    Scheme,
    #[error("it holds a control character or a backslash")]
    Character,
    #[error("it holds a user name or password")]
    UserInfo,
    #[error("its port is 0")]
    PortZero,
    #[error("its host has an empty label or a character that no host name has")]
    HostName,
    #[error("an origin has no path, query or fragment")]
    NotBare,
}

impl Origin {
    /// The origin that a URL points at. Forms that clients read in different ways are refused.
    pub fn of_url(text: &str) -> Result<Self, OriginError> {
        Self::split(text).map(|(origin, _)| origin)
    }

    fn split(text: &str) -> Result<(Self, Url), OriginError> {
        if text.chars().any(|c| c.is_control() || c == '\\') {
            return Err(OriginError::Character);
        }
        let (scheme, rest) = text.split_once("://").ok_or(OriginError::Scheme)?;
        let secure = scheme.eq_ignore_ascii_case("https");
        if !secure && !scheme.eq_ignore_ascii_case("http") {
            return Err(OriginError::Scheme);
        }
        // The URL parser drops an empty user name and surplus slashes in silence.
        match rest.split(['/', '?', '#']).next() {
            Some(authority) if authority.contains('@') => return Err(OriginError::UserInfo),
            Some("") | None => return Err(OriginError::HostName),
            Some(_) => {}
        }
        let url = Url::parse(text).map_err(OriginError::Syntax)?;
        let host = match url.host().ok_or(OriginError::HostName)?.to_owned() {
            Host::Domain(name) => Host::Domain(checked_domain(&name)?),
            Host::Ipv6(address) => address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4),
            address => address,
        };
        match url.port_or_known_default() {
            Some(0) | None => Err(OriginError::PortZero),
            Some(port) => Ok((Self { secure, host, port }, url)),
        }
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The address, where the host is written as one.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    pub fn is_secure(&self) -> bool {
        self.secure
    }

    /// Grantwall itself speaks plain HTTP only where nobody on the way can read it.
    pub fn require_tls(&self) -> Result<(), String> {
        match self.secure || self.is_loopback() {
            true => Ok(()),
            false => Err(format!("{self} is refused: plain HTTP is for loopback only, so use https://")),
        }
    }

    /// On the internet, and not on this machine or a network near it.
    pub fn is_public_address(address: IpAddr) -> bool {
        let embedded = |high: u16, low: u16| {
            Self::is_public_address(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
        };
        match address.to_canonical() {
            IpAddr::V4(v4) => {
                let is_reserved =
                    matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
                !(is_reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local())
            }
            IpAddr::V6(v6) => match v6.segments() {
                // NAT64 and 6to4 carry an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
                [first, ..] => first & 0xe000 == 0x2000,
            },
        }
    }

    pub fn is_loopback(&self) -> bool {
        match &self.host {
            Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
            Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
            Host::Ipv6(address) => address.is_loopback() || address.is_unspecified(),
        }
    }

    /// Cloud machines hand out their credentials at these addresses.
    pub fn is_link_local(&self) -> bool {
        match &self.host {
            Host::Domain(name) => name == "metadata.google.internal",
            Host::Ipv4(address) => address.is_link_local(),
            Host::Ipv6(address) => address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2],
        }
    }
}

fn checked_domain(name: &str) -> Result<String, OriginError> {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
    if name.split('.').all(is_label) { Ok(name.to_owned()) } else { Err(OriginError::HostName) }
}

/// Reads an allowlist entry. A path there would suggest a limit that nothing enforces, so it is refused.
impl FromStr for Origin {
    type Err = OriginError;

    fn from_str(text: &str) -> Result<Self, OriginError> {
        let (origin, url) = Self::split(text)?;
        let bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        if bare { Ok(origin) } else { Err(OriginError::NotBare) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.secure { "https" } else { "http" }, self.host, self.port)
    }
}

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A WebSocket begins as a request to the same origin.
        let text = if text.starts_with("ws") && text.contains("://") { text.replacen("ws", "http", 1) } else { text };
        text.parse().map_err(|error| format!("not an origin such as https://api.example.test: {error}"))
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_origin_agree() {
        for (url, origin) in [
            ("https://a.test", "https://a.test:443"),
            ("HTTPS://A.Test.:443/x?y#z", "https://a.test:443"),
            ("https://a.test:8443", "https://a.test:8443"),
            ("https://München.test", "https://xn--mnchen-3ya.test:443"),
            ("http://0x7f.1", "http://127.0.0.1:80"),
            ("https://[::ffff:192.0.2.1]", "https://192.0.2.1:443"),
            ("https://[2001:0DB8:0::5]", "https://[2001:db8::5]:443"),
        ] {
            assert_eq!(Origin::of_url(url).unwrap().to_string(), origin);
        }
    }

    #[test]
    fn ambiguous_forms_are_refused() {
        for url in [
            "https://u@a.test",
            "https://@a.test",
            "https://a.test:0",
            "https://a.test\\@b.test",
            "https://a.\ttest",
            "https:///a.test",
            "https://a..test",
            "https://*.a.test",
            "ftp://a.test",
            "a.test",
        ] {
            assert!(Origin::of_url(url).is_err(), "{url}");
        }
        assert_eq!("https://a.test/v1".parse::<Origin>(), Err(OriginError::NotBare));
    }
}
