//! Makes polars order rows as DuckDB does, in a query and in a window.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, Function, OrderByExpr, OrderByKind, Query, SelectItem, Statement, Value,
    WindowType, visit_expressions,
};

use super::dialect::{Refusal, select_lists};
use super::expressions::{contains, is_aggregate, is_aggregate_name, is_named};

/// The aggregates that polars can keep running along a window.
const RUNNING: [&str; 4] = ["sum", "count", "min", "max"];

/// Nulls go last in either direction, so that the slowest requests are not those whose time is
/// unknown. An aggregate is given by its position, since polars would compute it afresh over the
/// result, and so not sort at all. So is `t.comm`, which polars has renamed by then.
pub fn fix_query(query: &mut Query) -> ControlFlow<Refusal> {
    let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|it| &mut it.kind)
    else {
        return ControlFlow::Continue(());
    };
    let lists = select_lists(&mut query.body);
    for key in keys {
        key.options.nulls_first.get_or_insert(false);

        let is_aggregated = contains(&key.expr, is_aggregate);
        let mut selected =
            lists.iter().take(1).flat_map(|list| list.iter()).map_while(|item| match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    Some(expr)
                }
                _ => None,
            });
        match selected.position(|expr| *expr == key.expr) {
            Some(index) if is_aggregated || matches!(key.expr, Expr::CompoundIdentifier(_)) => {
                key.expr = Expr::value(Value::Number((index + 1).to_string(), false));
            }
            None if is_aggregated => {
                return ControlFlow::Break(
                    "it is ordered by an aggregate that it does not select: select it too",
                );
            }
            _ => {}
        }
    }
    ControlFlow::Continue(())
}

/// In a window polars ignores where nulls are to go, so a key is added in front that puts them there.
pub fn fix_window(call: &mut Function) -> ControlFlow<Refusal> {
    let cannot_run = is_aggregate_name(call) && !is_named(call, &RUNNING);
    let Some(WindowType::WindowSpec(window)) = &mut call.over else {
        return ControlFlow::Continue(());
    };
    let Some(first) = window.order_by.first() else { return ControlFlow::Continue(()) };
    if cannot_run {
        return ControlFlow::Break(
            "only sum, count, min and max can run along a window's ORDER BY",
        );
    }
    let nulls_are_greatest =
        first.options.nulls_first.unwrap_or(false) == (first.options.asc == Some(false));
    // With the constant in front, polars does not give this key the same name as the first.
    let expr = Expr::BinaryOp {
        left: Expr::value(Value::Boolean(nulls_are_greatest)).into(),
        op: BinaryOperator::Eq,
        right: Expr::Nested(Expr::IsNull(Expr::Nested(first.expr.clone().into()).into()).into())
            .into(),
    };
    window.order_by.insert(0, OrderByExpr { expr, ..first.clone() });
    ControlFlow::Continue(())
}

/// Whether a running aggregate leaves its frame unsaid, which in SQL counts tied rows together.
pub fn has_unframed_running_total(statements: &Vec<Statement>) -> bool {
    let stop_at_it = |expr: &Expr| match expr {
        Expr::Function(call @ Function { over: Some(WindowType::WindowSpec(window)), .. })
            if is_named(call, &RUNNING)
                && !window.order_by.is_empty()
                && window.window_frame.is_none() =>
        {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    visit_expressions(statements, stop_at_it).is_break()
}
