//! Rewrites what polars would get wrong in a query, or refuses it.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, GroupByExpr, Ident, Query, Select, Statement, Value, visit_expressions_mut,
};

use super::casts::Fractions;
use super::dialect::{self, Refusal};
use super::expressions::{contains, is_aggregate, is_named};
use super::{joins, order};

/// The query's text for polars.
pub fn for_polars(mut statements: Vec<Statement>) -> Result<String, Refusal> {
    let mut refusal = None;
    dialect::each_query(&mut statements, |query| {
        refusal = refusal
            .or(order::fix_query(query).break_value())
            .or(joins::fix_query(query).err())
            .or(check_groups(query))
    });
    refusal.map_or(Ok(()), Err)?;
    let fractions = Fractions::named_in(&mut statements);
    let refusal = visit_expressions_mut(&mut statements, |expr| {
        if let Expr::Function(call) = expr {
            dialect::respell_function(call);
            order::fix_window(call)?;
        }
        fractions.round_if_cast(expr);
        make_sum_exact(expr);
        ControlFlow::Continue(())
    });
    refusal.break_value().map_or_else(|| Ok(dialect::to_text(&statements)), Err)
}

/// polars would run a window within each group, and not over the groups.
fn check_groups(query: &mut Query) -> Option<Refusal> {
    let is_window = |expr: &Expr| matches!(expr, Expr::Function(call) if call.over.is_some());
    let mixes = |select: &mut Select| {
        let is_grouped =
            !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        (is_grouped || contains(&select.projection, is_aggregate))
            && (contains(&select.projection, is_window) || contains(&select.qualify, is_window))
    };
    dialect::selects(&mut query.body).into_iter().any(mixes).then_some(
        "it has a window function over aggregates or groups: compute those in a WITH clause first",
    )
}

/// polars adds integers in 64 bits and wraps silently, which six epoch times are enough for. It also
/// takes `sum(1)` for 1.
fn make_sum_exact(expr: &mut Expr) {
    let Expr::Function(call) = expr else { return };
    let is_sum = is_named(call, &["sum"]);
    let Some(term) = only_argument(call).filter(|_| is_sum) else { return };
    widen_term(term);
    if !contains(term, |it| matches!(it, Expr::Identifier(_) | Expr::CompoundIdentifier(_))) {
        let constant = term.clone();
        *expr = times_count(constant, call.clone());
    }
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
