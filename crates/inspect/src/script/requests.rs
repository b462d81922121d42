//! HTTP clients and sockets in scripts.

use grantwall_core::effect::Destination;

use super::eval::Machine;
use super::syntax::Str;
use super::value::{Arguments, Handle, Value};
use crate::analysis::values::{SEPARATOR, SPLIT};
use crate::programs::{is_one_of, method_writes};

pub(super) const VERBS: &str = "get|head|options|post|put|patch|delete|request|stream";

impl Machine<'_, '_> {
    pub(super) fn network_call(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let (module, function) = name.rsplit_once('.').unwrap_or((name, "fetch"));
        Some(match (module, function) {
            (
                "requests" | "httpx" | "aiohttp" | "urllib3" | "axios" | "urllib.request",
                "Session" | "session" | "Client" | "AsyncClient" | "ClientSession" | "PoolManager" | "create",
            ) => Value::Handle(Handle::Client, self.argument(arguments, usize::MAX, "base_url|baseURL")),
            ("http.client", "HTTPSConnection" | "HTTPConnection") => Value::Handle(
                Handle::Client,
                format!(
                    "{}://{}",
                    if function.starts_with("HTTPS") { "https" } else { "http" },
                    self.argument(arguments, 0, "host")
                )
                .into(),
            ),
            ("http" | "https", "get" | "request") => {
                let host = self.argument(arguments, usize::MAX, "hostname|host");
                let url = if host.is_empty() {
                    self.argument(arguments, 0, "")
                } else {
                    format!("{module}://{host}{}", self.argument(arguments, usize::MAX, "path")).into()
                };
                let (method, headers) =
                    (self.argument(arguments, usize::MAX, "method"), self.argument(arguments, usize::MAX, "headers"));
                let answer = self.analysis.http(&url, &headers, !method.is_empty() && method_writes(&method));
                self.call_back(arguments, &Value::text(answer));
                self.socket(&url)
            }
            ("urllib.request", "Request") => {
                self.client_request("", "urlopen", arguments);
                Value::Handle(Handle::Request, self.argument(arguments, 0, "url"))
            }
            ("urllib.request" | "urllib2", "urlopen") => self.client_request("", function, arguments),
            ("urllib.request" | "urllib", "urlretrieve") => {
                let (url, file) = (self.argument(arguments, 0, "url"), self.argument(arguments, 1, "filename"));
                let answer = self.analysis.http(&url, "", false);
                self.analysis.write(&file, &answer, false);
                Value::Text(file)
            }
            ("requests" | "httpx" | "axios" | "got" | "ky" | "superagent" | "undici" | "fetch", _)
                if function == "fetch" || is_one_of(VERBS, function) =>
            {
                self.client_request("", function, arguments)
            }
            ("net" | "tls", "createServer") if arguments.all().any(|given| matches!(given, Value::Function(_))) => {
                self.accepted()
            }
            // A stream comes as its reading and its writing end.
            ("asyncio", "open_connection") => {
                let stream = self.connect(arguments);
                Value::Pairs([stream.clone(), stream].into())
            }
            ("asyncio", "start_server") | ("websockets", "serve") => self.accepted(),
            ("socket", "socket" | "create_server") | ("net" | "dgram", "Socket" | "createSocket") => {
                Value::Handle(Handle::Socket, Str::default())
            }
            ("socket", "create_connection")
            | ("net" | "tls", "connect" | "createConnection")
            | ("smtplib" | "ftplib", "SMTP" | "SMTP_SSL" | "FTP")
            | ("WebSocket" | "ws", "fetch")
            | ("telnetlib", "Telnet")
            | ("websocket", "create_connection")
            | ("websockets", "connect") => self.connect(arguments),
            ("socket", "gethostbyname" | "getaddrinfo") | ("dns", "lookup" | "resolve" | "resolve4" | "resolveTxt") => {
                let host = self.argument(arguments, 0, "host");
                Value::text(self.analysis.request(self.analysis.destination(&host), &host, false))
            }
            ("os", "dup2") => {
                if let Some(socket @ Value::Handle(Handle::Socket, _)) = arguments.positional.first() {
                    self.fields.insert("0".into(), socket.clone());
                }
                Value::default()
            }
            _ => return None,
        })
    }

    pub(super) fn client_request(&mut self, base: &str, function: &str, arguments: &Arguments) -> Value {
        let names_method = matches!(function, "request" | "stream")
            && arguments.positional.len() + usize::from(arguments.option("url").is_some()) > 1;
        let at = usize::from(names_method);
        let path = self.argument(arguments, at, "url");
        let url = if base.is_empty() || crate::analysis::network::is_url(&path) {
            path
        } else {
            format!("{base}/{}", path.trim_start_matches('/')).into()
        };
        let method = match function {
            "get" | "head" | "options" | "post" | "put" | "patch" | "delete" => function.to_owned(),
            _ => self.argument(arguments, if names_method { 0 } else { usize::MAX }, "method").into(),
        };
        let is_body = |value: &&Value| **value != Value::default();
        let has_body = arguments.option("data|json|body|files|content").filter(is_body).is_some()
            || (function == "urlopen" && arguments.positional.get(1).filter(is_body).is_some());
        let sends = has_body
            || self.analysis.holes.variants(&method).iter().any(|method| !method.is_empty() && method_writes(method));
        let named = arguments
            .named
            .iter()
            .filter(|(key, _)| !is_one_of("timeout|verify|method|url", key))
            .map(|(_, value)| value);
        let options = arguments
            .positional
            .iter()
            .enumerate()
            .filter(|(index, value)| *index > at || matches!(value, Value::Map(_)))
            .map(|(_, value)| value);
        let payload = self.joined(options.chain(named), "\n");
        match arguments.positional.first() {
            // Making the request object has recorded it already.
            Some(Value::Handle(Handle::Request, _)) if !sends => {
                let to = self.analysis.destination(&self.analysis.holes.variants(&url).pop().unwrap_or_default());
                Value::text(self.analysis.answer(&to))
            }
            _ => Value::text(self.analysis.http(&url, &payload, sends)),
        }
    }

    pub(super) fn connect(&mut self, arguments: &Arguments) -> Value {
        let listed = self.joined(
            arguments
                .positional
                .iter()
                .filter(|value| !matches!(value, Value::Map(_)))
                .chain(arguments.option("host"))
                .chain(arguments.option("port")),
            SEPARATOR,
        );
        let (ports, hosts): (Vec<&str>, Vec<&str>) = listed.split(SPLIT).partition(|part| part.parse::<u16>().is_ok());
        let address = [hosts.first().copied().or(Some("localhost")), ports.first().copied()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(":");
        self.analysis.request(self.analysis.destination(&address), "", false);
        let socket = self.socket(&address);
        self.opened(socket)
    }

    /// A connection that another machine makes to this one.
    pub(super) fn accepted(&mut self) -> Value {
        let connection = self.analysis.connection(&Destination::Unknown("whoever connects".to_owned()));
        self.opened(Value::Handle(Handle::Socket, connection.into()))
    }

    fn opened(&mut self, socket: Value) -> Value {
        let connection = self.text(&socket);
        self.fields.insert("open socket".into(), Value::Text(connection));
        self.join_shell_and_socket();
        socket
    }

    fn socket(&mut self, address: &str) -> Value {
        let address = self.analysis.holes.variants(address).pop().unwrap_or_default();
        Value::Handle(Handle::Socket, self.analysis.connection(&self.analysis.destination(&address)).into())
    }
}
