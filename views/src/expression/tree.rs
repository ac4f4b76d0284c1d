//! An expression that is ready to be evaluated, with SQL's three truth values.

use regex_lite::Regex;
use smallvec::SmallVec;
use wds_core::Result;

use super::functions::Function;
use crate::value::Value;

#[derive(Clone, Debug)]
pub(crate) enum Expression {
    Constant(Value),
    /// By its number among the [terms](super::Terms).
    Term(usize),
    /// `AND` is decided by its first false part, and `OR` by its first true one.
    Connective {
        deciding: bool,
        parts: Vec<Expression>,
    },
    /// Each condition with its result.
    Case(Vec<(Expression, Expression)>),
    Coalesce(Vec<Expression>),
    Matches(Box<Expression>, Regex),
    Call(Function, Vec<Expression>),
}

impl Expression {
    /// It asks only for the terms that it needs, so an earlier condition can spare a header's read.
    pub fn evaluate(&self, look_up: &mut dyn FnMut(usize) -> Result<Value>) -> Result<Value> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Term(number) => look_up(*number)?,
            Self::Connective { deciding, parts } => {
                let mut outcome = Value::Bool(!deciding);
                for part in parts {
                    match part.evaluate(look_up)?.truth()? {
                        Some(truth) if truth == *deciding => return Ok(Value::Bool(truth)),
                        Some(_) => {}
                        None => outcome = Value::Null,
                    }
                }
                outcome
            }
            Self::Case(arms) => {
                for (condition, result) in arms {
                    if condition.evaluate(look_up)?.truth()? == Some(true) {
                        return result.evaluate(look_up);
                    }
                }
                Value::Null
            }
            Self::Coalesce(choices) => {
                let mut values = choices.iter().map(|choice| choice.evaluate(look_up));
                values
                    .find(|value| !matches!(value, Ok(Value::Null)))
                    .transpose()?
                    .unwrap_or_default()
            }
            Self::Matches(text, pattern) => match text.evaluate(look_up)? {
                Value::Null => Value::Null,
                value => Value::Bool(pattern.is_match(&value.text())),
            },
            Self::Call(function, arguments) => {
                let mut values = SmallVec::<[Value; 3]>::new();
                for argument in arguments {
                    values.push(argument.evaluate(look_up)?);
                }
                function.call(&values)?
            }
        })
    }

    /// The same value as a float. It is an error if it is no number.
    pub fn into_measure(self) -> Self {
        Self::Call(Function::TO_MEASURE, vec![self])
    }

    /// True where this is true, and false where it is false or null.
    pub fn into_condition(self) -> Self {
        let constant = |truth| Self::Constant(Value::Bool(truth));
        Self::Case(vec![(self, constant(true)), (constant(true), constant(false))])
    }
}
