//! One request: its route, its key, its limits, its answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use grantwall_core::Limits;
use grantwall_core::team::Role;
use grantwall_gate::{Caller, Gate};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Request, Response, StatusCode};
use serde_json::{Value, json};

use crate::console::{self, Credential, Doors, Front};
use crate::failure::Failure;
use crate::log::Log;
use crate::metrics::Metrics;
use crate::pool::Pool;
use crate::rate::Rates;
use crate::route::{Asked, Reply, Route};
use crate::turns::{Turns, Work};
use crate::{openapi, routes};

const BODY_TIME: Duration = Duration::from_secs(30);
const LONGEST_WAIT_SECONDS: u32 = 60;
const POLL_PAUSE: Duration = Duration::from_millis(200);
/// A larger call could hold its turn up.
const MOST_BYTES_IN_A_TURN: usize = 64 << 10;
const MOST_SIGN_IN_BYTES: u64 = 16 << 10;
const JSON: &str = "application/json";

/// What the log says of a request.
#[derive(serde::Serialize)]
struct Served<'a> {
    route: &'a str,
    ms: f64,
    status: u16,
    /// Null for a failure that is the caller's.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

pub(crate) struct Service {
    routes: Vec<Route>,
    turns: Turns<(Reply, Caller)>,
    for_agents: Pool,
    /// They have gates of their own, so that a long list never holds an agent up.
    for_people: Pool,
    limits: Limits,
    rates: Rates,
    metrics: Metrics,
    front: Front,
    doors: Doors,
    pub(crate) log: Log,
    pub(crate) is_stopping: AtomicBool,
}

fn respond(status: u16, kind: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let advice = match status {
        401 => Some((header::WWW_AUTHENTICATE, "Bearer")),
        429 | 503 => Some((header::RETRY_AFTER, "1")),
        _ => None,
    };
    response
        .headers_mut()
        .extend(headers.into_iter().chain(advice).map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// It is looked up for each request, so that revoking a key holds at once on every server.
fn identify(gate: &mut Gate, credential: &Credential) -> Result<Caller, Failure> {
    let caller = match credential {
        Credential::Key(key) => gate.caller(key)?.ok_or("its key is unknown, expired or revoked"),
        Credential::Session(secret) => gate.signed_in(secret)?.ok_or("its session has ended; sign in again"),
    };
    caller.map_err(|why| Failure::new(401, why))
}

fn check_role(role: Role, least: Role) -> Result<(), Failure> {
    let refusal = || Failure::new(403, format!("this takes the role {least}, and it came with the role {role}"));
    role.covers(least).then_some(()).ok_or_else(refusal)
}

fn enter(gate: &mut Gate, credential: &Credential, least: Role) -> Result<Caller, Failure> {
    let caller = identify(gate, credential)?;
    check_role(caller.key.role, least)?;
    gate.act_as(&caller);
    Ok(caller)
}

async fn read(body: Incoming, most: u64) -> Result<Bytes, Failure> {
    let too_large = || Failure::new(413, format!("the body is past the limit of {most} bytes (`payload_bytes`)"));
    let (is_too_large, deadline) = (body.size_hint().lower() > most, tokio::time::Instant::now() + BODY_TIME);
    if is_too_large {
        // A client that is still sending would miss the answer if its connection were closed under it.
        let mut body = body;
        tokio::spawn(tokio::time::timeout_at(deadline, async move { while let Some(Ok(_)) = body.frame().await {} }));
        return Err(too_large());
    }
    match tokio::time::timeout_at(deadline, Limited::new(body, most as usize).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Failure::new(400, "the body was cut short")),
        Err(_) => Err(Failure::new(408, format!("the body did not come within {} s", BODY_TIME.as_secs()))),
    }
}

impl Service {
    pub(crate) fn new(
        turns: Turns<(Reply, Caller)>,
        [for_agents, for_people]: [Pool; 2],
        limits: Limits,
        rate: u32,
        (front, doors): (Front, Doors),
        log: Log,
    ) -> Self {
        let (rates, metrics, is_stopping) = (Rates::new(rate), Metrics::default(), false.into());
        Self {
            routes: routes::all(),
            turns,
            for_agents,
            for_people,
            limits,
            rates,
            metrics,
            front,
            doors,
            log,
            is_stopping,
        }
    }

    pub(crate) async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let path = request.uri().path();
        let path = path.strip_suffix('/').unwrap_or(path).to_owned();
        let plain = match (request.method().as_str(), path.as_str()) {
            ("GET" | "HEAD", "/healthz") => Ok((JSON, r#"{"status":"ok"}"#.to_owned())),
            ("GET" | "HEAD", "/readyz") => self.readiness().await,
            ("GET", "/openapi.json") => Ok((JSON, openapi::document(&self.routes).to_string())),
            ("GET", "/metrics") => self.metrics(&request).await,
            (_, console::SIGN_IN) => return self.sign_in(request).await,
            ("GET" | "HEAD", path) if let Some(asset) = console::asset(path) => return self.asset(&request, asset),
            _ => return self.routed(&path, request).await,
        };
        plain.map_or_else(
            |failure| respond(failure.status, JSON, failure.json().to_string()),
            |(kind, body)| respond(200, kind, body),
        )
    }

    fn asset(&self, request: &Request<Incoming>, (kind, text): (&'static str, &str)) -> Response<Full<Bytes>> {
        let mut response = match self.front.origin(request.headers()) {
            Ok(_) => respond(200, kind, text.to_owned()),
            Err(failure) => respond(failure.status, "text/plain; charset=utf-8", failure.message),
        };
        let headers =
            console::HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        response.headers_mut().extend(headers);
        response
    }

    async fn sign_in(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, body) = request.into_parts();
        let admitted = match read(body, MOST_SIGN_IN_BYTES).await {
            Ok(body) => {
                self.doors.answer(&self.front, &self.for_people, head.method.as_str(), &head.headers, &body).await
            }
            Err(failure) => Err(failure),
        };
        let (status, (body, cookies)) =
            admitted.map_or_else(|failure| (failure.status, (failure.json(), Vec::new())), |it| (200, it));
        let route = format!("{} {}", head.method, console::SIGN_IN);
        self.log.write(
            if status >= 500 { "error" } else { "info" },
            json!({"route": route, "status": status, "error": body["error"]["message"]}),
        );
        let mut response = respond(status, JSON, body.to_string());
        for cookie in cookies.into_iter().filter_map(|cookie| HeaderValue::try_from(cookie).ok()) {
            response.headers_mut().append(header::SET_COOKIE, cookie);
        }
        response
    }

    /// It needs no key, so it does not say why.
    async fn readiness(&self) -> Result<(&'static str, String), Failure> {
        let is_ready = !self.is_stopping.load(Ordering::Relaxed)
            && self.for_people.run(|gate| Ok(gate.check_ready()?)).await.is_ok();
        is_ready
            .then(|| (JSON, r#"{"status":"ready"}"#.to_owned()))
            .ok_or_else(|| Failure::new(503, "it cannot record a call now"))
    }

    fn metrics(
        &self,
        request: &Request<Incoming>,
    ) -> impl Future<Output = Result<(&'static str, String), Failure>> + use<'_> {
        let token = self.front.credential(request.headers(), false);
        async move {
            let token = token?;
            self.for_people.run(move |gate| enter(gate, &token, Role::Member)).await?;
            Ok(("text/plain; version=0.0.4", self.metrics.text()))
        }
    }

    async fn routed(self: Arc<Self>, path: &str, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let started = Instant::now();
        let fitting =
            || self.routes.iter().enumerate().filter_map(|(index, route)| Some((index, route, route.fits(path)?)));
        let Some((index, route, id)) = fitting().find(|(_, route, _)| route.method == request.method()) else {
            let methods = fitting().map(|(_, route, _)| route.method).collect::<Vec<_>>().join(", ");
            let failure = match methods.as_str() {
                "" => Failure::new(404, "there is no such route; /openapi.json lists them"),
                methods => Failure::new(405, format!("this route takes {methods}")),
            };
            let mut response = respond(failure.status, JSON, failure.json().to_string());
            response.headers_mut().extend(HeaderValue::try_from(methods).ok().map(|methods| (header::ALLOW, methods)));
            return response;
        };
        let token = self.front.credential(request.headers(), !route.path.starts_with("/api/v1/"));
        let digest = token.as_ref().ok().map(Credential::digest);
        let handled = async { self.handle(index, id, token?, request, started).await }.await;
        let (name, time) = (format!("{} {}", route.method, route.path), started.elapsed());
        let (status, body, caller, error) = match handled {
            Ok((caller, body)) => (200, body, Some(caller), None),
            Err(failure) => {
                let (body, holder) = (failure.json(), digest.and_then(|digest| self.rates.holder(digest)));
                (failure.status, body, holder, Some((failure.status >= 500).then_some(failure.message)))
            }
        };
        let (workspace, key) = caller.map(|Caller { workspace, key }| (workspace, key.id)).unzip();
        let line = Served { route: &name, ms: time.as_secs_f64() * 1e3, status, error, workspace, key };
        self.metrics.count(&name, status, body["verdict"].as_str().filter(|_| route.path.ends_with("/evaluate")), time);
        // An open console asks for it every two seconds.
        if status != 200 || !route.path.ends_with("/pulse") {
            self.log.write(if status >= 500 { "error" } else { "info" }, line);
        }
        respond(status, JSON, serde_json::to_string(&body).unwrap_or_default())
    }

    async fn handle(
        self: &Arc<Self>,
        index: usize,
        id: &str,
        token: Credential,
        request: Request<Incoming>,
        started: Instant,
    ) -> Result<(Caller, Value), Failure> {
        let least = self.routes[index].least;
        let is_agents = self.routes[index].path.starts_with("/api/v1/firewall");
        let (pool, digest) = (if is_agents { &self.for_agents } else { &self.for_people }, token.digest());
        // No body is read for a key that has never proved valid.
        let workspace = match self.rates.spend(digest)? {
            Some(workspace) => workspace,
            None => {
                let token = token.clone();
                let caller = pool.run(move |gate| identify(gate, &token)).await?;
                self.rates.admit(digest, caller.clone());
                check_role(caller.key.role, least).map(|()| caller.workspace)?
            }
        };
        let query: Arc<str> = request.uri().query().unwrap_or_default().into();
        let body = read(request.into_body(), self.limits.payload_bytes).await?;
        let shares_turn = is_agents && self.routes[index].method == "POST" && body.len() <= MOST_BYTES_IN_A_TURN;
        let (service, id) = (self.clone(), id.to_owned());
        let work: Work<_> = Arc::new(move |gate| {
            let caller = enter(gate, &token, least)?;
            let is_console = matches!(token, Credential::Session(_));
            let (role, limits) = (caller.key.role, service.limits);
            let asked = Asked { id: id.clone(), query: &*query, body: &*body, role, is_console, limits };
            Ok(((service.routes[index].handler)(gate, asked)?, caller))
        });
        loop {
            let shared = if shares_turn { Some(self.turns.run(workspace, work.clone()).await) } else { None };
            let work = work.clone();
            let (reply, caller) =
                match shared.filter(|it| !it.as_ref().is_err_and(|failure| failure.needs_own_transaction)) {
                    Some(answered) => answered,
                    None => pool.run(move |gate| work(gate)).await,
                }?;
            if let Some((afterwards, caller)) = reply.afterwards.map(|afterwards| (afterwards, caller.clone())) {
                // If the queue is full, the package's next call brings this work again.
                let _ = self.for_people.push(move |gate| {
                    gate.act_as(&caller);
                    afterwards(gate);
                });
            }
            if started.elapsed().as_secs() >= reply.wait.min(LONGEST_WAIT_SECONDS).into()
                || self.is_stopping.load(Ordering::Relaxed)
            {
                return Ok((caller, reply.body));
            }
            tokio::time::sleep(POLL_PAUSE).await;
        }
    }
}
