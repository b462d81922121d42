//! Tells names and values that are secret from those that only stand near one.

/// Each name that [`is_secret_name`] accepts holds one of these.
pub(super) const NAME_CLUES: &str = "toke key pass ecre auth cred okie mnem pwd pat dsn";

/// Whether a variable, key or flag of this name holds a secret: `API_KEY`, `dbPassword`, `--access-token`.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    if name.len() > 96 || !name.is_ascii() {
        return false;
    }
    let (before, last) = split_last_word(name);
    let (_, qualifier) = split_last_word(before);
    let is = |word: &str, list: &[&str]| list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let ends =
        |suffix: &str| last.len() >= suffix.len() && last[last.len() - suffix.len()..].eq_ignore_ascii_case(suffix);
    if ends("token") {
        return !is(qualifier, NOT_SECRET_TOKENS);
    }
    if is(last, &["key"]) {
        let is_variable = !qualifier.is_empty() && !name.contains(|c: char| c.is_ascii_lowercase());
        return is(qualifier, SECRET_KEYS) || (is_variable && !is(qualifier, NOT_SECRET_KEYS));
    }
    ["password", "passwd", "passphrase", "secret", "apikey", "secretkey", "accesskey", "privatekey"]
        .into_iter()
        .any(ends)
        || is(last, &["authorization", "credential", "credentials", "cookie", "mnemonic"])
        || (is(last, &["pass", "pwd", "pat", "auth", "dsn"])
            && !qualifier.is_empty()
            && !is(qualifier, NOT_SECRET_PASSES))
        || (is(last, &["base", "id"]) && is(qualifier, &["key"]) && is_secret_name(before))
}

const SECRET_KEYS: &[&str] = &[
    "api",
    "secret",
    "access",
    "private",
    "auth",
    "signing",
    "encryption",
    "master",
    "license",
    "account",
    "client",
    "app",
    "service",
    "role",
    "subscription",
    "admin",
    "deploy",
    "session",
];
const NOT_SECRET_KEYS: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "primary",
    "foreign",
    "sort",
    "cache",
    "partition",
    "idempotency",
    "storage",
    "project",
    "issue",
    "object",
    "s3",
    "hash",
    "config",
    "state",
    "meta",
    "row",
    "group",
    "space",
];
const NOT_SECRET_TOKENS: &[&str] = &[
    "page",
    "next",
    "max",
    "per",
    "eos",
    "bos",
    "pad",
    "unk",
    "mask",
    "continuation",
    "cancellation",
    "design",
    "sync",
];
const NOT_SECRET_PASSES: &[&str] =
    &["first", "second", "render", "proxy", "test", "tests", "must", "no", "skip", "use"];

/// Splits at the last `_`, `-`, `.` or change to upper case.
fn split_last_word(name: &str) -> (&str, &str) {
    let name = name.trim_end_matches(['_', '-', '.']);
    let bytes = name.as_bytes();
    let starts_word = |at: usize| {
        !bytes[at - 1].is_ascii_alphanumeric() || (bytes[at].is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase())
    };
    name.split_at((1..bytes.len()).rfind(|&at| starts_word(at)).unwrap_or(0))
}

/// A reference to a value that is kept elsewhere, or a mask over one.
pub(super) fn is_reference(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|rest| {
        rest.starts_with(['{', '('])
            || rest.starts_with("env:")
            || rest.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
            || rest.bytes().all(|b| b.is_ascii_lowercase() || b == b'_')
    });
    is_variable
        || value.starts_with(['{', '<', '[', '`', '*', '(', '…'])
        || value.starts_with("\\$")
        || (value.starts_with('%') && (value.ends_with(['%', 's'])))
        || ["true", "false", "null", "none", "nil", "undefined"].iter().any(|word| word.eq_ignore_ascii_case(value))
}

pub(super) fn is_placeholder(value: &str) -> bool {
    const MARKS: &[&str] = &[
        "example",
        "your",
        "xxxx",
        "....",
        "changeme",
        "change-me",
        "change_me",
        "placeholder",
        "redacted",
        "dummy",
        "sample",
        "replace",
        "insert",
        "fake",
        "000000",
        "-here",
        "_here",
        "${",
        "{{",
    ];
    let head = value[..value.floor_char_boundary(128)].to_ascii_lowercase();
    value.ends_with("...") || MARKS.iter().any(|mark| head.contains(mark))
}

/// Generated text switches between digits and letters, or between cases, far more often than names do.
pub(super) fn is_random(value: &str) -> bool {
    let head = &value.as_bytes()[..value.len().min(128)];
    let pairs = || head.iter().zip(&head[1.min(head.len())..]);
    let digit_edges = pairs()
        .filter(|(a, b)| {
            a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a.is_ascii_digit() != b.is_ascii_digit()
        })
        .count();
    let humps = pairs().filter(|(a, b)| a.is_ascii_lowercase() && b.is_ascii_uppercase()).count();
    digit_edges >= 3 || (digit_edges + humps >= 4 && (digit_edges + humps) * 6 >= head.len())
}

/// Whether the value of a secret-named key is likely a real secret, and no word, path, placeholder or code.
pub(super) fn is_likely(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_strong_password = value.len() >= 12
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_alphabetic)
        && (value.len() >= 16 && !value.contains(['_', '.', '-', '/']) || value.contains(['!', '@', '#', '%', '^']));
    value.len() >= 8
        && value.is_ascii()
        && !value.contains([' ', '(', '[', '{', '\\'])
        && !value.contains("://")
        && !value.starts_with(['/', '~', '.'])
        && !is_placeholder(value)
        && (is_random(value) || is_strong_password)
}
