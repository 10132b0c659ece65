//! Keeps Fast DDS from taking over the shared-memory port of a process that was killed.
//!
//! Other processes go on writing to the dead one's memory for up to 5 s. A successor on the same port hears nothing in
//! that time: neither the goals that it must cancel, nor the acceptance of its own.

use std::fs::File;

/// Fast DDS tries 100 ports, so the oldest dead ones are left for it to use again.
const MOST_AVOIDED: usize = 32;

/// Locks the dead ports of this ROS domain for as long as the files are held. A locked port looks taken.
pub(super) fn reserve() -> Vec<File> {
    let domain = std::env::var("ROS_DOMAIN_ID").ok().and_then(|id| id.trim().parse::<u8>().ok()).unwrap_or(0);
    // The ports of a domain, by the DDS standard.
    let first = 7400 + 250 * u32::from(domain);
    let is_ours = |name: &str| {
        let port = name.strip_prefix("fastrtps_port").or_else(|| name.strip_prefix("fastdds_port"));
        port.and_then(|port| port.strip_suffix("_el")?.parse().ok())
            .is_some_and(|port| (first..first + 250).contains(&port))
    };
    let entries = std::fs::read_dir("/dev/shm").into_iter().flatten().flatten();
    let locks = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
    let mut dead: Vec<_> =
        locks.filter_map(|lock| File::open(lock.path()).ok()).filter(|lock| lock.try_lock().is_ok()).collect();
    dead.sort_by_cached_key(|lock| std::cmp::Reverse(lock.metadata().and_then(|metadata| metadata.modified()).ok()));
    dead.truncate(MOST_AVOIDED);
    dead
}
