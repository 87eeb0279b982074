//! Threads that help a video thread through one frame. They run at its priority, and only they and it take their lock.
//!
//! Scoped threads would be started anew for each frame, and Rayon allocates for each job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::Pid;
use rustix::thread::{gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::priority;

/// Pixel work is bound by memory beyond this many helpers.
const MAX_HELPERS: usize = 3;
/// A helper that runs is done with its last item sooner than a sleeping thread would be woken.
const SPIN_FOR: Duration = Duration::from_micros(100);

type Job<'a> = &'a (dyn Fn() + Sync);

/// The owning thread and its helpers, which end when this is dropped. The default has no helpers.
#[derive(Default)]
pub struct Workers {
    shared: Arc<Shared>,
    helpers: usize,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_changed: Condvar,
    is_idle: Condvar,
    /// How many helpers are inside the job. It changes only under the lock.
    busy: AtomicUsize,
}

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    jobs_given: u64,
    has_panicked: bool,
    is_closed: bool,
    /// The helpers that have started, and the core that they keep off.
    threads: Vec<Pid>,
    avoided_core: Option<usize>,
}

impl Workers {
    /// One helper for each further core that this process may use.
    pub fn for_all_cores() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::with_helpers(MAX_HELPERS.min(cores - 1))
    }

    /// There are fewer if the system refuses a thread.
    pub fn with_helpers(wanted: usize) -> Self {
        let shared = Arc::<Shared>::default();
        let start = |_: &usize| {
            let shared = shared.clone();
            std::thread::Builder::new().name("display-rows".into()).spawn(move || shared.help()).is_ok()
        };
        let helpers = (0..wanted).take_while(start).count();
        Self { shared, helpers }
    }

    /// The owning thread included.
    pub fn count(&self) -> usize {
        self.helpers + 1
    }

    /// Does `work` once for each item, in order of taking, with a scratch that no other worker has at the time.
    /// A helper that is slow to wake gets no item, so this never waits for one to be scheduled.
    pub fn for_each<T, S: Send>(
        &mut self,
        items: impl Iterator<Item = T> + Send,
        scratches: &mut [S],
        work: impl Fn(T, &mut S) + Sync,
    ) {
        assert!(!scratches.is_empty(), "no worker could take an item");
        let items = Mutex::new(items);
        let scratches = Mutex::new(scratches.iter_mut());
        self.run(&|| {
            let Some(scratch) = lock(&scratches).next() else { return };
            let next = || lock(&items).next();
            while let Some(item) = next() {
                work(item, scratch);
            }
        });
    }

    fn run(&mut self, job: Job) {
        // SAFETY: only the lifetime changes. Helpers copy the job under the lock and count themselves as busy until
        // they are done with it. Below, even if the job panics, it is withdrawn and no helper is busy before this
        // function returns.
        let lent = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
        {
            let mut state = lock(&self.shared.state);
            state.keep_helpers_off(sched_getcpu());
            state.job = Some(lent);
            state.jobs_given += 1;
        }
        self.shared.has_changed.notify_all();
        let own_share = catch_unwind(AssertUnwindSafe(job));
        let has_helper_panicked = self.shared.withdraw_job();
        if let Err(panic) = own_share {
            resume_unwind(panic);
        }
        assert!(!has_helper_panicked, "a helper thread panicked");
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        lock(&self.shared.state).is_closed = true;
        self.shared.has_changed.notify_all();
    }
}

impl State {
    /// The kernel tends to wake a thread on its waker's core, even with another core idle, and there it is no help.
    fn keep_helpers_off(&mut self, core: usize) {
        if self.avoided_core.replace(core) == Some(core) {
            return;
        }
        let Ok(mut cores) = sched_getaffinity(None) else { return };
        cores.unset(core);
        for &thread in &self.threads {
            // It fails if no core is left, and the helper then stays where it may be.
            let _ = sched_setaffinity(Some(thread), &cores);
        }
    }
}

impl Shared {
    /// Returns when no helper is inside the job, and says whether one panicked there.
    fn withdraw_job(&self) -> bool {
        lock(&self.state).job = None;
        let is_busy = || self.busy.load(Ordering::Acquire) > 0;
        let began = Instant::now();
        while is_busy() && began.elapsed() < SPIN_FOR {
            std::hint::spin_loop();
        }
        let idle = self.is_idle.wait_while(lock(&self.state), |_| is_busy());
        std::mem::take(&mut idle.unwrap_or_else(PoisonError::into_inner).has_panicked)
    }

    fn help(&self) {
        priority::raise_this_thread();
        {
            let mut state = lock(&self.state);
            state.threads.push(gettid());
            state.avoided_core = None;
        }
        let mut jobs_seen = 0;
        loop {
            let has_no_news = |state: &mut State| state.jobs_given == jobs_seen && !state.is_closed;
            let state = self.has_changed.wait_while(lock(&self.state), has_no_news);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            if state.is_closed {
                return;
            }
            jobs_seen = state.jobs_given;
            let Some(job) = state.job else { continue };
            self.busy.fetch_add(1, Ordering::Relaxed);
            drop(state);
            let result = catch_unwind(AssertUnwindSafe(job));
            let mut state = lock(&self.state);
            state.has_panicked |= result.is_err();
            self.busy.fetch_sub(1, Ordering::Release);
            drop(state);
            self.is_idle.notify_one();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn each_item_is_done_once_before_the_call_returns() {
        let mut workers = Workers::with_helpers(3);
        for length in 0..300 {
            let (mut items, mut counts) = (vec![0; length], [0; 4]);
            workers.for_each(items.iter_mut(), &mut counts, |item, count| {
                std::thread::yield_now();
                *item += 1;
                *count += 1;
            });
            assert!(items.iter().all(|&item| item == 1) && counts.iter().sum::<usize>() == length);
        }
    }

    #[test]
    fn a_panic_on_either_side_reaches_the_caller_and_the_workers_go_on() {
        let mut workers = Workers::with_helpers(1);
        let (owner, both_have_an_item) = (std::thread::current().id(), Barrier::new(2));
        for is_owner_at_fault in [false, true] {
            let work = |_, _: &mut ()| {
                both_have_an_item.wait();
                assert_ne!(std::thread::current().id() == owner, is_owner_at_fault);
            };
            assert!(catch_unwind(AssertUnwindSafe(|| workers.for_each(0..2, &mut [(); 2], work))).is_err());
        }
    }
}
