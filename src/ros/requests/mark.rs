//! Goal UUIDs that say who sent them, so that a restarted executor can tell what its dead predecessor left.

use std::fs;
use std::ops::Range;

use uuid::Uuid;

/// The bytes that stand for the node's full name, the host, the process's ID and its start time. The last three count.
const NAME: Range<usize> = 0..5;
const HOST: Range<usize> = 5..8;
const PROCESS: Range<usize> = 8..11;
const STARTED: Range<usize> = 11..13;

/// The part of a UUID that all the goals of one process share.
pub type Prefix = [u8; STARTED.end];

/// Who sent a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// This process, another kind of client, or an executor of another name.
    NoNamesake,
    /// An executor of this name on this host, whose process is alive or is not.
    Local { is_alive: bool },
    /// An executor of this name on another host or in another container.
    Remote(Prefix),
}

pub struct Mark {
    pub prefix: Prefix,
    count: u32,
}

/// The low bytes of when a process started, unless it is dead.
fn start_time(process: u32) -> std::io::Result<Option<[u8; 2]>> {
    let stat = match fs::read_to_string(format!("/proc/{process}/stat")) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    // The command's name, in brackets, may hold anything. The state is the first field after it.
    let fields: Vec<_> = stat.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace().collect();
    let ticks: u64 = fields.get(19).and_then(|field| field.parse().ok()).ok_or(std::io::ErrorKind::InvalidData)?;
    Ok((!matches!(fields[0], "Z" | "X")).then_some((ticks as u16).to_le_bytes()))
}

/// A process's ID means something only within one boot and one PID namespace, and only if `/proc` is that namespace's.
fn host() -> Option<String> {
    let is_ours = fs::read_link("/proc/self").ok()?.to_str()? == std::process::id().to_string();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    is_ours.then_some(format!("{boot} {}", fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

impl Mark {
    pub fn new(node_name: &str) -> Self {
        let (random, process) = (Uuid::new_v4().into_bytes(), std::process::id());
        let hash = |text: &str| Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).into_bytes();
        // A process that cannot tell its host is alone on a random one.
        let mut prefix: Prefix = std::array::from_fn(|index| random[index]);
        prefix[NAME].copy_from_slice(&hash(node_name)[..NAME.len()]);
        if let Some((host, started)) = host().zip(start_time(process).ok().flatten()) {
            prefix[HOST].copy_from_slice(&hash(&host)[..HOST.len()]);
            prefix[STARTED].copy_from_slice(&started);
        }
        // This also keeps a UUID from being zero, which would cancel every client's goals.
        prefix[PROCESS].copy_from_slice(&process.to_le_bytes()[..PROCESS.len()]);
        Self { prefix, count: u32::from_be_bytes([0, random[13], random[14], random[15]]) }
    }

    pub fn next(&mut self) -> Uuid {
        self.count = self.count.wrapping_add(1);
        let mut id = [0; 16];
        id[..STARTED.end].copy_from_slice(&self.prefix);
        id[STARTED.end..].copy_from_slice(&self.count.to_be_bytes()[1..]);
        Uuid::from_bytes(id)
    }

    /// In doubt, a process on this host is alive.
    pub fn author_of(&self, goal: Uuid) -> Author {
        let id = goal.as_bytes();
        let prefix: Prefix = std::array::from_fn(|index| id[index]);
        if prefix[NAME] != self.prefix[NAME] || prefix == self.prefix {
            return Author::NoNamesake;
        }
        if prefix[HOST] != self.prefix[HOST] {
            return Author::Remote(prefix);
        }
        let process = prefix[PROCESS].iter().rev().fold(0, |process, &byte| process << 8 | u32::from(byte));
        let is_alive = match start_time(process) {
            Ok(Some(started)) => started == prefix[STARTED],
            Ok(None) => is_hidden(process),
            Err(_) => true,
        };
        Author::Local { is_alive }
    }
}

/// With `hidepid`, another user's live process is missing from `/proc`, but a signal still finds it.
fn is_hidden(process: u32) -> bool {
    let is_refused = |pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::PERM);
    rustix::process::Pid::from_raw(process as i32).is_some_and(is_refused)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent_by(mark: &mut Mark, process: u32, started: [u8; 2]) -> Uuid {
        let mut id = mark.next().into_bytes();
        id[PROCESS].copy_from_slice(&process.to_le_bytes()[..3]);
        id[STARTED].copy_from_slice(&started);
        Uuid::from_bytes(id)
    }

    #[test]
    fn a_goal_names_its_author_and_whether_that_process_has_died() {
        let (alive, dead) = (Author::Local { is_alive: true }, Author::Local { is_alive: false });
        let (mut ours, mut others) = (Mark::new("/bt_executor"), Mark::new("/other"));
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let started = start_time(child.id()).unwrap().unwrap();
        let (own, twin) = (ours.next(), sent_by(&mut ours, child.id(), started));
        let reused_id = sent_by(&mut ours, child.id(), [!started[0], started[1]]);
        assert_eq!([own, twin, reused_id].map(|goal| ours.author_of(goal)), [Author::NoNamesake, alive, dead]);

        child.kill().unwrap();
        child.wait().unwrap();
        let stranger = sent_by(&mut others, child.id(), started);
        assert_eq!([twin, stranger].map(|goal| ours.author_of(goal)), [dead, Author::NoNamesake]);

        let mut elsewhere = twin.into_bytes();
        elsewhere[HOST.start] ^= 1;
        assert!(matches!(ours.author_of(Uuid::from_bytes(elsewhere)), Author::Remote(_)));
    }
}
