//! A cache of parsed text whose memory is bounded.

use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use crate::pg::Result;

/// The cache is cleared when the text of its keys exceeds this size.
const MAX_CACHE_BYTES: usize = 256 << 10;
const MIN_ENTRY_BYTES: usize = 64;

pub struct ParseCache<K, V> {
    entries: HashMap<K, Rc<V>>,
    size: usize,
}

impl<K, V> Default for ParseCache<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            size: 0,
        }
    }
}

impl<K: Clone + Eq + Hash, V> ParseCache<K, V> {
    /// Returns the value for `key`, whose text has `size` bytes. Errors of `parse` are not cached.
    pub fn get_or_parse(
        &mut self,
        key: &K,
        size: usize,
        parse: impl FnOnce() -> Result<V>,
    ) -> Result<Rc<V>> {
        if let Some(value) = self.entries.get(key) {
            return Ok(Rc::clone(value));
        }
        let value = Rc::new(parse()?);
        if self.size > MAX_CACHE_BYTES {
            *self = Self::default();
        }
        self.size += size.max(MIN_ENTRY_BYTES);
        self.entries.insert(key.clone(), Rc::clone(&value));
        Ok(value)
    }
}
