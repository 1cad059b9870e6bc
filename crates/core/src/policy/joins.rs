//! How many runs of a dependent job the end of a parent starts.
//!
//! Within a flow, an `after` part is satisfied as many times as its least satisfied parent. That
//! count does not depend on the order in which the parents end. Parts that name the same parents
//! are satisfied at the same moment, and then start one run between them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Parent, ParentCondition};

/// How often a parent has ended in one flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EndCounts {
    pub successes: i32,
    pub failures: i32,
}

impl EndCounts {
    /// Returns the counts with one more end.
    pub fn with_end(self, succeeded: bool) -> Self {
        Self {
            successes: self.successes.saturating_add(succeeded.into()),
            failures: self.failures.saturating_add((!succeeded).into()),
        }
    }

    fn count_matching(self, condition: ParentCondition) -> i32 {
        match condition {
            ParentCondition::Succeeds => self.successes,
            ParentCondition::Fails => self.failures,
            ParentCondition::Ends => self.successes.saturating_add(self.failures),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinResult {
    pub run_count: usize,
    /// Whether every recorded end has been used, so that the counts can be deleted.
    pub is_settled: bool,
}

/// Whether an end of `parent_name` must be recorded, because a part waits for other parents too.
pub fn needs_join_state(joins: &[&[Parent]], parent_name: &str) -> bool {
    let mut multi_parent_joins = joins.iter().filter(|join| join.len() > 1);
    multi_parent_joins.any(|join| join.iter().any(|parent| parent.name == parent_name))
}

/// Evaluates `joins` for an end of `parent_name`. `recorded` holds the counts before that end.
pub fn evaluate_joins(
    joins: &[&[Parent]],
    recorded: &BTreeMap<String, EndCounts>,
    parent_name: &str,
    succeeded: bool,
) -> JoinResult {
    let count_ends = |parent: &Parent, includes_new_end: bool| {
        let counts = recorded.get(&parent.name).copied().unwrap_or_default();
        match includes_new_end && parent.name == parent_name {
            true => counts.with_end(succeeded),
            false => counts,
        }
        .count_matching(parent.condition)
    };
    let mut satisfied_parent_sets = BTreeSet::new();
    let mut is_settled = true;
    for join in joins {
        let before = join.iter().map(|parent| count_ends(parent, false));
        let after = join.iter().map(|parent| count_ends(parent, true));
        if after.clone().min() > before.min() {
            satisfied_parent_sets
                .insert(BTreeSet::from_iter(join.iter().map(|parent| &parent.name)));
        }
        is_settled &= after.clone().min() == after.max();
    }
    JoinResult {
        run_count: satisfied_parent_sets.len(),
        is_settled,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Processes `ends` as the scheduler does, and returns the total number of runs.
    fn count_runs(joins: &[Vec<Parent>], ends: &[(&str, bool)]) -> usize {
        let joins: Vec<&[Parent]> = joins.iter().map(Vec::as_slice).collect();
        let mut recorded = BTreeMap::<String, EndCounts>::new();
        let mut run_count = 0;
        for &(name, succeeded) in ends {
            let result = evaluate_joins(&joins, &recorded, name, succeeded);
            run_count += result.run_count;
            let counts = recorded.entry(name.to_owned()).or_default();
            *counts = counts.with_end(succeeded);
            if result.is_settled {
                recorded.clear();
            }
        }
        run_count
    }

    fn build_parent(name: &str, condition: ParentCondition) -> Parent {
        Parent {
            name: name.to_owned(),
            condition,
        }
    }

    #[test]
    fn parts_with_the_same_parents_start_one_run() {
        let joins = [ParentCondition::Succeeds, ParentCondition::Ends]
            .map(|condition| vec![build_parent("a", condition)]);
        assert_eq!(count_runs(&joins, &[("a", true)]), 1);
    }

    #[test]
    fn the_number_of_runs_does_not_depend_on_the_order_of_ends() {
        const NAMES: [&str; 4] = ["a", "b", "c", "d"];
        const CONDITIONS: [ParentCondition; 3] = [
            ParentCondition::Succeeds,
            ParentCondition::Fails,
            ParentCondition::Ends,
        ];
        for seed in 0..2_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let parent_sets: BTreeSet<usize> = (0..3).map(|_| random.usize(1..16)).collect();
            let joins: Vec<Vec<Parent>> = parent_sets
                .iter()
                .map(|set| {
                    let names = (0..4)
                        .filter(|bit| set >> bit & 1 == 1)
                        .map(|bit| NAMES[bit]);
                    names
                        .map(|name| build_parent(name, CONDITIONS[random.usize(0..3)]))
                        .collect()
                })
                .collect();
            let mut ends: Vec<(&str, bool)> = (0..10)
                .map(|_| (NAMES[random.usize(0..4)], random.bool()))
                .collect();
            let count_matching = |parent: &Parent| {
                let matches = |&&(name, succeeded): &&(&str, bool)| {
                    let excluded = if succeeded {
                        ParentCondition::Fails
                    } else {
                        ParentCondition::Succeeds
                    };
                    name == parent.name && parent.condition != excluded
                };
                ends.iter().filter(matches).count()
            };
            let expected: usize = joins
                .iter()
                .filter_map(|join| join.iter().map(count_matching).min())
                .sum();
            for _ in 0..5 {
                random.shuffle(&mut ends);
                assert_eq!(count_runs(&joins, &ends), expected, "seed {seed}");
            }
        }
    }
}
