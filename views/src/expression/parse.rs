//! From SQL's text to an expression. The library reads the grammar, and this file picks what wds can evaluate.

use std::thread;

use regex_lite::Regex;
use sqlparser::ast::{self, BinaryOperator, CastKind, Expr, UnaryOperator};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use wds_core::codec::Codec;
use wds_core::{Error, Kind, Result};
use wds_io::tools::cannot;

use super::functions::Function;
use super::terms::{Header, Term, Terms};
use super::tree::Expression;
use crate::json::Step;
use crate::number::Number;
use crate::value::{Value, listed, quoted};

const LONGEST: usize = 100_000;
const DEEPEST: usize = 100;
/// The library's tree is as deep as a chain of operators is long, and is dropped by recursion.
const STACK_SIZE: usize = 128 << 20;
/// The functions that the parser itself deals with.
const SPECIAL: [&str; 6] = ["bytes", "width", "height", "seconds", "coalesce", "regexp_matches"];

/// Adds the terms that it uses to `terms`.
pub(crate) fn parse(text: &str, terms: &mut Terms) -> Result<Expression> {
    if text.len() > LONGEST {
        let problem =
            format!("an expression has {} bytes, which is past the limit of {LONGEST}", text.len());
        return Err(Error::new(
            Kind::Limit,
            problem,
            "Put long lists of values in a file for --keys",
        ));
    }
    let work = || {
        let mut parser = Parser::new(&DuckDbDialect).try_with_sql(text).map_err(malformed)?;
        let tree = parser.parse_expr().map_err(malformed)?;
        parser.expect_token(&Token::EOF).map_err(malformed)?;
        Translator { terms, depth: 0 }.translate(&tree)
    };
    let parsed = thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let outcome = thread.map_err(|error| cannot("start a thread", &error))?.join();
        outcome.unwrap_or_else(|_| Err(malformed("the parser failed")))
    });
    parsed.map_err(|error| {
        Error::new(
            error.kind(),
            format!("in {}: {}", quoted(text), error.problem()),
            error.remedy(),
        )
    })
}

fn malformed(why: impl ToString) -> Error {
    let remedy = "Write it in SQL, as in json.score > 5 AND txt NOT LIKE '%logo%'. Put a name such as \"left\" in double quotes";
    Error::usage(why.to_string().replace("sql parser error: ", ""), remedy)
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    let functions = listed(SPECIAL.into_iter().chain(Function::names()));
    Error::usage(
        format!("wds cannot evaluate {}. Its functions are {functions}", quoted(&what.to_string())),
        "For more of SQL, filter the output of `wds table` in DuckDB, and give the result to --keys",
    )
}

fn call(name: &str, arguments: Vec<Expression>) -> Result<Expression> {
    let function = Function::named(name).ok_or_else(|| unsupported(name))?;
    let (fewest, most) = function.arguments;
    if !(fewest..=most).contains(&arguments.len()) {
        return Err(malformed(format!("{name} cannot take {} arguments", arguments.len())));
    }
    Ok(Expression::Call(function, arguments))
}

fn negated_if(is_negated: bool, expression: Expression) -> Result<Expression> {
    if is_negated { call("NOT", vec![expression]) } else { Ok(expression) }
}

struct Translator<'a> {
    terms: &'a mut Terms,
    depth: usize,
}

impl Translator<'_> {
    fn translate(&mut self, tree: &Expr) -> Result<Expression> {
        if self.depth == DEEPEST {
            return Err(malformed(format!("it is nested more than {DEEPEST} deep")));
        }
        self.depth += 1;
        let expression = match self.term(tree)? {
            Some(term) => Terms::check_readable(&term).map(|()| self.leaf(term)),
            None => self.operation(tree),
        };
        self.depth -= 1;
        expression
    }

    fn all<'a>(&mut self, trees: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Expression>> {
        trees.into_iter().map(|tree| self.translate(tree)).collect()
    }

    fn leaf(&mut self, term: Term) -> Expression {
        Expression::Term(self.terms.add(term))
    }

    /// What the tree names, if it is a name or a path.
    fn term(&self, tree: &Expr) -> Result<Option<Term>> {
        let mut steps = Vec::new();
        add_steps(tree, &mut steps)?.then(|| self.terms.named(&steps)).transpose()
    }

    fn operation(&mut self, tree: &Expr) -> Result<Expression> {
        match tree {
            Expr::Nested(inner) => self.translate(inner),
            Expr::Value(value) => constant(&value.value).map(Expression::Constant),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let parts = self.all(chained(tree, op))?;
                Ok(Expression::Connective { deciding: *op == BinaryOperator::Or, parts })
            }
            Expr::BinaryOp { left, .. } if is_comparison(tree) && is_comparison(left) => {
                let remedy = "Join the two with AND, or use BETWEEN";
                Err(Error::usage("comparisons cannot be chained in SQL", remedy))
            }
            Expr::BinaryOp { left, op, right } => {
                call(&op.to_string(), self.all([&**left, right])?)
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                negated_if(true, self.translate(expr)?)
            }
            Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let sign = Value::whole(if *op == UnaryOperator::Minus { -1 } else { 1 });
                call("*", vec![Expression::Constant(sign), self.translate(expr)?])
            }
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => self.is_null(inner),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => {
                negated_if(true, self.is_null(inner)?)
            }
            Expr::IsTrue(inner) => self.has_truth(inner, true),
            Expr::IsFalse(inner) => self.has_truth(inner, false),
            Expr::IsNotTrue(inner) => negated_if(true, self.has_truth(inner, true)?),
            Expr::IsNotFalse(inner) => negated_if(true, self.has_truth(inner, false)?),
            Expr::IsNotDistinctFrom(left, right) => call("IS", self.all([&**left, right])?),
            Expr::IsDistinctFrom(left, right) => {
                negated_if(true, call("IS", self.all([&**left, right])?)?)
            }
            Expr::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                negated_if(*negated, call("IN", self.all([&**expr].into_iter().chain(list))?)?)
            }
            Expr::Between { expr, negated, low, high } => {
                let parts = vec![
                    call(">=", self.all([&**expr, low])?)?,
                    call("<=", self.all([&**expr, high])?)?,
                ];
                negated_if(*negated, Expression::Connective { deciding: false, parts })
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let mut arguments =
                    self.all([&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
                if matches!(tree, Expr::ILike { .. }) {
                    arguments = arguments
                        .into_iter()
                        .map(|it| call("lower", vec![it]))
                        .collect::<Result<_>>()?;
                }
                negated_if(*negated, call("LIKE", arguments)?)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Cast { kind, expr, data_type, format: None } => self.cast(kind, expr, data_type),
            Expr::Ceil { expr, field } | Expr::Floor { expr, field }
                if *field == ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) =>
            {
                call(
                    if matches!(tree, Expr::Ceil { .. }) { "ceil" } else { "floor" },
                    self.all([&**expr])?,
                )
            }
            Expr::Trim { trim_where: None, trim_what: None, expr, trim_characters: None } => {
                call("trim", self.all([&**expr])?)
            }
            Expr::Function(function) => {
                let arguments = plain_arguments(function).ok_or_else(|| unsupported(tree))?;
                self.function(&function.name.to_string().to_lowercase(), &arguments)
            }
            _ => Err(unsupported(tree)),
        }
    }

    /// Whether a sample has a picture can be told without reading the picture.
    fn is_null(&mut self, tree: &Expr) -> Result<Expression> {
        let tested = match self.term(tree)? {
            Some(Term::Field(field, path))
                if path.is_empty()
                    && !matches!(Codec::of(field.as_bytes()), Codec::Json | Codec::Integer) =>
            {
                self.leaf(Term::Bytes(field))
            }
            _ => self.translate(tree)?,
        };
        call("IS", vec![tested, Expression::Constant(Value::Null)])
    }

    fn has_truth(&mut self, tree: &Expr, truth: bool) -> Result<Expression> {
        call(
            "IS",
            vec![call("BOOLEAN", self.all([tree])?)?, Expression::Constant(Value::Bool(truth))],
        )
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Expression> {
        let mut translated = Vec::new();
        for arm in arms {
            let condition = match operand {
                Some(operand) => call("=", self.all([operand, &arm.condition])?)?,
                None => self.translate(&arm.condition)?,
            };
            translated.push((condition, self.translate(&arm.result)?));
        }
        if let Some(otherwise) = otherwise {
            translated.push((Expression::Constant(Value::Bool(true)), self.translate(otherwise)?));
        }
        Ok(Expression::Case(translated))
    }

    fn cast(
        &mut self,
        kind: &CastKind,
        tree: &Expr,
        data_type: &ast::DataType,
    ) -> Result<Expression> {
        let name = match data_type.to_string().to_uppercase().as_str() {
            "BOOL" | "BOOLEAN" => "BOOLEAN",
            "INT" | "INTEGER" | "BIGINT" | "UBIGINT" | "HUGEINT" => "BIGINT",
            "DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "REAL" => "DOUBLE",
            "VARCHAR" | "TEXT" | "STRING" => "VARCHAR",
            other => {
                return Err(Error::usage(
                    format!("wds has no type {other}"),
                    "Use BIGINT, DOUBLE, VARCHAR or BOOLEAN",
                ));
            }
        };
        let arguments = self.all([tree])?;
        match Function::try_cast(name)
            .filter(|_| matches!(kind, CastKind::TryCast | CastKind::SafeCast))
        {
            Some(function) => Ok(Expression::Call(function, arguments)),
            None => call(name, arguments),
        }
    }

    fn function(&mut self, name: &str, arguments: &[&Expr]) -> Result<Expression> {
        let only_term = if let [only] = arguments { self.term(only)? } else { None };
        let has_arrays = |field: &str| {
            matches!(Codec::of(field.as_bytes()), Codec::Npy | Codec::Npz | Codec::Ten)
        };
        let term = match (name, only_term) {
            ("length" | "len", Some(Term::Field(field, path))) if has_arrays(&field) => {
                let array = Term::spelled("", &path).strip_prefix('.').map(String::from);
                Term::Header(field, Header::Length(array))
            }
            ("bytes", Some(Term::Field(field, path))) if path.is_empty() => Term::Bytes(field),
            ("width", Some(Term::Field(field, path))) if path.is_empty() => {
                Term::Header(field, Header::Width)
            }
            ("height", Some(Term::Field(field, path))) if path.is_empty() => {
                Term::Header(field, Header::Height)
            }
            ("seconds", Some(Term::Field(field, path))) if path.is_empty() => {
                Term::Header(field, Header::Seconds)
            }
            ("bytes" | "width" | "height" | "seconds", _) => {
                return Err(Error::usage(
                    format!("{name} takes one field"),
                    "Name one without quotes, as in width(jpg)",
                ));
            }
            ("coalesce" | "ifnull", _) => {
                return self.all(arguments.iter().copied()).map(Expression::Coalesce);
            }
            ("regexp_matches", _) => return self.regexp_matches(arguments),
            ("len", _) => return self.function("length", arguments),
            ("power", _) => return self.function("pow", arguments),
            _ => return call(name, self.all(arguments.iter().copied())?),
        };
        Ok(self.leaf(term))
    }

    fn regexp_matches(&mut self, arguments: &[&Expr]) -> Result<Expression> {
        let translated = <[_; 2]>::try_from(self.all(arguments.iter().copied())?);
        let Ok([text, Expression::Constant(Value::Text(pattern))]) = translated else {
            return Err(malformed("regexp_matches takes a value, and a pattern in single quotes"));
        };
        let bad = |error| Error::usage(format!("the pattern is wrong: {error}"), "Correct it");
        Ok(Expression::Matches(Box::new(text), Regex::new(&pattern).map_err(bad)?))
    }
}

fn is_comparison(tree: &Expr) -> bool {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    matches!(tree, Expr::BinaryOp { op: Eq | NotEq | Lt | LtEq | Gt | GtEq, .. })
}

/// The parts of `a OR b OR c`, which the library nests to the left.
fn chained<'a>(mut tree: &'a Expr, connective: &BinaryOperator) -> Vec<&'a Expr> {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op, right } = tree
        && op == connective
    {
        parts.push(&**right);
        tree = left;
    }
    parts.into_iter().chain([tree]).rev().collect()
}

fn constant(value: &ast::Value) -> Result<Value> {
    match value {
        ast::Value::Null => Some(Value::Null),
        ast::Value::Boolean(truth) => Some(Value::Bool(*truth)),
        ast::Value::SingleQuotedString(text) => Some(Value::Text(text.clone())),
        ast::Value::Number(text, false) => {
            Number::constant(&text.replace('_', "")).map(Value::Number)
        }
        _ => None,
    }
    .ok_or_else(|| unsupported(value))
}

/// Returns whether the tree is a name or a path.
fn add_steps(tree: &Expr, steps: &mut Vec<Step>) -> Result<bool> {
    match tree {
        Expr::Identifier(name) => steps.push(Step::Member(name.value.clone())),
        Expr::CompoundIdentifier(names) => {
            steps.extend(names.iter().map(|name| Step::Member(name.value.clone())))
        }
        Expr::CompoundFieldAccess { root, access_chain } if add_steps(root, steps)? => {
            for access in access_chain {
                match access {
                    ast::AccessExpr::Dot(name) if add_steps(name, steps)? => {}
                    ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                        steps.push(subscript(index)?)
                    }
                    _ => return Err(unsupported(tree)),
                }
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn subscript(index: &Expr) -> Result<Step> {
    if let Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(name), .. }) =
        index
    {
        return Ok(Step::Member(name.clone()));
    }
    let place = index.to_string().parse().ok().filter(|place| *place != 0);
    let remedy = "As in SQL, write [1] for a list's first element and [-1] for its last";
    place
        .map(Step::Element)
        .ok_or_else(|| Error::usage(format!("[{index}] names no element"), remedy))
}

/// There are none for a window, an aggregate or named arguments.
fn plain_arguments(function: &ast::Function) -> Option<Vec<&Expr>> {
    let ast::FunctionArguments::List(list) = &function.args else { return None };
    let is_plain = function.over.is_none()
        && function.filter.is_none()
        && list.clauses.is_empty()
        && list.duplicate_treatment.is_none();
    let arguments = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(tree)) => Some(tree),
        _ => None,
    });
    arguments.collect::<Option<_>>().filter(|_| is_plain)
}
