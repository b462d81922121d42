//! The rate of `evaluate`, decided and recorded, beside that of `/healthz` on the same server, at 64 connections.
//!
//! It runs on SQLite, and under `tests/server/run cargo bench --bench serve` on that script's PostgreSQL too.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark fails by panicking, and prints its figures")]

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const CONNECTIONS: usize = 64;
const SKILLS: [usize; 2] = [100, 10_000];
const ROUNDS: u32 = 4;
const ROUND_TIME: Duration = Duration::from_secs(2);

fn grantwall(home: &Path, database: Option<&str>, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_grantwall"));
    command.args(arguments).env_clear().env("HOME", home).envs(database.map(|url| ("GRANTWALL_DATABASE", url)));
    command
}

/// Sends numbered requests until `request` has no more, and gives the time of each. Each answer must hold `expected`.
async fn load(address: &str, expected: &str, request: impl Fn(usize) -> Option<String>) -> Vec<Duration> {
    let connection = async |first: usize| {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (mut socket, mut times, mut head) = (tokio::io::BufReader::new(socket), Vec::new(), String::new());
        for request in (first..).step_by(CONNECTIONS).map_while(&request) {
            let start = Instant::now();
            socket.write_all(request.as_bytes()).await.unwrap();
            head.clear();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            socket.read_exact(&mut body).await.unwrap();
            times.push(start.elapsed());
            let body = String::from_utf8(body).unwrap();
            assert!(body.contains(expected), "{body}");
        }
        times
    };
    join_all((0..CONNECTIONS).map(connection)).await.concat()
}

async fn measure(name: &str, database: Option<&str>, skills: usize) {
    let home = tempfile::tempdir().unwrap();
    let create = ["keys", "create", "--role", "admin", "--workspace", &skills.to_string()];
    let key = grantwall(home.path(), database, &create).output().unwrap().stdout;
    let key = String::from_utf8(key).unwrap();
    let mut serve = grantwall(home.path(), database, &["serve", "--listen", "127.0.0.1:0", "--rate", "10000000"]);
    let mut server = serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address = line.rsplit('/').next().unwrap();
    let post = |path: &str, body: serde_json::Value| {
        let (key, body) = (key.trim(), body.to_string());
        let head = format!("host: {address}\r\nauthorization: Bearer {key}\r\ncontent-length: {}", body.len());
        format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n{body}")
    };
    let skill =
        |number| json!({"name": format!("s{number}"), "kind": "skill", "allowed_tools": [format!("s{number}.get")]});
    load(address, "clean", |number| (number < skills).then(|| post("/api/workspace/firewall/skills", skill(number))))
        .await;

    let call = |number| json!({"tool_name": format!("s{number}.get"), "arguments": {"id": number, "query": "open"}});
    let calls: Vec<String> = (0..skills).map(|number| post("/api/v1/firewall/evaluate", call(number))).collect();
    // The first call for each skill reads its record, and later ones remember it.
    load(address, "allow", |number| calls.get(number).cloned()).await;
    let health = vec![format!("GET /healthz HTTP/1.1\r\nhost: {address}\r\n\r\n")];
    let mut ways = [("/healthz", health, "ok", Vec::new()), ("evaluate", calls, r#""verdict":"allow""#, Vec::new())];
    // They take turns, so that a change in the machine's load falls on both.
    for _ in 0..ROUNDS {
        for (_, requests, expected, times) in &mut ways {
            let start = Instant::now();
            let request =
                |number: usize| (start.elapsed() < ROUND_TIME).then(|| requests[number % requests.len()].clone());
            times.extend(load(address, expected, request).await);
        }
    }
    server.kill().and(server.wait()).unwrap();
    let floor = ways[0].3.len() as f64;
    for (route, _, _, mut times) in ways {
        times.sort();
        let (count, slow) = (times.len() as f64, times[times.len() * 99 / 100].as_secs_f64() * 1e3);
        let rate = count / (ROUND_TIME * ROUNDS).as_secs_f64();
        println!("| {name} | {skills} | `{route}` | {rate:.0} | {slow:.1} ms | {:.3} |", count / floor);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!(
        "| Database | Skills | Route | A second | 99th percentile | Share of `/healthz`'s rate |\n|---|---|---|---|---|---|"
    );
    for skills in SKILLS {
        measure("SQLite", None, skills).await;
    }
    if let Ok(server) = std::env::var("GRANTWALL_TEST_POSTGRES") {
        for skills in SKILLS {
            measure("PostgreSQL", Some(&format!("{server}/postgres")), skills).await;
        }
    }
}
