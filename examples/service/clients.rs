//! Clients that arrive at a fixed rate, whatever the service does, and soon give up.

use std::fmt;
use std::time::{Duration, Instant};

use millpond::{RejectReason, TaskError, TaskHandle};
use tokio::{task::JoinSet, time};

use crate::accounts;
use crate::service::{Request, Service};

const PATIENCE: Duration = Duration::from_millis(50);
const ONE_URGENT_IN: u64 = 10;

/// What became of one kind of request.
#[derive(Default)]
pub struct Outcomes {
    pub answered: usize,
    refused: usize,
    too_late: usize,
}

/// Sends `rate` requests a second, for `time` or until `stop`. Returns the outcomes of the urgent
/// ones, and of the others.
pub async fn send(
    service: &Service,
    rate: f64,
    time: Duration,
    stop: impl Future,
) -> anyhow::Result<[Outcomes; 2]> {
    let mut stop = std::pin::pin!(stop);
    let mut outcomes = [Outcomes::default(), Outcomes::default()];
    let mut random = fastrand::Rng::with_seed(1);
    let mut clients = JoinSet::new();
    let start = Instant::now();

    for number in 0..(rate * time.as_secs_f64()) as u64 {
        let arrival = start + Duration::from_secs_f64(number as f64 / rate);
        tokio::select! {
            _ = &mut stop => break,
            () = time::sleep_until(arrival.into()) => {}
        }
        let (urgent, gives_up_at) = (number % ONE_URGENT_IN == 0, arrival + PATIENCE);
        let kind = usize::from(!urgent);
        match service.accept(Request {
            number,
            account: random.usize(..accounts::COUNT),
            urgent,
            gives_up_at,
        }) {
            Ok(reply) => _ = clients.spawn(async move { (kind, wait(reply, gives_up_at).await) }),
            // A server would answer 503 here.
            Err(RejectReason::Full) => outcomes[kind].refused += 1,
            Err(other) => return Err(other.into()),
        }
    }
    for (kind, in_time) in clients.join_all().await {
        if in_time? {
            outcomes[kind].answered += 1;
        } else {
            outcomes[kind].too_late += 1;
        }
    }
    Ok(outcomes)
}

/// Whether the reply came in time. The timeout drops the handle, which cancels the task.
async fn wait(reply: TaskHandle<()>, gives_up_at: Instant) -> Result<bool, TaskError> {
    match time::timeout_at(gives_up_at.into(), reply).await {
        // A timeout that is polled late still yields a reply that is ready.
        Ok(Ok(())) => Ok(Instant::now() <= gives_up_at),
        Ok(Err(TaskError::Expired)) | Err(_) => Ok(false),
        Ok(Err(failure)) => Err(failure),
    }
}

impl fmt::Display for Outcomes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} answered in time, {} refused at once, {} too late",
            self.answered, self.refused, self.too_late
        )
    }
}
