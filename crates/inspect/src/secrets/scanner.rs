//! One pass over the words of a text, looking at what follows each.

use std::ops::Range;

use super::values::{is_likely, is_placeholder, is_reference, is_secret_name};
use super::{Match, shapes, sieve};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// Enough to stop a call for.
    Likely,
    /// Enough to hide.
    Possible,
}

/// Programs with short or plainly named flags that take a password.
const PASSWORD_FLAGS: &[(&str, &str)] = &[
    ("curl", "-u --user -U --proxy-user -b"),
    ("http", "-a --auth"),
    ("sshpass", "-p"),
    ("login", "-p"),
    ("mongosh", "-p"),
    ("redis-cli", "-a --pass"),
    ("sqlcmd", "-P"),
];
const MYSQL_CLIENTS: &[&str] = &["mysql", "mysqldump", "mysqladmin", "mariadb"];

/// Each other word that [`Scanner::at_word`] acts on holds one of these, or is followed by it.
pub(super) const CLUES: &str = "curl http shpa ogin gosh dis- sql iadb -BEG bear :// sig BY ";

pub(super) fn flag_takes_secret(program: &str, flag: &str) -> bool {
    flag.starts_with('-')
        && ((is_secret_name(flag) && !flag.contains('='))
            || PASSWORD_FLAGS
                .iter()
                .any(|(name, flags)| *name == program && flags.split(' ').any(|known| known == flag)))
}

pub(super) fn is_attached_password(program: &str, word: &str) -> bool {
    word.len() > 2
        && ((word.starts_with("-p") && MYSQL_CLIENTS.contains(&program))
            || (word.starts_with("-u") && program == "curl"))
}

const IS_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        byte += 1;
    }
    table
};

pub(super) fn scan(text: &str, reach: Reach) -> Vec<Match> {
    scan_near(text, reach, sieve::next_clue)
}

fn scan_near(text: &str, reach: Reach, next_clue: impl Fn(&[u8]) -> Option<usize>) -> Vec<Match> {
    let mut scanner = Scanner { text, reach, program: "", examined: 0 };
    let bytes = text.as_bytes();
    let is_word = |byte: &u8| IS_WORD[usize::from(*byte)];
    let mut matches = Vec::new();
    let (mut at, mut past_clue) = (0, 0);
    while at < bytes.len() {
        if at >= past_clue && scanner.program.is_empty() {
            let Some(distance) = next_clue(&bytes[at..]) else { break };
            past_clue = at + distance + 1;
            at += bytes[at..at + distance].iter().rposition(|byte| !is_word(byte)).unwrap_or(0);
        }
        let byte = &bytes[at];
        if !is_word(byte) {
            if matches!(byte, b'|' | b';') || (*byte == b'\n' && !text[..at].ends_with('\\')) {
                scanner.program = "";
            }
            // An escaped line break, as JSON spells it, is no part of the next word.
            at += if *byte == b'\\' && matches!(bytes.get(at + 1), Some(b'n' | b't')) { 2 } else { 1 };
            continue;
        }
        let end = at + bytes[at..].iter().take_while(|b| is_word(b)).count();
        let found = scanner.may_matter(&bytes[at..end], &bytes[end..]).then(|| scanner.at_word(at..end)).flatten();
        at = found.as_ref().map_or(end, |found| found.range.end.max(end));
        matches.extend(found);
    }
    matches
}

struct Scanner<'a> {
    text: &'a str,
    reach: Reach,
    /// The last program on this line that has a password flag of its own.
    program: &'a str,
    /// Where the last unquoted value ended. Looking no earlier keeps `key=key=key=…` linear.
    examined: usize,
}

impl Scanner<'_> {
    /// Passes over the plain words of prose and code, which are nearly all.
    fn may_matter(&self, word: &[u8], rest: &[u8]) -> bool {
        let is_followed_plainly = match rest {
            [b' ', next, ..] => {
                next.is_ascii_alphanumeric()
                    && !self.text[..self.text.len() - rest.len() - word.len()].ends_with("set ")
            }
            [next, ..] => !matches!(next, b' ' | b'\t' | b':' | b'=' | b'\\' | b'"' | b'\'' | b']'),
            [] => false,
        };
        let is_program =
            || PASSWORD_FLAGS.iter().map(|(name, _)| name).chain(MYSQL_CLIENTS).any(|name| name.as_bytes() == word);
        !is_followed_plainly
            || word.len() >= 10
            || word[0] == b'-'
            || word.eq_ignore_ascii_case(b"bearer")
            || is_program()
    }

    fn at_word(&mut self, range: Range<usize>) -> Option<Match> {
        let (word, rest) = (&self.text[range.clone()], &self.text[range.end..]);
        if word.ends_with("-----BEGIN") {
            return self.private_key(range.end - "-----BEGIN".len());
        }
        let token = word.trim_end_matches('.');
        if let Some(kind) = shapes::kind_of(token) {
            return Some(Match { kind, range: range.start..range.start + token.len() });
        }
        // A token may be one label of a host's or a file's name. The whole name is hidden, since it may hold more.
        if token.len() > shapes::SHORTEST
            && token.contains('.')
            && let Some(kind) = token.split('.').find_map(shapes::kind_of)
        {
            return Some(Match { kind, range: range.start..range.start + token.len() });
        }
        if rest.starts_with("://") {
            return self.url(range.end + 3);
        }
        if range.start < self.examined {
            return None;
        }
        if let Some(start) = self.after_separator(range.end) {
            let is_query_key =
                matches!(word, "key" | "sig" | "X-Amz-Signature") && self.text[..range.start].ends_with(['?', '&']);
            if is_query_key || is_secret_name(word) {
                return self.value(start, "a password or key");
            }
        }
        if is_attached_password(self.program, word) {
            return self.value(range.start + 2, "a password");
        }
        if word == "-p" && rest.starts_with(['\'', '"']) && MYSQL_CLIENTS.contains(&self.program) {
            return self.value(range.end, "a password");
        }
        if !rest.starts_with(' ') {
            return None;
        }
        let next = self.skip(range.end, b" ");
        if word.eq_ignore_ascii_case("bearer") {
            // In prose an ordinary word follows.
            return self
                .value(next, "a bearer token")
                .filter(|found| found.range.len() >= 12 || is_likely(&self.text[found.range.clone()]));
        }
        let is_setting = self.text[..range.start].ends_with("set ") && word.contains('_') && is_secret_name(word);
        let is_sql = matches!(word, "PASSWORD" | "password" | "BY")
            && rest.starts_with(" '")
            && (word != "BY" || self.text[..range.start].ends_with("IDENTIFIED "));
        if (is_setting || is_sql || flag_takes_secret(self.program, word)) && !self.text[next..].starts_with('-') {
            return self.value(next, "a password or key");
        }
        if MYSQL_CLIENTS.contains(&word) || PASSWORD_FLAGS.iter().any(|(name, _)| *name == word) {
            self.program = word;
        }
        None
    }

    fn skip(&self, from: usize, bytes: &[u8]) -> usize {
        from + self.text.as_bytes()[from..].iter().take_while(|b| bytes.contains(b)).count()
    }

    /// Where the value starts in `key=`, `key: `, `"key": `, `['key'] = ` and `key => `.
    fn after_separator(&self, key_end: usize) -> Option<usize> {
        let at = self.skip(self.skip(key_end, b"\\\"']"), b" \t");
        let length = match &self.text.as_bytes()[at..] {
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b':', b'=', ..] | [b'=', b'>', ..] => 2,
            [b'=', b' ', ..] if at == key_end => return None,
            [b'=' | b':', ..] => 1,
            _ => return None,
        };
        Some(self.skip(at + length, b" \t"))
    }

    fn value(&mut self, start: usize, kind: &'static str) -> Option<Match> {
        let rest = &self.text[start..];
        let quote = ["\"", "'", "\\\""].into_iter().find(|quote| rest.starts_with(quote));
        let mut start = start + quote.map_or(0, str::len);
        for scheme in ["bearer ", "basic ", "token "] {
            if self.text.get(start..start + scheme.len()).is_some_and(|word| word.eq_ignore_ascii_case(scheme)) {
                start += scheme.len();
            }
        }
        let rest = &self.text[start..];
        let length = match quote {
            Some(quote) => quoted_length(rest, quote),
            None => rest.find(|c: char| c.is_whitespace() || "\"'`,;&|)}<>\\".contains(c)).unwrap_or(rest.len()),
        };
        let value = &rest[..length];
        if quote.is_none() {
            self.examined = start + length;
        }
        let is_code = quote.is_none() && (value.contains(['(', '[']) || value.starts_with("process.env."));
        (!is_code && self.accepts(value)).then_some(Match { kind, range: start..start + length })
    }

    fn accepts(&self, value: &str) -> bool {
        !value.is_empty() && !is_reference(value) && (self.reach == Reach::Possible || is_likely(value))
    }

    fn url(&self, start: usize) -> Option<Match> {
        let rest = &self.text[start..];
        for hook in ["hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot"] {
            if let Some(path) = rest.strip_prefix(hook) {
                let length = path.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"/_-:".contains(b)).count();
                let start = start + hook.len();
                // It is the address of the request that holds it, so it is hidden but is no leak.
                return (self.reach == Reach::Possible && length >= 20)
                    .then_some(Match { kind: "a webhook's key", range: start..start + length });
            }
        }
        let authority = rest.split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let (user_info, _) = authority.rsplit_once('@')?;
        let password = user_info.split_once(':').map_or(user_info, |(_, password)| password);
        let is_meant_as_secret = password.len() < user_info.len() || is_likely(password);
        let end = start + user_info.len();
        (is_meant_as_secret && self.accepts(password))
            .then_some(Match { kind: "a password in a URL", range: end - password.len()..end })
    }

    /// The header alone counts. The match runs over the body to the closing line.
    fn private_key(&self, start: usize) -> Option<Match> {
        let rest = &self.text[start..];
        let label = rest[10..rest.floor_char_boundary(60).max(10)].split_once("-----")?.0;
        if !label.contains("PRIVATE KEY") {
            return None;
        }
        let body = &rest[label.len() + 15..];
        let is_body = |c: char| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "+/=\\:,-".contains(c);
        let ends_here = |&(at, c): &(usize, char)| !is_body(c) || body[at..].starts_with("-----");
        let mut length = body.char_indices().find(ends_here).map_or(body.len(), |(at, _)| at);
        if self.reach == Reach::Likely
            && (body[length..].starts_with("...") || (length < 64 && is_placeholder(&body[..length])))
        {
            return None;
        }
        if body[length..].starts_with(&format!("-----END{label}-----")) {
            length += label.len() + 13;
        }
        Some(Match { kind: "a private key", range: start..start + label.len() + 15 + length })
    }
}

fn quoted_length(text: &str, quote: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() && bytes[at] != b'\n' && !bytes[at..].starts_with(quote.as_bytes()) {
        at += if bytes[at] == b'\\' && bytes.get(at + 1).is_some_and(|next| b"\\\"".contains(next)) { 2 } else { 1 };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sieve_hides_no_match() {
        let names = "token API_KEY password passwd passphrase dbSecret apikey Authorization credentials cookie mnemonic \
            db_pass db_pwd gh_pat basic_auth sentry_dsn secret_key_base ?key &sig ?X-Amz-Signature Bearer PASSWORD --token";
        let mut leads: Vec<String> = names.split(' ').map(String::from).collect();
        leads.extend(["IDENTIFIED BY", "set a_token", "x://me", "-----BEGIN PRIVATE KEY-----"].map(String::from));
        leads.extend(PASSWORD_FLAGS.iter().map(|(program, flags)| format!("{program} \\\n one {}", &flags[..2])));
        leads.extend(MYSQL_CLIENTS.iter().map(|program| format!("{program} one -p")));
        leads.extend(shapes::SHAPES.iter().flat_map(|(_, prefixes, _)| prefixes.split(' ')).map(String::from));
        for lead in leads {
            let mut found = 0;
            for before in ["", "plain words\\n", "é, by the "] {
                for between in ["", "=", ":", "\": \"", " ", " '"] {
                    for value in
                        ["Q7W3E9R1T5Y8U2I4".to_owned(), "a1B2c3".repeat(9), "a1B2c3D4e5F6g7H8.".repeat(2) + "i9J0k1L2"]
                    {
                        let text = format!("{before}{lead}{between}{value}@host and more").repeat(2);
                        let unsieved = scan_near(&text, Reach::Possible, |_| Some(0));
                        assert_eq!(scan(&text, Reach::Possible), unsieved, "{text}");
                        found += unsieved.len();
                    }
                }
            }
            assert!(found > 0, "{lead}");
        }
    }
}
