//! Tests of what an expression holds.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Function, Visit, visit_expressions};

const AGGREGATES: &str = "sum total count avg mean min max median quantile quantile_cont quantile_disc percentile_cont \
     percentile_disc stddev stddev_samp stdev stdev_samp var variance var_samp corr covar covar_pop \
     covar_samp first last string_agg listagg group_concat array_agg";

pub fn is_named(call: &Function, names: &[&str]) -> bool {
    names.iter().any(|name| call.name.to_string().eq_ignore_ascii_case(name))
}

pub fn is_aggregate_name(call: &Function) -> bool {
    AGGREGATES.split(' ').any(|name| is_named(call, &[name]))
}

pub fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(call) if call.over.is_none() && is_aggregate_name(call))
}

pub fn contains(expr: &impl Visit, is_wanted: fn(&Expr) -> bool) -> bool {
    let stop_at_it =
        |it: &Expr| if is_wanted(it) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    visit_expressions(expr, stop_at_it).is_break()
}
