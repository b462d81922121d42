//! Values on their way into a statement and out of a row, the same for both databases.

use std::borrow::Cow;

use crate::Error;

/// PostgreSQL must know the type of a null too.
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Flag(Option<bool>),
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(Some(without_nul(text.into())))
    }
}

impl Value<'_> {
    pub(crate) fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { *number } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { text.as_deref() } else { None }
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        if let Self::Flag(flag) = self { *flag } else { None }
    }
}

pub(crate) trait Param {
    fn value(&self) -> Value<'_>;
}

pub(crate) type Params<'a> = &'a [&'a dyn Param];

/// PostgreSQL's text cannot hold a NUL.
fn without_nul(text: Cow<str>) -> Cow<str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text }
}

fn text(text: Option<&str>) -> Value<'_> {
    Value::Text(text.map(|text| without_nul(text.into())))
}

macro_rules! params {
    ($($kind:ty => |$it:ident| $value:expr;)*) => {$(
        impl Param for $kind {
            fn value(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )*};
}

params! {
    i64 => |it| Value::Integer(Some(*it));
    u32 => |it| Value::Integer(Some((*it).into()));
    Option<i64> => |it| Value::Integer(*it);
    bool => |it| Value::Flag(Some(*it));
    &str => |it| text(Some(it));
    String => |it| text(Some(it));
    Cow<'_, str> => |it| text(Some(it));
    Option<&str> => |it| text(*it);
    Option<String> => |it| text(it.as_deref());
}

impl<T: Param> Param for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl Param for Value<'_> {
    fn value(&self) -> Value<'_> {
        match self {
            Self::Integer(number) => Value::Integer(*number),
            Self::Text(words) => text(words.as_deref()),
            Self::Flag(flag) => Value::Flag(*flag),
        }
    }
}

pub(crate) enum Cells<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a postgres::Row),
}

impl Cells<'_> {
    pub(crate) fn get<T>(&self, column: usize) -> Result<T, Error>
    where
        T: rusqlite::types::FromSql + postgres::types::FromSqlOwned,
    {
        Ok(match self {
            Self::Sqlite(row) => row.get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }
}
