//! The named expressions of `wds table` and `wds measure`.

use wds_core::{Error, Result};

use crate::expression::BUILT_IN;

/// An expression, and the name of its values.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name of the table's column, or of the measure.
    pub name: String,
    /// In SQL.
    pub expression: String,
}

impl Column {
    /// Reads `NAME=EXPRESSION`. An expression alone is its own name.
    pub fn parse(text: &str) -> Self {
        let is_name =
            |name: &str| name.trim().chars().all(|it| it.is_alphanumeric() || "_.-".contains(it));
        let named =
            text.split_once('=').filter(|(name, rest)| is_name(name) && !rest.starts_with('='));
        let (name, expression) = named.unwrap_or((text, text));
        Self { name: name.trim().into(), expression: expression.into() }
    }
}

/// SQL does not tell capitals from small letters in a name, so neither does this.
pub(crate) fn check_names(columns: &[Column], taken: &[String]) -> Result<()> {
    let mut taken: Vec<_> =
        taken.iter().map(|name| name.to_lowercase()).chain(BUILT_IN.map(String::from)).collect();
    for Column { name, expression } in columns {
        if name.is_empty() || taken.contains(&name.to_lowercase()) {
            let problem = format!("the name \"{name}\" is empty or taken");
            return Err(Error::usage(
                problem,
                format!("Give it another, as in --column 'value={expression}'"),
            ));
        }
        taken.push(name.to_lowercase());
    }
    Ok(())
}
