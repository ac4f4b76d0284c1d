//! Running totals that a trainer can log.

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Running totals since a loader was made. All but `samples` and `batches` include what was
        /// read ahead.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters { $($(#[$doc])* pub $name: u64,)* }

        impl Counters {
            /// Every counter, with the name that it has in all languages.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }

            /// The inverse of `iter`.
            #[cfg(feature = "native")]
            pub(crate) fn named(value_of: impl Fn(&str) -> u64) -> Self {
                Self { $($name: value_of(stringify!($name)),)* }
            }

            /// Adds the totals of other work.
            #[doc(hidden)]
            pub fn add(&mut self, other: &Self) {
                $(self.$name += other.$name;)*
            }
        }
    };
}

counters! {
    /// Samples delivered in batches, repeats included.
    samples,
    /// Batches delivered.
    batches,
    /// Bytes taken from sources, before decompression.
    bytes_read,
    /// Members that belong to no sample: hidden files, names without a field, symbolic links.
    skipped_members,
    /// Samples left out for a missing field, a skipped error or a `__bad__` mark.
    skipped_samples,
    /// Samples that the caller's map or filter dropped.
    filtered_samples,
    /// Errors that `on_error = skip` turned into warnings.
    skipped_errors,
    /// Repeated fields that `on_duplicate` settled.
    duplicate_fields,
    /// Shards that `allow_missing_end` let through.
    missing_ends,
    /// Warnings, including those of a kind already reported for their shard.
    warnings,
    /// Requests sent to servers.
    requests,
    /// Requests and commands that were tried again.
    retries,
    /// Bytes that came from servers, wanted or not.
    bytes_fetched,
    /// Ranges that the cache held, wholly or in part.
    cache_hits,
    /// Bytes that came from the cache.
    bytes_from_cache,
    /// The time that the caller has spent waiting for batches.
    wait_microseconds,
    /// Repeats that took the places of samples which were skipped, lost or filtered.
    repeated_samples,
}
