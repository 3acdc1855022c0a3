//! [`Config`] as part of an application's own configuration.

use std::fmt;

use serde_core::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor,
};

use millpond_core::settings::read::layer::{Layer, Origin};
use millpond_core::settings::read::resolve::Resolved;
use millpond_core::settings::read::value::Written;

use super::settings::{Config, usable_cpus};

/// Reads a map with the keys, spellings and checks of `pool.toml`, from any self-describing
/// format. The environment is not consulted.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Config, D::Error> {
        deserializer.deserialize_map(ConfigVisitor)
    }
}

struct ConfigVisitor;

impl<'de> Visitor<'de> for ConfigVisitor {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of thread pool settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let mut layer = Layer::default();
        while let Some(key) = map.next_key::<String>()? {
            map.next_value_seed(Field {
                key,
                layer: &mut layer,
            })?;
        }
        let resolved = Resolved::new(&Layer::default(), layer, usable_cpus());
        resolved
            .into_settings()
            .map(Config::of)
            .map_err(Error::custom)
    }
}

/// Reads one key's value into a layer. It refuses a table or a list without looking inside, since
/// not every format limits their depth.
struct Field<'a> {
    key: String,
    layer: &'a mut Layer,
}

impl Field<'_> {
    fn read<E: Error>(self, value: Written) -> Result<(), E> {
        let outcome = self.layer.read(&self.key, &value, Origin::TopLevel);
        outcome.map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a switch or text")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.read(Written::Bare(value.to_string()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.read(Written::Bare(value.to_string()))
    }

    fn visit_i128<E: Error>(self, value: i128) -> Result<(), E> {
        self.read(Written::Bare(value.to_string()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.read(Written::Bare(value.to_string()))
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<(), E> {
        self.read(Written::Bare(value.to_string()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.read(Written::Bare(format!("{value:?}")))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.read(Written::Text(value.to_owned()))
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.read(Written::Null)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.read(Written::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        self.read(Written::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        self.read(Written::Table)
    }
}
