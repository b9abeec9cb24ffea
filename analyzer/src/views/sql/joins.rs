//! Leaves only keys in a join's ON. polars applies any other condition to the wrong table, or after
//! an outer join has added its unmatched rows.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, Query, Select, TableAlias,
    TableFactor, visit_expressions,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use super::dialect::{Refusal, selects};

const OUTER: Refusal =
    "an outer join's ON has a condition besides its keys: filter the table in a WITH clause first";

pub fn fix_query(query: &mut Query) -> Result<(), Refusal> {
    selects(&mut query.body).into_iter().try_for_each(fix_select)
}

fn fix_select(select: &mut Select) -> Result<(), Refusal> {
    let mut filters = Vec::new();
    for join in select.from.iter_mut().flat_map(|table| &mut table.joins) {
        use JoinOperator::{FullOuter, Inner, Left, LeftOuter, Right, RightOuter};
        let others = take_conditions_besides_keys(join);
        match join.join_operator {
            // WHERE would drop the rows that this join adds for those that an earlier one left out.
            Right(_) | RightOuter(_) | FullOuter(_) if !filters.is_empty() => return Err(OUTER),
            _ if others.is_empty() => {}
            JoinOperator::Join(JoinConstraint::None) | Inner(JoinConstraint::None) => {
                join.join_operator = JoinOperator::CrossJoin(JoinConstraint::None);
                filters.extend(others);
            }
            JoinOperator::Join(_) | Inner(_) => filters.extend(others),
            Left(JoinConstraint::On(_)) | LeftOuter(JoinConstraint::On(_)) => {
                join.relation = filtered(&join.relation, others).ok_or(OUTER)?;
            }
            _ => return Err(OUTER),
        }
    }
    if !filters.is_empty() {
        let conditions = select.selection.take().into_iter().chain(filters);
        select.selection = all_of(conditions.map(|it| Expr::Nested(it.into())));
    }
    Ok(())
}

fn take_conditions_besides_keys(join: &mut Join) -> Vec<Expr> {
    use JoinOperator::{FullOuter, Inner, Left, LeftOuter, Right, RightOuter};
    let (JoinOperator::Join(constraint)
    | Inner(constraint)
    | Left(constraint)
    | LeftOuter(constraint)
    | Right(constraint)
    | RightOuter(constraint)
    | FullOuter(constraint)) = &mut join.join_operator
    else {
        return Vec::new();
    };
    let JoinConstraint::On(on) = constraint else { return Vec::new() };
    let table = name_of(&join.relation);
    let (keys, others): (Vec<_>, _) =
        conjuncts(on.clone()).into_iter().partition(|it| is_key(it, &table));
    *constraint = all_of(keys).map_or(JoinConstraint::None, JoinConstraint::On);
    others
}

/// Whether it equates something of the joined `table` with something of the earlier ones.
fn is_key(condition: &Expr, table: &str) -> bool {
    let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = condition else { return false };
    let [left, right] = [left, right].map(|side| columns_are_of(side, table));
    let may_be = |side: &[Option<bool>], of_table: bool| {
        !side.is_empty() && !side.contains(&Some(!of_table))
    };
    may_be(&left, true) && may_be(&right, false) || may_be(&left, false) && may_be(&right, true)
}

/// For each column, whether it is of `table`, if its name says.
fn columns_are_of(expr: &Expr, table: &str) -> Vec<Option<bool>> {
    let mut found = Vec::new();
    let _ = visit_expressions(expr, |it| {
        match it {
            Expr::Identifier(_) => found.push(None),
            Expr::CompoundIdentifier(names) => found.push(Some(names[0].value == table)),
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    found
}

/// The rows of `relation` that meet the conditions, if those are about it alone.
fn filtered(relation: &TableFactor, conditions: Vec<Expr>) -> Option<TableFactor> {
    let (table, filter) = (name_of(relation), all_of(conditions)?);
    let is_own = !columns_are_of(&filter, &table).contains(&Some(false));
    let text = format!("(select * from {relation} where {filter}) as \"{table}\"");
    Parser::new(&GenericDialect)
        .try_with_sql(&text)
        .ok()?
        .parse_table_factor()
        .ok()
        .filter(|_| is_own)
}

fn name_of(relation: &TableFactor) -> String {
    match relation {
        TableFactor::Table { alias: Some(TableAlias { name, .. }), .. }
        | TableFactor::Derived { alias: Some(TableAlias { name, .. }), .. } => name.value.clone(),
        other => other.to_string().replace('"', ""),
    }
}

fn conjuncts(expr: Expr) -> Vec<Expr> {
    match expr {
        Expr::Nested(inner) => conjuncts(*inner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [conjuncts(*left), conjuncts(*right)].concat()
        }
        or @ Expr::BinaryOp { op: BinaryOperator::Or, .. } => vec![Expr::Nested(or.into())],
        other => vec![other],
    }
}

fn all_of(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    conditions.into_iter().reduce(|left, right| Expr::BinaryOp {
        left: left.into(),
        op: BinaryOperator::And,
        right: right.into(),
    })
}
