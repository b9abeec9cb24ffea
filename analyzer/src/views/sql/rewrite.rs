//! Inspects a query before polars runs it, and rewrites the sums that polars gets wrong.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, Value, visit_expressions, visit_expressions_mut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::{Token, Tokenizer};

const AGGREGATES: [&str; 5] = ["sum", "count", "avg", "min", "max"];

/// Whether the query has this word as a name, and not only within a string or a comment.
pub fn names(query: &str, name: &str) -> Result<bool> {
    let tokens = Tokenizer::new(&GenericDialect, query).tokenize()?;
    Ok(tokens.iter().any(|token| matches!(token, Token::Word(word) if word.value == name)))
}

/// Rewrites `sum` to be exact. polars adds integers in 64 bits and wraps silently, which six epoch
/// times are enough for. It also takes `sum(1)` for 1. A window over an aggregate is refused, since
/// polars would run it within each group.
pub fn exact_sums(query: &str) -> Result<String> {
    // These are the options with which polars parses the query.
    let options = ParserOptions::new().with_trailing_commas(true);
    let parser = Parser::new(&GenericDialect).with_options(options);
    let mut statements = parser.try_with_sql(query)?.parse_statements()?;
    let mut has_sum = false;
    let window_over_aggregate = visit_expressions_mut(&mut statements, |expr| {
        let Expr::Function(call) = expr else { return ControlFlow::Continue(()) };
        let (is_sum, is_window) = (is_named(call, &["sum"]), call.over.is_some());
        let Some(term) = only_argument(call) else { return ControlFlow::Continue(()) };
        if is_window && contains(term, is_aggregate) {
            return ControlFlow::Break(());
        } else if !is_sum {
            return ControlFlow::Continue(());
        }
        has_sum = true;
        widen_term(term);
        if !contains(term, |it| matches!(it, Expr::Identifier(_) | Expr::CompoundIdentifier(_))) {
            let constant = term.clone();
            *expr = times_count(constant, call.clone());
        }
        ControlFlow::Continue(())
    });
    if window_over_aggregate.is_break() {
        bail!(
            "the query has a window function over an aggregate: compute the aggregate in a WITH clause first"
        );
    }
    let rewritten = || Vec::from_iter(statements.iter().map(ToString::to_string)).join("; ");
    Ok(if has_sum { rewritten() } else { query.into() })
}

fn is_named(call: &Function, names: &[&str]) -> bool {
    names.iter().any(|name| call.name.to_string().eq_ignore_ascii_case(name))
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_none() && is_named(call, &AGGREGATES))
}

fn contains(expr: &Expr, is_wanted: fn(&Expr) -> bool) -> bool {
    let stop_at_it =
        |it: &Expr| if is_wanted(it) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    visit_expressions(expr, stop_at_it).is_break()
}

fn only_argument(call: &mut Function) -> Option<&mut Expr> {
    let FunctionArguments::List(list) = &mut call.args else { return None };
    match &mut list.args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(term))] => Some(term),
        _ => None,
    }
}

/// `constant * count(*)`, with the filter and the window of `sum`.
fn times_count(constant: Expr, mut sum: Function) -> Expr {
    sum.name = Ident::new("count").into();
    if let FunctionArguments::List(list) = &mut sum.args {
        list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Wildcard)];
    }
    let (left, right) = (Expr::Nested(constant.into()).into(), Expr::Function(sum).into());
    Expr::Nested(Expr::BinaryOp { left, op: BinaryOperator::Multiply, right }.into())
}

/// Arithmetic takes the wider of its operands' types, so `sum(a * b)` is widened from `a` on.
fn widen_term(term: &mut Expr) {
    use BinaryOperator::{Minus, Multiply, Plus};
    match term {
        Expr::Nested(inner) => widen_term(inner),
        Expr::BinaryOp { left, op: Plus | Minus | Multiply, right } => {
            widen_term(left);
            widen_term(right);
        }
        // A cast would cut the fractions off floats. Adding a wide 0 leaves them as they are.
        _ => {
            let zero = Expr::Cast {
                kind: CastKind::Cast,
                expr: Expr::value(Value::Number("0".into(), false)).into(),
                data_type: DataType::HugeInt,
                array: false,
                format: None,
            };
            let left = Expr::Nested(term.clone().into()).into();
            *term = Expr::Nested(Expr::BinaryOp { left, op: Plus, right: zero.into() }.into());
        }
    }
}
