//! Clients that arrive at random, whatever the service does, and soon give up.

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
    /// How long each reply took that came in time.
    replies: Vec<Duration>,
    refused: usize,
    too_late: usize,
}

impl Outcomes {
    pub fn answered(&self) -> usize {
        self.replies.len()
    }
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
    let mut arrival = Instant::now();

    for number in 0..(rate * time.as_secs_f64()) as u64 {
        // Clients that know nothing of each other leave exponential gaps.
        arrival += Duration::from_secs_f64((1.0 - random.f64()).ln().abs() / rate);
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
            Ok(reply) => _ = clients.spawn(async move { (kind, wait(reply, arrival).await) }),
            // A server would answer 503 here.
            Err(RejectReason::Full) => outcomes[kind].refused += 1,
            Err(other) => return Err(other.into()),
        }
    }
    for (kind, reply) in clients.join_all().await {
        match reply? {
            Some(time) => outcomes[kind].replies.push(time),
            None => outcomes[kind].too_late += 1,
        }
    }
    Ok(outcomes)
}

/// How long the reply took, if it came in time. The timeout drops the handle, which cancels the
/// task.
async fn wait(reply: TaskHandle<()>, arrival: Instant) -> Result<Option<Duration>, TaskError> {
    match time::timeout_at((arrival + PATIENCE).into(), reply).await {
        // A timeout that is polled late still yields a reply that is ready.
        Ok(Ok(())) => Ok(Some(arrival.elapsed()).filter(|time| *time <= PATIENCE)),
        Ok(Err(TaskError::Expired)) | Err(_) => Ok(None),
        Ok(Err(failure)) => Err(failure),
    }
}

impl fmt::Display for Outcomes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered in time", self.answered())?;
        let mut replies = self.replies.clone();
        replies.sort();
        if let Some(p99) = replies.get(replies.len() * 99 / 100) {
            write!(f, " (99% within {p99:.1?})")?;
        }
        write!(
            f,
            ", {} refused at once, {} too late",
            self.refused, self.too_late
        )
    }
}
