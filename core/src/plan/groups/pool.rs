//! One pool's groups, formed from the sizes of its samples.

use std::ops::Range;

use super::rule::{Rule, fit};
use crate::Generator;
use crate::compact::sorted;

/// A sample in a group.
#[derive(Clone, Copy, Debug)]
pub(in crate::plan) struct Member {
    pub sample: u64,
    /// On the tape.
    pub position: u64,
    pub size: u32,
    /// The part of it that the group holds.
    pub start: u32,
    pub length: u32,
}

#[derive(Clone, Debug, Default)]
pub(in crate::plan) struct Pool {
    /// The numbers of its groups in the epoch.
    pub groups: Range<u64>,
    members: Vec<Member>,
    /// Each group's members, unless rows are cut.
    cuts: Vec<Range<usize>>,
    /// If they are, the number of the token after each member's last.
    ends: Vec<u64>,
}

impl Pool {
    /// Batches, or rows of whole samples.
    pub(super) fn sorted(
        mut members: Vec<Member>,
        (rule, first_group): (&Rule, u64),
        mut generator: Option<Generator>,
    ) -> Self {
        // Samples of equal size then meet others in each epoch.
        shuffle(&mut members, &mut generator);
        let members = ordered(&members, members.iter().map(|it| (!it.size).into()));
        let sizes = Vec::from_iter(members.iter().map(|member| member.size));
        let (members, ends) = if let Rule::Fit { length } = rule {
            let mut rows = Vec::new();
            let mut ends = vec![0; fit(&sizes, *length, |row| rows.push(row)) as usize];
            rows.iter().for_each(|row| ends[*row as usize] += 1);
            (1..ends.len()).for_each(|row| ends[row] += ends[row - 1]);
            (ordered(&members, rows.into_iter()), ends)
        } else {
            (members, rule.batch_ends(&sizes))
        };
        let starts = [0].into_iter().chain(ends.iter().copied());
        let mut cuts = Vec::from_iter(starts.zip(&ends).map(|(start, end)| start..*end));
        shuffle(&mut cuts, &mut generator);
        Self {
            groups: first_group..first_group + cuts.len() as u64,
            members,
            cuts,
            ends: Vec::new(),
        }
    }

    /// Full rows, of which the first begins at or after `first_token`.
    ///
    /// A row goes on into the next pool, so the samples that end the last pool's row keep their order.
    pub(super) fn concatenated(
        mut members: Vec<Member>,
        (length, first_token): (u64, u64),
        mut generator: Option<Generator>,
    ) -> Self {
        let (mut token, mut leading) = (first_token, 0);
        while token < first_token.next_multiple_of(length) && leading < members.len() {
            (token, leading) = (token + u64::from(members[leading].size), leading + 1);
        }
        shuffle(&mut members[leading..], &mut generator);
        let mut pool = Self { ends: vec![first_token], ..Self::default() };
        pool.append(members);
        pool.groups = first_token.div_ceil(length)..pool.end_token().div_ceil(length);
        pool
    }

    /// Adds samples at the end of concatenated ones.
    pub(super) fn append(&mut self, members: Vec<Member>) {
        for member in members.into_iter().filter(|member| member.size > 0) {
            self.ends.push(self.end_token() + u64::from(member.size));
            self.members.push(member);
        }
    }

    pub(super) fn end_token(&self) -> u64 {
        self.ends[self.ends.len() - 1]
    }

    pub(super) fn group(&self, number: u64, rule: &Rule) -> Vec<Member> {
        let Rule::Cut { length } = rule else {
            return self.members[self.cuts[(number - self.groups.start) as usize].clone()].to_vec();
        };
        let row = number * length..(number + 1) * length;
        let first = self.ends.partition_point(|end| *end <= row.start) - 1;
        let members = self.members[first..].iter().zip(&self.ends[first..]);
        let part = |(member, start): (&Member, &u64)| {
            let (from, to) = (row.start.max(*start), row.end.min(start + u64::from(member.size)));
            Member { start: (from - start) as u32, length: (to - from) as u32, ..*member }
        };
        members.take_while(|(_, start)| **start < row.end).map(part).collect()
    }
}

/// The members in the order of these keys. Those with equal keys keep theirs.
fn ordered(members: &[Member], keys: impl Iterator<Item = u64>) -> Vec<Member> {
    let keys =
        sorted(Vec::from_iter(keys.zip(0..).map(|(key, place): (u64, u64)| key << 32 | place)));
    keys.into_iter().map(|key| members[key as u32 as usize]).collect()
}

fn shuffle<T>(items: &mut [T], generator: &mut Option<Generator>) {
    let Some(generator) = generator else { return };
    (1..items.len())
        .rev()
        .for_each(|last| items.swap(last, generator.below(last as u64 + 1) as usize));
}
