//! A work-stealing thread pool that is bounded, elastic and set from a config file.
