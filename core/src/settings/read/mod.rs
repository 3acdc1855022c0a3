//! From keys and values as people write them to valid settings.
//!
//! Each source becomes a `Layer` of parsed keys. Layers are stacked, later over earlier, and
//! resolved. The environment is the one source here, because the global pool needs it.

pub mod env;
pub mod error;
pub mod events;
mod hint;
pub mod key;
pub mod layer;
pub mod presets;
pub mod resolve;
pub mod rules;
pub mod value;
