//! The entries of `cron.job.listens`, by which dependent jobs are found.

/// Something that a job depends on.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    Event(&'a str),
    Job(&'a str),
    /// Listed by every job that has a `Job` topic.
    AnyJob,
    Calendar(&'a str),
    ServerStart,
}

impl<'a> Topic<'a> {
    pub fn format_key(self) -> String {
        match self {
            Self::Event(name) => format!("on {name}"),
            Self::Job(name) => format!("after {name}"),
            Self::AnyJob => "after".to_owned(),
            Self::Calendar(name) => format!("calendar {name}"),
            Self::ServerStart => "@reboot".to_owned(),
        }
    }

    pub fn get_name(self) -> Option<&'a str> {
        match self {
            Self::Event(name) | Self::Job(name) | Self::Calendar(name) => Some(name),
            Self::AnyJob | Self::ServerStart => None,
        }
    }
}
