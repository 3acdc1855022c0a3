//! Serves the pool's statistics for Prometheus to scrape.

use std::thread;

use anyhow::{Result, anyhow};
use millpond::{Pool, PoolCollector};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tiny_http::{Header, ListenAddr, Response, Server};

const CONTENT_TYPE: &str =
    "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers on a thread of its own, so that a full pool can still be seen. Returns the bound address.
pub fn serve(pool: &Pool, address: &str) -> Result<ListenAddr> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(PoolCollector::new([pool])));

    let server = Server::http(address)
        .map_err(|error| anyhow!("cannot serve metrics on {address}: {error}"))?;
    let bound = server.server_addr();
    let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let response = if request.url() == "/metrics" {
                let mut text = String::new();
                encode(&mut text, &registry).expect("writing to a string cannot fail");
                Response::from_string(text).with_header(content_type.clone())
            } else {
                Response::from_string("try /metrics\n").with_status_code(404)
            };
            // A scraper that has hung up will ask again.
            _ = request.respond(response);
        }
    });
    Ok(bound)
}
