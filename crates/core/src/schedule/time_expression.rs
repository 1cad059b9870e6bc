//! Times written as a base plus or minus intervals, such as `CURRENT_DATE + INTERVAL 1 DAY`.

use crate::time::interval::Interval;
use crate::time::literal::ClampedTime;
use crate::time::local::LocalTimestamp;
use crate::{TimeLiteral, Timestamp, Zone};

/// A time that may depend on when the job was scheduled.
#[derive(Clone, Debug)]
pub(crate) struct TimeExpression {
    pub base: TimeBase,
    /// Pairs of a sign (1 or -1) and an interval, applied to `base` in order.
    pub offsets: Vec<(i64, Interval)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TimeBase {
    Literal(TimeLiteral),
    CurrentTimestamp,
    CurrentDate,
}

impl TimeExpression {
    /// Evaluates the expression with CURRENT_TIMESTAMP equal to `schedule_origin`.
    pub fn evaluate(&self, schedule_origin: Timestamp, zone: &dyn Zone) -> ClampedTime {
        let now = schedule_origin.clamp_to_supported_range();
        let base = match self.base {
            TimeBase::Literal(literal) => literal.into(),
            TimeBase::CurrentTimestamp => ClampedTime::Absolute(now),
            TimeBase::CurrentDate => {
                ClampedTime::Local(LocalTimestamp::from_day(now.to_local(zone).to_day()))
            }
        };
        self.offsets.iter().fold(base, |time, &(sign, interval)| {
            let duration = interval.duration * sign;
            match time {
                ClampedTime::Absolute(timestamp) if !interval.has_calendar_units() => {
                    ClampedTime::Absolute((timestamp + duration).clamp_to_supported_range())
                }
                _ => {
                    let local = interval.add_calendar_units(time.to_local(zone), sign) + duration;
                    ClampedTime::Local(local.clamp_to_supported_range())
                }
            }
        })
    }

    pub fn as_literal(&self) -> Option<TimeLiteral> {
        match self.base {
            TimeBase::Literal(literal) if self.offsets.is_empty() => Some(literal),
            _ => None,
        }
    }
}
