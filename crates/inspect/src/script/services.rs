//! Client libraries of clouds, forges and databases, whose methods are judged by their verbs.

use std::sync::LazyLock;

use grantwall_core::effect::{Class, Data, Destination, EffectKind};

use super::eval::Machine;
use super::value::{Arguments, Value};
use crate::analysis::consequence;
use crate::programs::{is_one_of, judge_sql, kind_of};

const DATABASE: &str = "the database";
const SERVICES: [(&str, &str); 7] = [
    ("AWS", "boto3.*|aws-sdk.*|@aws-sdk/*"),
    ("the cloud account", "google.cloud.*|@google-cloud/*|azure.*|@azure/*|firebase_admin.*"),
    ("the cluster", "kubernetes.*|@kubernetes/*"),
    ("the forge", "github.Github|gitlab.Gitlab|@octokit/*|octokit.*"),
    ("Stripe", "stripe|stripe.*"),
    ("Slack", "slack_sdk.*|@slack/*"),
    (DATABASE, "psycopg*|pymysql.*|mysql*|asyncpg.*|sqlalchemy.create_engine|pymongo.*|redis.*|pg.*|mongodb.*"),
];

pub(super) fn service_of(symbol: &str) -> Option<&'static str> {
    // It is asked of nearly every call, so the patterns are split once.
    static PATTERNS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        SERVICES.iter().flat_map(|(service, symbols)| symbols.split('|').map(|symbols| (*service, symbols))).collect()
    });
    let fits = |pattern: &str| {
        pattern.as_bytes().first_chunk::<2>() == symbol.as_bytes().first_chunk() && is_one_of(pattern, symbol)
    };
    PATTERNS.iter().find(|(_, pattern)| fits(pattern)).map(|(service, _)| *service)
}

impl Machine<'_, '_> {
    /// Gives the credential, where the call takes one out of its client.
    pub(super) fn service_call(&mut self, name: &str, receiver: &Value, arguments: &Arguments) -> Option<Value> {
        let client = self.text(receiver);
        let made_by = |data: &Data| if let Data::Computed(symbol) = data { service_of(symbol) } else { None };
        let service = service_of(name).or_else(|| self.analysis.holes.each_source(&client).find_map(made_by))?;
        let method = name.rsplit('.').next().unwrap_or(name);
        if service == "AWS" && method == "get_credentials" {
            return Some(Value::text(self.analysis.reveal("the keys and token for amazonaws.com")));
        }
        let first_word: String = method
            .chars()
            .enumerate()
            .take_while(|(at, c)| *at == 0 || c.is_ascii_lowercase())
            .map(|(_, c)| c)
            .collect();
        let target = self.joined(arguments.all().take(1), "");
        let class = match service {
            DATABASE if is_one_of("execute*|query", method) => judge_sql(&target),
            _ => kind_of(&first_word.to_ascii_lowercase()).flatten(),
        };
        // Plain verbs are also the methods of lists and strings, and a database is often the developer's own.
        let is_telling = |class: &Class| {
            *class == Class::Destroy || (service != DATABASE && (method != first_word || name != method))
        };
        if let Some(class) = class.filter(is_telling) {
            let target = self.analysis.display(&target);
            let mut found =
                consequence(class, &format!("library.{method}"), &target, &format!("call `{method}` on `{target}`"));
            found.to = Some(Destination::Service(service.to_owned()));
            self.analysis.emit(EffectKind::Consequence(found));
        }
        None
    }
}
