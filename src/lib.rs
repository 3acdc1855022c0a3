//! A work-stealing thread pool that is bounded, elastic and set from a config file.
#![allow(dead_code)]

mod config;

pub use crate::config::{
    Config, ConfigError, ConfigFile, Growth, Origin, Rejection, Setting, UNBOUNDED,
};
