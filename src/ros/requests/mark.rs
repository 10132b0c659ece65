//! Goal UUIDs that say who sent them, so that a restarted executor can tell what its dead predecessor left.
//!
//! Bytes 0-5 stand for the host and the node's name, 6-8 are the process's ID, 9-11 its start time, and 12-15 count.

use std::fs;

use uuid::Uuid;

pub struct Mark {
    prefix: [u8; 12],
    count: u32,
    /// Whether `/proc` can tell which processes are alive.
    can_judge: bool,
}

/// The low bytes of when a process started, unless it is dead.
fn start_time(process: u32) -> std::io::Result<Option<[u8; 3]>> {
    let stat = match fs::read_to_string(format!("/proc/{process}/stat")) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    // The command's name, in brackets, may hold anything. The state is the first field after it.
    let fields: Vec<_> = stat.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace().collect();
    let ticks: u64 = fields.get(19).and_then(|field| field.parse().ok()).ok_or(std::io::ErrorKind::InvalidData)?;
    let [low, middle, high, ..] = ticks.to_le_bytes();
    Ok((!matches!(fields[0], "Z" | "X")).then_some([low, middle, high]))
}

impl Mark {
    pub fn new(node_name: &str) -> Self {
        // A process's ID means something only within one boot and one PID namespace, so those are the host.
        let host =
            fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().zip(fs::read_link("/proc/self/ns/pid").ok());
        let process = std::process::id();
        let known = host.zip(start_time(process).ok().flatten());
        let mut prefix = Uuid::new_v4().into_bytes();
        if let Some(((boot, namespace), started)) = &known {
            let family = format!("{boot} {} {node_name}", namespace.display());
            prefix = Uuid::new_v5(&Uuid::NAMESPACE_OID, family.as_bytes()).into_bytes();
            prefix[9..12].copy_from_slice(started);
        }
        // This also keeps a UUID from being zero, which would cancel every client's goals.
        prefix[6..9].copy_from_slice(&process.to_le_bytes()[..3]);
        Self { prefix: std::array::from_fn(|index| prefix[index]), count: 0, can_judge: known.is_some() }
    }

    pub fn next(&mut self) -> Uuid {
        self.count = self.count.wrapping_add(1);
        let count = self.count.to_be_bytes();
        Uuid::from_bytes(std::array::from_fn(|index| if index < 12 { self.prefix[index] } else { count[index - 12] }))
    }

    /// Whether a goal came from a node of this name on this host whose process is dead. In doubt, it did not.
    pub fn is_orphan(&self, goal: Uuid) -> bool {
        let id = goal.as_bytes();
        let process = u32::from_le_bytes([id[6], id[7], id[8], 0]);
        self.can_judge
            && id[..6] == self.prefix[..6]
            && id[..12] != self.prefix
            && start_time(process)
                .is_ok_and(|started| started.is_none_or(|started| started != id[9..12]) && !is_hidden(process, started))
    }
}

/// With `hidepid`, another user's live process is missing from `/proc`, but a signal still finds it.
fn is_hidden(process: u32, started: Option<[u8; 3]>) -> bool {
    let is_refused = |pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::PERM);
    started.is_none() && rustix::process::Pid::from_raw(process as i32).is_some_and(is_refused)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent_by(mark: &mut Mark, process: u32, started: [u8; 3]) -> Uuid {
        let mut id = mark.next().into_bytes();
        id[6..9].copy_from_slice(&process.to_le_bytes()[..3]);
        id[9..12].copy_from_slice(&started);
        Uuid::from_bytes(id)
    }

    #[test]
    fn a_goal_is_an_orphan_only_once_a_process_of_the_same_name_has_died() {
        let (mut ours, mut others) = (Mark::new("/bt_executor"), Mark::new("/other"));
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let started = start_time(child.id()).unwrap().unwrap();
        let (own, twin) = (ours.next(), sent_by(&mut ours, child.id(), started));
        let reused_id = sent_by(&mut ours, child.id(), [!started[0], started[1], started[2]]);
        assert_eq!([own, twin, reused_id].map(|goal| ours.is_orphan(goal)), [false, false, true]);

        child.kill().unwrap();
        child.wait().unwrap();
        let stranger = sent_by(&mut others, child.id(), started);
        assert_eq!([own, twin, stranger].map(|goal| ours.is_orphan(goal)), [false, true, false]);
    }
}
