//! Providers as the host reaches them: through a real `.so`, in a worker and in-process.

use hostler::Isolation;
use hostler_fake::behaviours::Create;

use super::trial;

async fn fake(isolation: Isolation) -> impl Create {
    let trial = trial("fake").await;
    async move |entry| trial.start(entry, isolation).await.unwrap()
}

mod the_fake_in_a_worker {
    hostler_fake::behaviour_tests!(super::fake(hostler::Isolation::Process).await);
}

mod the_fake_in_process {
    hostler_fake::behaviour_tests!(super::fake(hostler::Isolation::InProcess).await);
}
