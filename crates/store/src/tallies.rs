//! How many calls had each verdict by each rule, in each hour and each UTC day. Archiving entries leaves them.

use std::collections::BTreeMap;

use grantwall_core::policy::Verdict;
use grantwall_core::text::shorten;
use jiff::Timestamp;

use crate::value::Value;
use crate::{Error, Row, Tx};

const PERIODS_IN_HOURS: [i64; 2] = [1, 24];
const MOST_RULE_CHARACTERS: usize = 200;

/// What a call is counted as.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tally {
    pub verdict: Verdict,
    /// The verdict was not enforced, and the call is also counted under the one that was.
    pub is_shadow: bool,
    /// Empty for what was allowed.
    pub rule: String,
}

impl Tally {
    pub(crate) fn of(row: &Row) -> impl Iterator<Item = Self> {
        let named = |rule: &str| shorten(rule, MOST_RULE_CHARACTERS).into_owned();
        let rule = if row.verdict == Verdict::Allow { String::new() } else { named(&row.rule) };
        let shadowed = row.decision.shadow_verdict().zip(row.decision.shadowed.first());
        let shadowed = shadowed.map(|(verdict, concern)| Self { verdict, is_shadow: true, rule: named(&concern.rule) });
        [Self { verdict: row.verdict, is_shadow: false, rule }].into_iter().chain(shadowed)
    }
}

fn end_hour(time: Timestamp, hours: i64) -> i64 {
    (time.as_second().div_euclid(hours * 3_600) + 1) * hours
}

impl Tx<'_> {
    pub(crate) fn send_tallies(&self, counted: Vec<(Timestamp, Tally)>) -> Result<(), Error> {
        let mut sums: BTreeMap<_, i64> = BTreeMap::new();
        for (at, tally) in &counted {
            for hours in PERIODS_IN_HOURS {
                *sums.entry((end_hour(*at, hours), hours, tally)).or_default() += 1;
            }
        }
        let row = |((end, hours, tally), calls): ((i64, i64, &Tally), i64)| {
            let [end, hours, calls] = [end, hours, calls].map(|number| Value::Integer(Some(number)));
            vec![
                end,
                hours,
                tally.verdict.to_string().into(),
                Value::Flag(Some(tally.is_shadow)),
                tally.rule.clone().into(),
                calls,
            ]
        };
        let add = " ON CONFLICT (workspace, end_hour, hours, verdict, is_shadow, rule) DO UPDATE SET calls = tallies.calls + excluded.calls";
        self.send_rows("tallies", &sums.into_iter().map(row).collect::<Vec<_>>(), add)
    }

    /// Of the period of 1 or 24 `hours` that `time` is in.
    pub fn tallies(&self, time: Timestamp, hours: i64) -> Result<Vec<(Tally, i64)>, Error> {
        let sql =
            "SELECT verdict, is_shadow, rule, calls FROM tallies WHERE workspace = ?1 AND end_hour = ?2 AND hours = ?3";
        self.rows(sql, &[&end_hour(time, hours), &hours], |row| {
            let verdict = serde_json::from_value(row.get::<String>(0)?.into())?;
            Ok((Tally { verdict, is_shadow: row.get(1)?, rule: row.get(2)? }, row.get(3)?))
        })
    }
}
