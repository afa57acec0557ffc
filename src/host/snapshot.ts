// What waits, for what, and what runs where.
import { defined } from '../lib/plain.ts';
import type { Attempt } from '../model/attempt.ts';
import { compareTickets } from '../scheduler/ticket.ts';
import type { RunningAttempt, Snapshot, WaitingAttempt } from './api.ts';
import type { AttemptMachine, HostContext } from './attempt.ts';
import { openRecordOf } from './records.ts';
import { waitingFor } from './site.ts';

export function snapshotOf({ open, sizing, hooks, clock, scheduler }: HostContext): Snapshot {
  const pluginFor = (attempt: Attempt): string => {
    const name = hooks.awaitedFor(attempt);
    return name ? `the plugin ${name}` : 'a plugin';
  };
  const [queued, later, running]: [AttemptMachine[], WaitingAttempt[], RunningAttempt[]] = [
    [],
    [],
    [],
  ];
  for (const machine of open) {
    const { lease, deferral } = machine;
    const { attempt } = lease ?? machine;
    if (deferral) later.push({ ...openRecordOf(attempt), ...deferral });
    else if (!lease) queued.push(machine);
    else {
      const { nodes, units } = lease.allocation;
      const record = openRecordOf(attempt);
      running.push(defined({ ...record, start: lease.start, nodes, units, usage: lease.usage }));
    }
  }
  queued.sort((a, b) => compareTickets(a.ticket!, b.ticket!));
  const waiting = queued.map(({ attempt, ticket, state }) =>
    defined({
      ...openRecordOf(attempt),
      waitingFor: state === 'starting' ? pluginFor(attempt) : waitingFor(ticket!, scheduler),
      expectedStart: scheduler.promiseTo(ticket!),
    }),
  );
  const unsized = [...sizing]
    .filter(({ state }) => state === 'sizing')
    .map(({ attempt }) => ({ ...openRecordOf(attempt), waitingFor: pluginFor(attempt) }));
  later.sort((a, b) => a.expectedStart! - b.expectedStart!);
  return { time: clock.now(), waiting: [...waiting, ...unsized, ...later], running };
}
